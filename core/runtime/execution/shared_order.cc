#include "core/runtime/execution/shared_order.h"

#include <numeric>

#include "core/base/interruption.h"

namespace feedline {
namespace {

// A wider gap between assigned batches is skipped, even though another reader may want them.
constexpr int64_t kMaxBatchesOrderedForOthers = 4096;

}  // namespace

SharedOrder::SharedOrder(Runtime& runtime, const StreamSpec& spec,
                         const std::optional<Cursor>& cursor, std::shared_ptr<StreamUsage> usage,
                         const TaskQueues& queues)
    : root_(spec.root),
      layout_(spec.layout),
      is_assigned_(spec.selection.is_assigned),
      was_resumed_(cursor.has_value()),
      usage_(std::move(usage)),
      resources_(new StreamResources(MakeResources(runtime, spec, *usage_))),
      runner_(runtime, queues, spec.execution.calls_python, resources_->cancelled,
              usage_->storage_nanos),
      context_(*resources_, layout_, spec.execution.parallel_calls, spec.is_divided(),
               std::bind_front(&SharedOrder::RunInBackground, this)),
      sequencer_(*root_, layout_, context_, spec.identity, spec.selection),
      window_(cursor ? cursor->consumed.next_index : 0, *usage_->memory) {}

StatusOr<BeginningPtr> SharedOrder::Prepare(const std::optional<Cursor>& cursor) {
  if (!cursor) return sequencer_.LatestBeginning();
  FL_RETURN_IF_ERROR(sequencer_.Resume(*cursor));
  // The batches since the snapshot were made under the cursor's min_size, not this stream's.
  StreamIdentity identity = sequencer_.identity();
  identity.min_batch_size = cursor->identity.min_batch_size;
  return BeginCursor(identity, cursor->snapshot, cursor->winners, cursor->layouts);
}

SharedOrder::Answer SharedOrder::Get(const void* reader, const Demand& demand, int64_t deadline,
                                     const std::function<void()>& wake) {
  Wakers wakers;
  std::optional<Answer> answer;
  {
    const Lock lock(mutex_);
    waiting_.erase(reader);
    if (answer = Find(demand); answer) return *std::move(answer);
    waiting_[reader] = {demand, wake};
    // A new assignment is a reason to go on.
    if (demand.assigned > 0 && assigned_end_ <= window_.end()) {
      is_pending_ = false;
      was_woken_ = true;
    }
    wakers = Pull(deadline);
    if (answer = Find(demand); answer) {
      wakers.erase(reader);
      waiting_.erase(reader);
    }
    Schedule();
  }
  for (const auto& [other, waiting] : wakers) waiting.wake();
  return answer ? *std::move(answer) : Answer{Step::Pending()};
}

void SharedOrder::Forget(const void* reader) {
  const Lock lock(mutex_);
  waiting_.erase(reader);
}

std::optional<SharedOrder::Answer> SharedOrder::Find(const Demand& demand) {
  const bool wants_any = !is_assigned_ || demand.assigned > 0;
  if (demand.index < window_.end()) {
    if (!wants_any) return std::nullopt;
    std::optional<OrderedUnit> ordered =
        window_.Find(demand.index, is_assigned_ ? demand.assigned : kInt64Max);
    return Answer{Step::Produced(ordered ? ordered->unit.rows.size() : 0), std::move(ordered)};
  }
  return stop_ ? std::optional(Answer{*stop_}) : std::nullopt;
}

std::optional<SharedOrder::Demand> SharedOrder::NextDemand() const {
  if (is_ordering_ || is_pending_ || stop_ || resources_->cancelled) return std::nullopt;
  std::optional<Demand> next;
  for (const auto& [reader, waiting] : waiting_) {
    const Demand& demand = waiting.demand;
    const auto urgency = [](const Demand& one) { return std::pair(one.assigned == 0, one.index); };
    if (demand.index >= window_.end() && (!next || urgency(demand) < urgency(*next))) next = demand;
  }
  return next;
}

void SharedOrder::Assign(const Demand& demand) {
  const int64_t gap = demand.index - window_.end();
  if (gap > 0 && (demand.may_skip || gap > kMaxBatchesOrderedForOthers))
    window_.RestartAt(demand.index);
  assigned_end_ = SaturatingAdd(demand.index, demand.assigned);
  std::vector<int64_t> indices(assigned_end_ - window_.end());
  std::iota(indices.begin(), indices.end(), window_.end());
  sequencer_.Assign(indices);
}

SharedOrder::Wakers SharedOrder::Pull(int64_t deadline) {
  const std::optional<Demand> demand = NextDemand();
  if (!demand) return {};
  if (demand->assigned > 0 && assigned_end_ <= window_.end()) Assign(*demand);
  const int64_t max_batches = demand->max_batches;
  is_ordering_ = true;
  was_woken_ = false;
  mutex_.unlock();

  // This may be a reader's thread, whose own cancellation must not spoil the order.
  const Interruption interruption(resources_->cancelled);
  OrderedUnit ordered = {{Rows(root_->width())}};
  const int64_t start = MonotonicNanos();
  const StatusOr<Step> pulled = CatchExceptions(
      [&]() -> StatusOr<Step> { return sequencer_.Pull(max_batches, deadline, ordered.unit); });
  const int64_t nanos = MonotonicNanos() - start;
  usage_->order_nanos += nanos;
  order_nanos_ += nanos;
  const bool has_unit = pulled.ok() && !ordered.unit.rows.empty();
  Reservation reservation(*usage_->memory);
  if (has_unit) {
    ordered.order_nanos = std::exchange(order_nanos_, 0);
    ordered.values = std::make_shared<SharedValues>(resources_);
    const OptionalCharges charges(/*are_optional=*/true);
    reservation.GrowTo(UnitWindow::BytesOf(ordered.unit)).IgnoreError();
    if (!is_registered_.exchange(true)) usage_->memory->AddCache(weak_from_this());
  }

  mutex_.lock();
  is_ordering_ = false;
  // If the window has been emptied meanwhile, nothing could free the values.
  if (!is_registered_) ordered.values = nullptr;
  if (has_unit) window_.Add(std::move(ordered), std::move(reservation));
  const Step step = pulled.ok() ? *pulled : Step::Failed(pulled.status());
  if (step.ended() || step.failed()) stop_ = step;
  is_pending_ = step.kind == Step::Kind::kPending && !was_woken_;
  return has_unit || stop_ ? std::exchange(waiting_, {}) : Wakers();
}

void SharedOrder::Schedule() {
  reading_.Set(is_pending_ && reads_ > 0 && evaluations_ == 0, MonotonicNanos());
  if (is_scheduled_ || !NextDemand()) return;
  is_scheduled_ = true;
  runner_.SubmitPlain([self = shared_from_this()] {
    Wakers wakers;
    {
      const Lock lock(self->mutex_);
      self->is_scheduled_ = false;
      wakers = self->Pull(MonotonicNanos() + TaskRunner::kTimeSliceNanos);
      self->Schedule();
    }
    for (const auto& [reader, waiting] : wakers) waiting.wake();
  });
}

void SharedOrder::RunInBackground(Pool pool, std::function<void()> task) {
  const bool is_read = pool != Pool::kWorkers;
  {
    const Lock lock(mutex_);
    ++(is_read ? reads_ : evaluations_);
  }
  const auto body = [this, task = std::move(task)] {
    if (!resources_->cancelled) task();
  };
  runner_.Submit(pool, {body, [self = shared_from_this(), is_read] {
                          const Lock lock(self->mutex_);
                          --(is_read ? self->reads_ : self->evaluations_);
                          self->is_pending_ = false;
                          self->was_woken_ = true;
                          self->Schedule();
                        }});
}

std::optional<int64_t> SharedOrder::Reach(int64_t index) {
  if (!usage_->memory->CheckNotChosenToFail().ok()) return std::nullopt;
  const Lock lock(mutex_);
  const bool is_covered = index >= window_.begin() && (is_assigned_ || index <= window_.end());
  return is_covered ? std::optional(window_.end()) : std::nullopt;
}

bool SharedOrder::IsComplete() {
  const Lock lock(mutex_);
  return stop_ && stop_->ended() && window_.has_first_unit();
}

bool SharedOrder::Trim(int64_t needed, const WindowLimit& limit, const WindowLimit& from_start) {
  const Lock lock(mutex_);
  return window_.Trim(needed, limit, from_start);
}

void SharedOrder::Empty() {
  is_registered_ = false;
  const Lock lock(mutex_);
  window_.KeepOnlyNewest();
}

int64_t SharedOrder::ReadingNanos() {
  const Lock lock(mutex_);
  return reading_.Read(MonotonicNanos());
}

}  // namespace feedline
