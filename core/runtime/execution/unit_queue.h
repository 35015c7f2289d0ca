// A stream's units, from when they are ordered until their last batch has been delivered.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "core/runtime/execution/packer.h"

namespace feedline {

struct QueuedUnit {
  enum class State : uint8_t {
    // A worker owns `unit` and `packed`.
    kRunning,
    kReady,
    // The unit ran out of memory, or was evicted to free some, and waits to be run again alone.
    kDeferred,
  };

  // Keeps alive what the rows and their values refer to.
  std::shared_ptr<const void> order;
  Unit unit;
  Sharing sharing;
  State state = State::kRunning;
  PackedUnit packed;
  size_t delivered = 0;
};

// Hands out the batches in order, or as they become ready, and gives each its cursor. Under memory
// pressure it drops finished units, to be made again. Not thread-safe.
class UnitQueue {
 public:
  using UnitPtr = std::shared_ptr<QueuedUnit>;

  // The queue tells `pacer` of each change. `pacer` and `usage` must outlive the queue.
  UnitQueue(bool is_deterministic, Pacer& pacer, StreamUsage& usage)
      : is_deterministic_(is_deterministic), pacer_(pacer), usage_(usage) {}

  // Sets the position before the first batch. `beginning` is from BeginCursor.
  void StartAt(BeginningPtr beginning, Consumed consumed);
  // The position after the batches that have been delivered.
  SplitCursor Cursor() const { return FinishCursor(cursor_beginning_, consumed_); }

  bool empty() const { return units_.empty(); }
  // False while a unit waits for memory, or too many batches have overtaken a slow one.
  bool CanAdd() const;
  void Add(UnitPtr running);
  // Records that a unit of `batches` rows has been evaluated. If it ran out of memory on its first
  // try, it is deferred. Returns the error that ends the stream, if there is one.
  Status Finish(QueuedUnit& unit, int64_t batches, bool is_retry);

  // Empty if no batch can be delivered now.
  std::optional<Batch> Deliver();
  // The first unit's error, once all batches before the error have been delivered.
  std::optional<Status> NextError() const;

  bool IsFirstDeferred() const;
  // Evicts every unit that can be evicted, then marks the first unit as running and returns it.
  UnitPtr RetryFirst();
  // Evicts the finished units after the first. The first is kept, or else two streams could undo
  // each other's work for ever. Returns whether any later unit is still running.
  bool EvictReadAhead();
  // Returns the units, so that the caller can free them with no lock held.
  std::deque<UnitPtr> Clear() { return std::exchange(units_, {}); }

 private:
  QueuedUnit* FindNextToDeliver() const;
  void Evict(QueuedUnit& unit);
  void Defer(QueuedUnit& unit);

  const bool is_deterministic_;
  Pacer& pacer_;
  StreamUsage& usage_;
  std::deque<UnitPtr> units_;
  // The number of deferred units. One that is being retried still counts, so that nothing is
  // ordered meanwhile.
  int deferred_ = 0;
  Consumed consumed_;
  BeginningPtr cursor_beginning_;
};

}  // namespace feedline
