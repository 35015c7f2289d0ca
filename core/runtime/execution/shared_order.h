// The ordering half of a stream, run once for all who read it.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "core/runtime/execution/flow_meter.h"
#include "core/runtime/execution/stream.h"
#include "core/runtime/execution/task_runner.h"
#include "core/runtime/execution/unit_window.h"

namespace feedline {

// Orders a unit whenever a reader asks for one that is not in its window yet. It goes on by itself
// until that unit is there, so it never depends on any one reader. Thread-safe.
class SharedOrder final : public Cache, public std::enable_shared_from_this<SharedOrder> {
 public:
  // What a reader asks for.
  struct Demand {
    // The first batch from this index on that the selection has.
    int64_t index = 0;
    // The size of a unit that has to be ordered for this demand.
    int64_t max_batches = 1;
    // Only for assigned batches: how many consecutive ones are wanted, which may be 0, and whether
    // other readers may want those before them.
    int64_t assigned = 0;
    bool may_skip = true;
  };

  struct Answer {
    // Rows if there is a unit, and otherwise pending or what follows the last unit. No rows mean
    // that the batch has left the window.
    Step step = Step::Again();
    std::optional<OrderedUnit> ordered;
  };

  // `usage` and `queues` are those of the reader that starts the order, and pay for it.
  SharedOrder(Runtime& runtime, const StreamSpec& spec, const std::optional<Cursor>& cursor,
              std::shared_ptr<StreamUsage> usage, const TaskQueues& queues);

  // Call this once, first. Returns the result of BeginCursor for the starting position.
  StatusOr<BeginningPtr> Prepare(const std::optional<Cursor>& cursor);

  // May order on this thread until `deadline`. If the answer is pending, `wake` is called once it
  // is worth asking again.
  Answer Get(const void* reader, const Demand& demand, int64_t deadline,
             const std::function<void()>& wake);
  // For a reader that waits no longer.
  void Forget(const void* reader);

  // The index after the last batch that has been ordered. Absent unless Get could serve `index`.
  std::optional<int64_t> Reach(int64_t index);
  // Whether the order has ended, and the window has all of it.
  bool IsComplete();
  // See UnitWindow::Trim. Returns whether the window still has the order's first unit.
  bool Trim(int64_t needed, const WindowLimit& limit, const WindowLimit& from_start);
  void Empty() override;

  // The total time for which readers have waited on nothing but reads.
  int64_t ReadingNanos();
  StreamUsage& usage() const { return *usage_; }
  bool was_resumed() const { return was_resumed_; }
  void Cancel() { resources_->cancelled = true; }

 private:
  struct Waiting {
    Demand demand;
    std::function<void()> wake;
  };
  // By reader.
  using Wakers = std::map<const void*, Waiting>;

  std::optional<Answer> Find(const Demand& demand) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // The earliest demand that needs more ordering, if there is one.
  std::optional<Demand> NextDemand() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Assign(const Demand& demand) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // If it is needed and possible, orders until there is a unit or `deadline` has come. Returns who
  // must be woken, with no lock held.
  Wakers Pull(int64_t deadline) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Submits a task if readers wait and ordering can go on.
  void Schedule() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RunInBackground(Pool pool, std::function<void()> task);

  const NodePtr root_;
  const StateLayout layout_;
  const bool is_assigned_;
  const bool was_resumed_;
  const std::shared_ptr<StreamUsage> usage_;
  const std::shared_ptr<StreamResources> resources_;
  TaskRunner runner_;

  // These belong to the thread that set `is_ordering_`.
  OrderContext context_;
  Sequencer sequencer_;
  int64_t order_nanos_ = 0;
  // The window is emptied when memory runs short, and must then register for that again.
  std::atomic<bool> is_registered_ = false;

  // Taken after a job's lock. Nothing is charged under it.
  Mutex mutex_;
  UnitWindow window_ ABSL_GUARDED_BY(mutex_);
  // The end or the failure that follows the window's last unit, once it is known.
  std::optional<Step> stop_ ABSL_GUARDED_BY(mutex_);
  Wakers waiting_ ABSL_GUARDED_BY(mutex_);
  // The sequencer has been assigned the batches up to this index.
  int64_t assigned_end_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_ordering_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_scheduled_ ABSL_GUARDED_BY(mutex_) = false;
  // The sequencer returned pending, and no background task has finished since it was called.
  bool is_pending_ ABSL_GUARDED_BY(mutex_) = false;
  bool was_woken_ ABSL_GUARDED_BY(mutex_) = false;
  int reads_ ABSL_GUARDED_BY(mutex_) = 0;
  int evaluations_ ABSL_GUARDED_BY(mutex_) = 0;
  Stopwatch reading_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace feedline
