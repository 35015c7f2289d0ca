#include "core/runtime/execution/stream.h"

#include "core/base/clock.h"
#include "core/runtime/execution/assignments.h"
#include "core/runtime/execution/flow_meter.h"
#include "core/runtime/execution/job_reader.h"
#include "core/runtime/execution/unit_queue.h"

namespace feedline {
namespace {

// A reply costs a Python trainer as much as several quick batches. So for this long after a
// delivery, batches are gathered.
constexpr int64_t kGatheringNanos = 4'000'000;

// How often a stream that gets no new unit looks at its job's progress.
constexpr int64_t kReportingNanos = 200'000'000;

// Above this percentage of a memory limit, streams stop reading ahead.
constexpr int kReadAheadMemoryPercent = 75;

// Below this percentage of a memory limit, units are ordered ahead, and a finished unit frees its
// rows. Neither can be evicted.
constexpr int kPlentifulMemoryPercent = 10;

// Set while a thread is in Serve's loop, which finds the next work by itself.
thread_local bool is_serving = false;

// Runs a stream's tasks. Each takes units from the job, and then evaluates one. Only one takes at
// a time, while any number evaluate. The Pacer says when another may start, and the UnitQueue holds
// what they have made.
class StreamScheduler final : public Stream,
                              public EvictableBatches,
                              public std::enable_shared_from_this<StreamScheduler> {
 public:
  StreamScheduler(Runtime& runtime, StreamSpec spec, std::function<void()> on_ready)
      : runtime_(runtime),
        spec_(std::move(spec)),
        on_ready_(std::move(on_ready)),
        usage_(std::make_shared<StreamUsage>(runtime, spec_)),
        resources_(MakeResources(runtime, spec_, *usage_)),
        runner_(runtime, TaskQueues(runtime, spec_.execution.threads), spec_.execution.calls_python,
                resources_.cancelled, usage_->storage_nanos),
        pacer_(spec_.execution),
        units_(spec_.execution.deterministic, pacer_, *usage_) {
    ++runtime_.streams;
  }
  ~StreamScheduler() override { --runtime_.streams; }

  Status Prepare() {
    reader_.emplace(runtime_, spec_, usage_, runner_.queues(), [stream = weak_from_this()] {
      if (const auto self = stream.lock()) {
        const Lock lock(self->mutex_);
        self->Wake();
      }
    });
    FL_ASSIGN_OR_RETURN(BeginningPtr beginning, reader_->Attach());
    const Lock lock(mutex_);
    units_.StartAt(std::move(beginning), spec_.cursor ? spec_.cursor->consumed : Consumed());
    first_cursor_ = units_.Cursor().Whole();
    return OkStatus();
  }

  const std::string& first_cursor() const override { return first_cursor_; }
  StreamUsage& usage() override { return *usage_; }
  int PeakThreads() override { return runtime_.workers.PeakRunning(*runner_.queues().work); }

  Status CheckMemory() override {
    FL_RETURN_IF_ERROR(usage_->memory->CheckNotChosenToFail());
    return reader_->CheckMemory();
  }

  Delivery Take(int64_t max_bytes, int64_t max_batches) override {
    Delivery delivery;
    const Lock lock(mutex_);
    const int64_t now = MonotonicNanos();
    const bool is_lent = destination_ != nullptr && destination_->memory != nullptr;
    max_bytes = std::min(max_bytes, pacer_.delivery_bytes(is_lent));
    delivery.is_gathering = Gathers(max_bytes, now);
    if (delivery.is_gathering) max_bytes = 0;
    if (max_bytes > 0) delivery.batches.reserve(std::min(pacer_.ready_batches(), max_batches));
    while (max_bytes > 0 && std::ssize(delivery.batches) < max_batches) {
      std::optional<Batch> batch = units_.Deliver();
      if (!batch) break;
      max_bytes -= delivery.batches.emplace_back(*std::move(batch)).bytes;
    }
    delivery.is_wanted =
        !spec_.selection.is_assigned || assignments_.Delivered(std::ssize(delivery.batches));
    delivery.end = units_.empty() ? end_ : units_.NextError();
    trainer_is_waiting_ = delivery.batches.empty();
    if (delivery.end || now - reported_nanos_ > kReportingNanos) {
      reader_->CopyReports();
      reported_nanos_ = now;
    }
    meter_.NoteTake(!trainer_is_waiting_, now);
    pacer_.Tune(meter_.Times(now), runtime_.streams);
    usage_->parallel_calls = pacer_.parallel_calls();
    usage_->prefetch_bytes = pacer_.prefetch_bytes();
    Schedule();
    return delivery;
  }

  void MakeFor(std::shared_ptr<const Destination> destination) override {
    const Lock lock(mutex_);
    destination_ = std::move(destination);
  }

  Status Assign(std::span<const int64_t> indices) override {
    const Lock lock(mutex_);
    FL_RETURN_IF_ERROR(assignments_.Add(indices));
    Wake();
    return OkStatus();
  }

  void Cancel() override {
    resources_.cancelled = true;
    reader_->Leave();
    std::deque<UnitQueue::UnitPtr> dropped;
    std::deque<UnitQueue::UnitPtr> unstarted;
    const Lock lock(mutex_);
    end_ = Cancelled("the stream was cancelled");
    dropped = units_.Clear();
    unstarted.swap(ordered_);
  }

  bool EvictBatches() override {
    const Lock lock(mutex_);
    return units_.EvictReadAhead();
  }

 private:
  // Whether to hold back the batches that are ready, so that one reply takes the next ones too.
  // Among many streams, replies are far apart, and a worker's turn is what counts.
  bool Gathers(int64_t max_bytes, int64_t now) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const bool is_early = now - meter_.delivered_nanos() < kGatheringNanos ||
                          (pacer_.is_crowded() && now < turn_end_nanos_);
    return is_early && !end_ && pacer_.ExpectsMoreSoon(max_bytes) && (running_ > 0 || HasWork());
  }

  bool HasWork() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return CanOrder() || CanStart() || CanRetry();
  }

  bool HasRoom() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return units_.CanAdd() && pacer_.HasRoom(resources_.memory->IsBelow(kReadAheadMemoryPercent));
  }

  int64_t UnitsToOrderAhead() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const int64_t units = pacer_.UnitsToOrderAhead();
    return units > 0 && resources_.memory->IsBelow(kPlentifulMemoryPercent) ? units : 0;
  }

  bool IsOrderFree() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return !end_ && !order_end_ && !ordering_ && !pending_;
  }

  // Ordering ahead goes on once half of it is used, so that one worker orders many units in a row.
  bool CanOrder() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return IsOrderFree() &&
           (ordered_.empty() ? HasRoom() : std::ssize(ordered_) <= UnitsToOrderAhead() / 2);
  }

  bool CanStart() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return !end_ && !ordered_.empty() && HasRoom();
  }

  // Read-ahead must not make a stream fail. So a unit that ran out of memory is tried again once it
  // is first in the queue, no other unit is running, and earlier batches have been sent.
  bool CanRetry() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return units_.IsFirstDeferred() && running_ == 0 && !ordering_ && trainer_is_waiting_;
  }

  // Submits a task if there is work to do. Call it after every change of state.
  void Schedule() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const bool has_work = HasWork();
    const bool is_idle = !has_work && running_ == 0 && !ordering_ && !end_;
    const bool lacks_units = pending_ && ordered_.empty();
    const int64_t starved_nanos =
        meter_.NoteWorkers(is_idle && !lacks_units, is_idle && lacks_units, MonotonicNanos());
    if (starved_nanos != 0)
      usage_->storage_nanos += std::min(starved_nanos, reader_->TakeReadingNanos());
    if (scheduled_ || !has_work) return;
    scheduled_ = true;
    runner_.SubmitPlain([self = shared_from_this()] { self->Serve(); });
  }

  void Wake() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    woken_ = true;
    pending_ = false;
    Schedule();
  }

  // Takes a unit and evaluates it on the same thread, which spares a wake-up for each.
  // Units that are under way are helped first, so that few are open at once.
  void Serve() {
    runner_.Help();
    const int64_t deadline = MonotonicNanos() + TaskRunner::kTimeSliceNanos;
    mutex_.lock();
    scheduled_ = false;
    turn_end_nanos_ = deadline;
    while (HasWork() && MonotonicNanos() < deadline) {
      const bool is_retry = CanRetry();
      if (!is_retry && CanOrder()) Order(deadline);
      const UnitQueue::UnitPtr unit = is_retry ? units_.RetryFirst() : StartUnit();
      std::shared_ptr<const Destination> destination;
      if (unit != nullptr) {
        ++running_;
        destination = destination_;
        Schedule();
      }
      const bool has_ended = end_.has_value();
      mutex_.unlock();
      is_serving = true;
      if (unit != nullptr) Evaluate(unit, destination, is_retry);
      is_serving = false;
      if (has_ended) on_ready_();
      runner_.Help();
      mutex_.lock();
    }
    Schedule();
    mutex_.unlock();
  }

  void Order(int64_t deadline) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    while (TakeUnit(deadline) && IsOrderFree() && std::ssize(ordered_) < UnitsToOrderAhead() &&
           MonotonicNanos() < deadline)
      Schedule();
  }

  // Null unless a unit has been ordered, and there is room for it.
  UnitQueue::UnitPtr StartUnit() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    UnitQueue::UnitPtr unit;
    if (CanStart()) {
      units_.Add(unit = std::move(ordered_.front()));
      ordered_.pop_front();
    }
    if (!end_ && ordered_.empty()) end_ = order_end_;
    return unit;
  }

  // Returns whether it has added one to `ordered_`.
  bool TakeUnit(int64_t deadline) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const int64_t max_batches = pacer_.NextUnitBatches();
    ordering_ = true;
    woken_ = false;
    reader_->Assign(assignments_.TakeNew());
    mutex_.unlock();
    std::optional<TakenUnit> taken;
    const StatusOr<Step> step = CatchExceptions(
        [&]() -> StatusOr<Step> { return reader_->Next(max_batches, deadline, taken); });
    mutex_.lock();
    ordering_ = false;
    if (end_) return false;
    if (!step.ok()) {
      order_end_ = step.status();
      return false;
    }
    if (step->ended() || step->failed()) order_end_ = step->error;
    pending_ = step->kind == Step::Kind::kPending && !woken_;
    if (!taken) return false;
    meter_.AddWork(taken->ordered.order_nanos);
    ordered_.push_back(std::make_shared<QueuedUnit>(
        QueuedUnit{.order = std::move(taken->order),
                   .unit = std::move(taken->ordered.unit),
                   .sharing = {std::move(taken->ordered.values), taken->has_replica,
                               taken->is_ordered_by_other && !spec_.slice.is_whole()}}));
    return true;
  }

  void Evaluate(const UnitQueue::UnitPtr& queued,
                const std::shared_ptr<const Destination>& destination, bool is_retry)
      ABSL_LOCKS_EXCLUDED(mutex_) {
    const auto evaluate = [this, queued, destination] {
      queued->packed =
          EvaluateAndPack(spec_, queued->unit, queued->sharing, destination, resources_, *usage_);
    };
    runner_.RunHere({evaluate,
                     [self = shared_from_this(), queued, is_retry] {
                       self->Finish(*queued, is_retry);
                       self->on_ready_();
                     },
                     /*are_charges_optional=*/!is_retry});
  }

  void Finish(QueuedUnit& queued, bool is_retry) ABSL_LOCKS_EXCLUDED(mutex_) {
    const int64_t batches = queued.unit.rows.size();
    if (queued.sharing.values != nullptr) reader_->CopyReports();
    queued.sharing = {};
    if (queued.packed.error.ok() && resources_.memory->IsBelow(kPlentifulMemoryPercent))
      queued.unit.rows = Rows(1);
    const Lock lock(mutex_);
    --running_;
    meter_.AddWork(queued.packed.nanos);
    const Status error = units_.Finish(queued, batches, is_retry);
    if (!error.ok() && !end_) end_ = error;
    if (!is_serving) Schedule();
  }

  Runtime& runtime_;
  const StreamSpec spec_;
  const std::function<void()> on_ready_;
  const std::shared_ptr<StreamUsage> usage_;
  StreamResources resources_;
  TaskRunner runner_;
  std::string first_cursor_;
  // Set by Prepare.
  std::optional<JobReader> reader_;

  // Taken before the job's lock and the pools' locks.
  Mutex mutex_;
  Pacer pacer_ ABSL_GUARDED_BY(mutex_);
  UnitQueue units_ ABSL_GUARDED_BY(mutex_);
  Assignments assignments_ ABSL_GUARDED_BY(mutex_);
  FlowMeter meter_ ABSL_GUARDED_BY(mutex_);
  // The units that have yet to join `units_`, and the end or the error that follows them.
  std::deque<UnitQueue::UnitPtr> ordered_ ABSL_GUARDED_BY(mutex_);
  std::optional<Status> order_end_ ABSL_GUARDED_BY(mutex_);
  // The end or the error that follows the queued units. Set once no more will join them.
  std::optional<Status> end_ ABSL_GUARDED_BY(mutex_);
  int running_ ABSL_GUARDED_BY(mutex_) = 0;
  // The last Take found nothing, so all earlier batches have been sent.
  bool trainer_is_waiting_ ABSL_GUARDED_BY(mutex_) = false;
  bool scheduled_ ABSL_GUARDED_BY(mutex_) = false;
  bool ordering_ ABSL_GUARDED_BY(mutex_) = false;
  bool pending_ ABSL_GUARDED_BY(mutex_) = false;
  // The job or the client has had news since the last unit was asked for.
  bool woken_ ABSL_GUARDED_BY(mutex_) = false;
  std::shared_ptr<const Destination> destination_ ABSL_GUARDED_BY(mutex_);
  int64_t turn_end_nanos_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t reported_nanos_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace

StatusOr<std::shared_ptr<Stream>> Stream::Open(Runtime& runtime, StreamSpec spec,
                                               std::function<void()> on_ready) {
  auto stream = std::make_shared<StreamScheduler>(runtime, std::move(spec), std::move(on_ready));
  FL_RETURN_IF_ERROR(stream->Prepare());
  stream->usage().memory->AddEvictableBatches(stream);
  return stream;
}

}  // namespace feedline
