#pragma once

#include <algorithm>
#include <cstdint>

#include "core/runtime/execution/tuner.h"

namespace feedline {

// Settings for a stream's speed. Apart from `deterministic`, none changes what the stream delivers.
struct Execution {
  bool deterministic = true;
  // The stream's tasks wait for Python processes.
  bool calls_python = false;
  // The most workers that serve the stream at once.
  int threads = 1;
  // The most units that are evaluated at once.
  int parallel_calls = 1;
  // Whether to evaluate fewer units at once, as long as that keeps up with the trainer.
  bool auto_parallel = false;
  // Finished batches to keep ready, and whether to keep more where that helps.
  int64_t prefetch = 0;
  bool auto_prefetch = true;
  // Bounds all of the above, except that one batch is always allowed.
  int64_t read_ahead_bytes = int64_t{1} << 30;
};

// Decides how far a stream reads ahead, and how many batches make a unit, from what batches have
// cost so far. Not thread-safe.
class Pacer {
 public:
  explicit Pacer(const Execution& execution)
      : execution_(execution), tuner_(execution.parallel_calls, execution.read_ahead_bytes) {}

  int parallel_calls() const {
    return execution_.auto_parallel ? tuner_.calls() : execution_.parallel_calls;
  }
  int64_t prefetch_bytes() const;
  // The most that one delivery should take, not counting its last batch. `is_lent` says that its
  // tensors are in shared memory.
  int64_t delivery_bytes(bool is_lent) const;
  bool is_crowded() const { return crowding() > 1; }
  // `streams` is how many the daemon serves.
  void Tune(const Tuner::Times& times, int streams) {
    streams_ = streams;
    tuner_.Update(times, bytes_per_batch_);
  }

  // Without `memory_to_spare`, there is room only for the batch that the trainer needs next.
  bool HasRoom(bool memory_to_spare) const;
  int64_t NextUnitBatches() const;
  // How many units may be ordered before there is room to evaluate them.
  int64_t UnitsToOrderAhead() const;
  // Whether less than `bytes` is ready, and the next units will soon add to it.
  bool ExpectsMoreSoon(int64_t bytes) const;
  int64_t ready_batches() const { return ready_batches_; }

  void Started(int64_t batches);
  void Finished(int64_t batches, int64_t bytes, int64_t nanos);
  void Delivered(int64_t bytes);
  // Called when a finished unit is dropped to free memory. It counts as started again.
  void Evicted(int64_t batches, int64_t bytes);
  // Memory ran out, so less is read ahead from now on.
  void BackOff() { execution_.read_ahead_bytes = BytesAhead() / 2; }

 private:
  int64_t BytesAhead() const;
  int64_t AutoPrefetchBytes() const;
  // The stream's share of the workers.
  int workers() const;
  // With many streams, each reads ahead and sends this many times less at once. Otherwise they
  // would take gigabytes, and each batch would be written to memory that no cache has.
  int crowding() const { return std::clamp(streams_ / 4, 1, 6); }

  Execution execution_;
  Tuner tuner_;
  int streams_ = 1;
  int running_units_ = 0;
  int64_t running_batches_ = 0;
  int64_t ready_batches_ = 0;
  int64_t ready_bytes_ = 0;
  int64_t bytes_per_batch_ = 0;
  int64_t unit_batches_ = 1;
  bool are_units_quick_ = false;
};

}  // namespace feedline
