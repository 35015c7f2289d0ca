// A stream's place in its job.
//
// Each reader starts with an order of its own, which does no work until it is asked. Before each
// unit, it moves to the job's leading order if that one's window has its next batch. So readers
// that are near each other share one order. One that falls out of the window starts a new order
// from its cursor, and never holds the others back.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>

#include "core/runtime/execution/shared_order.h"

namespace feedline {

// What one task of a stream evaluates.
struct TakenUnit {
  // Keeps alive, and uncancelled, all that the rows refer to.
  std::shared_ptr<SharedOrder> order;
  // Its `values` are null if no other reader is likely to need any.
  OrderedUnit ordered;
  // Another reader is likely to need the very same batches.
  bool has_replica = false;
  // Another reader has paid for ordering the rows.
  bool is_ordered_by_other = false;
};

// Thread-safe, but only one thread at a time may call Assign and Next.
class JobReader {
 public:
  // `runtime` and `spec` must outlive the reader. `wake` is called, with no lock held, when a Next
  // that returned pending is worth another try.
  JobReader(Runtime& runtime, const StreamSpec& spec, std::shared_ptr<StreamUsage> usage,
            const TaskQueues& queues, std::function<void()> wake);
  ~JobReader() { Leave(); }

  // Call this once, first. Returns the result of BeginCursor for the starting position.
  StatusOr<BeginningPtr> Attach();
  // Adds batches to deliver. The indices must rise.
  void Assign(std::span<const int64_t> indices);
  // Takes the next unit, and returns its size. `max_batches` is only a wish, since another reader
  // may have ordered the unit.
  Step Next(int64_t max_batches, int64_t deadline, std::optional<TakenUnit>& taken);
  void Leave();

  // Copies what the order has found about choose-fastest and damage into this reader's statistics.
  void CopyReports();
  // Fails once the order has been chosen to fail. Each reader would need as much memory alone.
  Status CheckMemory();
  // The time since the last call for which the order has waited on nothing but reads.
  int64_t TakeReadingNanos();

 private:
  StatusOr<std::shared_ptr<SharedOrder>> StartOrder(const std::optional<Cursor>& cursor,
                                                    BeginningPtr& beginning);
  Status GoOnAlone();

  // These need the job's lock. The first two return the order that was left, to be freed without
  // it.
  std::shared_ptr<SharedOrder> JoinLeadingOrder();
  std::shared_ptr<SharedOrder> MoveTo(std::shared_ptr<SharedOrder> order);
  bool Trim();

  Runtime& runtime_;
  const StreamSpec& spec_;
  const std::shared_ptr<StreamUsage> usage_;
  const TaskQueues queues_;
  const std::function<void()> wake_;
  const std::shared_ptr<Job> job_;

  // These belong to the thread that calls Next.
  std::deque<int64_t> assigned_;
  // With `taken_end_`, the position after the last unit that was taken.
  BeginningPtr cursor_beginning_;
  int64_t taken_end_;
  int64_t rejoins_at_ = 0;
  int64_t rejoin_delay_ = 16;

  // The job's lock guards the rest. `order_` is null once the reader has left.
  std::shared_ptr<SharedOrder> order_;
  // The reader needs no batch before this one.
  int64_t next_;
  int64_t news_heard_ = -1;
  int64_t reading_nanos_ = 0;
};

}  // namespace feedline
