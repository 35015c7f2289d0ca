#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <tuple>

#include "core/runtime/cursor/cursor.h"
#include "core/runtime/order/node.h"

namespace feedline {

// Which batches a stream delivers.
struct Selection {
  // The number of epochs, or kInfinite.
  int64_t epochs = 1;
  // Only batches with index % stride == offset are delivered.
  int64_t stride = 1;
  int64_t offset = 0;
  // If true, the client assigns the batches as it goes, and the stride is ignored.
  bool is_assigned = false;
  // Batches of earlier epochs are skipped.
  int64_t first_epoch = 0;
  // Only the batches' sizes are delivered.
  bool is_sizes_only = false;
};

// Consecutive batches of one epoch, as references: what one task evaluates.
struct Unit {
  Rows rows;
  int64_t first_index = 0;
  int64_t epoch = 0;
  int64_t epoch_start = 0;
  // The first is valid after any of the unit's batches, and is null for a
  // unit of one batch. The second is more recent, and valid only after the last batch.
  BeginningPtr cursor_within;
  BeginningPtr cursor_after;
};

// The ordering half of a stream. Runs the iterators through the epochs, skips the batches that are
// not wanted, and takes snapshots. Used by one thread at a time.
class Sequencer {
 public:
  Sequencer(const Node& root, const StateLayout& layout, OrderContext& context,
            StreamIdentity identity, Selection selection);

  // Call this before any Pull, with a cursor whose identity has been checked.
  Status Resume(const Cursor& cursor);

  const StreamIdentity& identity() const { return identity_; }

  // Adds batches to deliver. The indices must rise, within a call and from call to call.
  void Assign(std::span<const int64_t> indices);

  // For the latest snapshot.
  BeginningPtr LatestBeginning() { return CursorFrom(snapshot_); }

  // Fills `unit` with up to `max_batches`, stopping soon after `deadline_nanos`. The result says
  // what comes after them.
  Step Pull(int64_t max_batches, int64_t deadline_nanos, Unit& unit);

 private:
  // All that a cursor's beginning depends on besides the ReadLog: the snapshot's index, epoch and
  // `opened`, and the winners.
  using CursorKey = std::tuple<int64_t, int64_t, bool, std::vector<int64_t>>;

  Step Advance(int64_t max_batches, Unit& unit);
  Step CatchUp();
  // The seed generators that a snapshot of that era has.
  std::vector<int> Generators(int64_t era) const;
  void RestoreDraws();
  // How many consecutive batches, from `index_` on, are to be skipped or to be delivered.
  int64_t CountUnwanted() const;
  int64_t CountWanted(int64_t most) const;
  // `batch` is the latest.
  bool IsSnapshotDue(RowsView batch) const;
  void TakeSnapshot();
  // Each call's snapshot must be no older than the last one's, since the ReadLog forgets older
  // files.
  BeginningPtr CursorFrom(const Snapshot& snapshot);
  uint64_t Pass() const;
  // Always succeeds, since the sequencer never reads ahead.
  Permit NewPermit() { return context_.TryPermit().value(); }

  const Node& root_;
  const bool snapshots_within_epochs_;
  const bool may_count_only_;
  OrderContext& context_;
  const StreamIdentity identity_;
  const Selection selection_;

  std::unique_ptr<Iterator> iterator_;
  // Set from a resume until the iterators have caught up.
  std::optional<Position> restored_;
  std::deque<int64_t> assigned_;
  Consumed consumed_before_;
  std::vector<SourceLayout> layouts_before_;
  int64_t index_ = 0;
  int64_t epoch_ = 0;
  int64_t epoch_start_ = 0;
  Snapshot snapshot_;
  Snapshot unit_snapshot_;
  std::optional<CursorKey> last_cursor_key_;
  BeginningPtr last_cursor_;
  int64_t snapshot_nanos_ = 0;
};

}  // namespace feedline
