#include "core/runtime/execution/job_reader.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/hash.h"

namespace feedline {
namespace {

// Each rank reads ahead by some bytes of its own slice, so the distances between the ranks, in
// bytes of whole batches, grow with their number.
constexpr int64_t kRanksPerWindow = 8;
// Ranks that go in step can still be this many units apart, beside those being evaluated, however
// large a batch is: some are ready, and some are on their way to the trainer.
constexpr size_t kUnitsOnTheWay = 12;

void RaiseTo(std::atomic<int64_t>& count, int64_t least) {
  if (const int64_t missing = least - count; missing > 0) count += missing;
}

// Equal for streams that have the same order, and the same limits on workers and read-ahead.
uint64_t KeyOf(const StreamSpec& spec) {
  uint64_t key = Hash(spec.identity.part, Mix(spec.identity.spec_fingerprint, spec.job_key));
  for (const DataFingerprint& data : spec.identity.data)
    key = Mix(Mix(key, data.content), data.local_content);
  key = Mix(Mix(key, spec.identity.variant), spec.identity.code_fingerprint);
  for (const int64_t field :
       {spec.identity.seed, spec.identity.min_batch_size, int64_t{spec.identity.has_old_cursor},
        spec.selection.epochs, spec.selection.first_epoch, spec.selection.stride,
        spec.selection.offset, int64_t{spec.selection.is_assigned}, spec.slice.world_size,
        int64_t{spec.execution.threads}, int64_t{spec.execution.parallel_calls},
        spec.execution.read_ahead_bytes}) {
    key = Mix(key, field);
  }
  return key;
}

std::shared_ptr<Job> FindJob(Jobs& jobs, const StreamSpec& spec) {
  // Such a stream's position does not determine its next batch.
  if (!spec.execution.deterministic || (spec.cursor && !spec.cursor->consumed.ahead.empty()))
    return std::make_shared<Job>();
  return jobs.Find(spec.quota.get(), KeyOf(spec));
}

}  // namespace

JobReader::JobReader(Runtime& runtime, const StreamSpec& spec, std::shared_ptr<StreamUsage> usage,
                     const TaskQueues& queues, std::function<void()> wake)
    : runtime_(runtime),
      spec_(spec),
      usage_(std::move(usage)),
      queues_(queues),
      wake_(std::move(wake)),
      job_(FindJob(runtime.jobs, spec)),
      taken_end_(spec.cursor ? spec.cursor->consumed.next_index : 0),
      next_(taken_end_) {}

StatusOr<BeginningPtr> JobReader::Attach() {
  FL_ASSIGN_OR_RETURN(auto order, StartOrder(spec_.cursor, cursor_beginning_));
  // These are freed with no lock held.
  std::shared_ptr<SharedOrder> stale;
  std::shared_ptr<SharedOrder> left;
  const Lock lock(job_->mutex);
  // A rank that comes again begins another run, whose functions may read other data.
  if (job_->ranks_that_came.contains(spec_.slice.rank) && job_->finished != nullptr) {
    stale = std::exchange(job_->finished, nullptr);
    job_->ranks_that_came.clear();
  }
  job_->ranks_that_came.insert(spec_.slice.rank);
  order_ = std::move(order);
  job_->readers.push_back(this);
  // The others may all have finished by the time that this reader asks for its first unit.
  left = JoinLeadingOrder();
  return cursor_beginning_;
}

StatusOr<std::shared_ptr<SharedOrder>> JobReader::StartOrder(const std::optional<Cursor>& cursor,
                                                             BeginningPtr& beginning) {
  auto order = std::make_shared<SharedOrder>(runtime_, spec_, cursor, usage_, queues_);
  // The order's own tasks keep it alive too. It is cancelled once only they do.
  const std::shared_ptr<SharedOrder> wanted(order.get(), [order](SharedOrder* last) mutable {
    last->Cancel();
    order = nullptr;
  });
  FL_ASSIGN_OR_RETURN(beginning, order->Prepare(cursor));
  return wanted;
}

void JobReader::Assign(std::span<const int64_t> indices) {
  for (const int64_t index : indices) {
    if (index >= taken_end_ && !(spec_.cursor && spec_.cursor->consumed.ahead.contains(index)))
      assigned_.push_back(index);
  }
}

Step JobReader::Next(int64_t max_batches, int64_t deadline, std::optional<TakenUnit>& taken) {
  SharedOrder::Demand demand = {assigned_.empty() ? taken_end_ : assigned_[0], max_batches};
  while (demand.assigned < std::min(max_batches, std::ssize(assigned_)) &&
         assigned_[demand.assigned] - demand.assigned == demand.index)
    ++demand.assigned;
  std::shared_ptr<SharedOrder> left;
  std::shared_ptr<SharedOrder> order;
  {
    const Lock lock(job_->mutex);
    if (order_ == nullptr) return Step::Failed(Cancelled("the stream was cancelled"));
    next_ = demand.index;
    left = JoinLeadingOrder();
    order = order_;
    demand.may_skip = job_->readers.size() == 1;
  }
  SharedOrder::Answer answer = order->Get(this, demand, deadline, wake_);
  if (!answer.ordered) {
    if (!answer.step.progressed()) return answer.step;
    const Status status = GoOnAlone();
    return status.ok() ? Step::Again() : Step::Failed(status);
  }

  const Unit& unit = answer.ordered->unit;
  taken_end_ = unit.first_index + unit.rows.size();
  while (!assigned_.empty() && assigned_.front() < taken_end_) assigned_.pop_front();
  taken = {order, *std::move(answer.ordered), false, &order->usage() != usage_.get()};
  if (job_->window_bytes > 0) cursor_beginning_ = taken->ordered.unit.cursor_after;
  {
    const Lock lock(job_->mutex);
    next_ = assigned_.empty() ? taken_end_ : assigned_[0];
    const bool awaits_others = order_ != nullptr && Trim();
    const auto is_replica = [&](const JobReader* other) {
      return other != this && other->spec_.slice.rank == spec_.slice.rank;
    };
    const bool has_company =
        awaits_others || taken->is_ordered_by_other || job_->readers.size() > 1;
    // Readers that have left may have computed some values already.
    std::shared_ptr<SharedValues>& values = taken->ordered.values;
    if (!has_company && values != nullptr && values->empty()) values = nullptr;
    taken->has_replica = values != nullptr && ((awaits_others && spec_.slice.is_whole()) ||
                                               std::ranges::any_of(job_->readers, is_replica));
  }
  CopyReports();
  return answer.step;
}

Status JobReader::GoOnAlone() {
  // Resuming is costly, so a reader waits longer to rejoin each time it falls out.
  rejoins_at_ = SaturatingAdd(taken_end_, rejoin_delay_);
  rejoin_delay_ = SaturatingMultiply(rejoin_delay_, 4);
  std::optional<Cursor> cursor = spec_.cursor;
  if (taken_end_ > (cursor ? cursor->consumed.next_index : 0)) {
    FL_ASSIGN_OR_RETURN(cursor, ParseCursor(FinishCursor(cursor_beginning_, {taken_end_}).Whole()));
  }
  FL_ASSIGN_OR_RETURN(std::shared_ptr<SharedOrder> order, StartOrder(cursor, cursor_beginning_));
  const Lock lock(job_->mutex);
  if (order_ != nullptr) order = MoveTo(std::move(order));
  return OkStatus();
}

// With a choose-fastest, orders may have different winners, so a reader joins only at the start.
std::shared_ptr<SharedOrder> JobReader::JoinLeadingOrder() {
  const bool has_choices = spec_.layout.choices > 0;
  if (has_choices && (spec_.cursor || taken_end_ > 0)) return nullptr;
  const std::shared_ptr<SharedOrder>* best = nullptr;
  const SharedOrder* asked = nullptr;
  int64_t best_reach = -1;
  const auto consider = [&](const std::shared_ptr<SharedOrder>& other) {
    if (other == nullptr || std::exchange(asked, other.get()) == other.get()) return;
    if (has_choices && other->was_resumed()) return;
    const int64_t reach = other->Reach(next_).value_or(-1);
    // One that has fallen out stays away from the leaders for a while, but not from its like.
    const bool is_too_soon = next_ < rejoins_at_ && !other->was_resumed();
    if (reach <= best_reach || is_too_soon) return;
    best = &other;
    best_reach = reach;
  };
  consider(job_->finished);
  for (const JobReader* other : job_->readers) consider(other->order_);
  return best == nullptr || *best == order_ ? nullptr : MoveTo(*best);
}

std::shared_ptr<SharedOrder> JobReader::MoveTo(std::shared_ptr<SharedOrder> order) {
  news_heard_ = -1;
  reading_nanos_ = order != nullptr ? order->ReadingNanos() : 0;
  order_->Forget(this);
  return std::exchange(order_, std::move(order));
}

bool JobReader::Trim() {
  int64_t needed = kInt64Max;
  for (const JobReader* reader : job_->readers) needed = std::min(needed, reader->next_);
  const int64_t ranks = spec_.slice.world_size;
  const int64_t most_bytes = job_->window_bytes > 0 ? runtime_.settings.stream_memory_limit / 2 : 0;
  const WindowLimit limit = {
      std::min(SaturatingMultiply(job_->window_bytes, DivideRoundingUp(ranks, kRanksPerWindow)),
               most_bytes / 2),
      kUnitsOnTheWay + spec_.execution.parallel_calls, most_bytes};
  const bool are_ranks_missing = ranks > 1 && std::ssize(job_->readers) < ranks;
  const WindowLimit first = {std::min(job_->first_bytes, spec_.execution.read_ahead_bytes)};
  return order_->Trim(needed, limit, are_ranks_missing ? limit : first);
}

void JobReader::Leave() {
  // These are freed with no lock held.
  std::shared_ptr<SharedOrder> left;
  std::shared_ptr<SharedOrder> unwanted;
  const Lock lock(job_->mutex);
  if (order_ == nullptr) return;
  left = MoveTo(nullptr);
  std::erase(job_->readers, this);
  // The others may be idle until their trainers ask again, so drop what was kept for this one now.
  if (!job_->readers.empty()) job_->readers[0]->Trim();
  if (std::ssize(job_->ranks_that_came) >= spec_.slice.world_size) {
    if (!job_->readers.empty()) return;
    unwanted = std::exchange(job_->finished, nullptr);
    job_->ranks_that_came.clear();
  } else if (job_->window_bytes > 0 && left->IsComplete()) {
    unwanted = std::exchange(job_->finished, left);
    runtime_.jobs.Keep(job_);
  }
}

void JobReader::CopyReports() {
  const Lock lock(job_->mutex);
  if (order_ == nullptr || &order_->usage() == usage_.get()) return;
  Statistics& from = order_->usage().statistics;
  Statistics& own = usage_->statistics;
  if (const int64_t news = from.news(); std::exchange(news_heard_, news) != news && news > 0) {
    for (int slot = 0; Choice & choice : from.choices())
      own.SetChoice(slot++, std::move(choice), /*is_news=*/true);
    for (int node = 0; node < spec_.layout.nodes; ++node) own.CopyDamage(node, from);
  }
  for (int node = 0; node < spec_.layout.nodes; ++node) {
    for (const auto counter :
         {&NodeCounters::rows_skipped, &NodeCounters::examples_met, &NodeCounters::examples_in_pass,
          &NodeCounters::files, &NodeCounters::files_read, &NodeCounters::rows_read,
          &NodeCounters::rows_mixed, &NodeCounters::size_mixed, &NodeCounters::passes})
      RaiseTo(own.node(node).*counter, from.node(node).*counter);
    // A rank's own slice has its own replacements.
    if (spec_.slice.is_whole())
      RaiseTo(own.node(node).rows_replaced, from.node(node).rows_replaced);
  }
}

Status JobReader::CheckMemory() {
  const Lock lock(job_->mutex);
  return order_ != nullptr ? order_->usage().memory->CheckNotChosenToFail() : OkStatus();
}

int64_t JobReader::TakeReadingNanos() {
  const Lock lock(job_->mutex);
  if (order_ == nullptr) return 0;
  const int64_t total = order_->ReadingNanos();
  return total - std::exchange(reading_nanos_, total);
}

}  // namespace feedline
