#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/runtime/execution/pacer.h"
#include "core/runtime/execution/runtime.h"
#include "core/runtime/memory/shared_memory.h"
#include "core/runtime/order/sequencer.h"
#include "core/tensor/packed.h"

namespace feedline {

// How one trainer receives its batches, so that workers can pack them in that form. Immutable.
struct Destination {
  // The memory that the trainer shares with the daemon, or null.
  std::shared_ptr<SharedMemory> memory;
  // Whether to Compact the tensors. True only if `memory` is null.
  bool is_compact = false;
};

// One element of the pipeline's output.
struct Batch {
  int64_t index = 0;
  int64_t epoch = 0;
  int64_t index_in_epoch = 0;
  // The position once this batch, and all taken before it, have been consumed.
  SplitCursor cursor;
  std::vector<PackedTensor> parts;
  // What the batch counts as, when reading ahead and filling a reply. A slice that was cut from a
  // shared batch counts as the whole, so that the ranks stay within the job's window of each other.
  int64_t bytes = 0;
  // If set, the batch was made for that trainer alone.
  std::shared_ptr<const Destination> destination;
};

struct Delivery {
  std::vector<Batch> batches;
  // Set if nothing follows these batches: OK at the end, or else the error.
  std::optional<Status> end;
  // False while every batch that was assigned has been delivered.
  bool is_wanted = true;
  // Batches may have been held back to go with the next ones. `on_ready` may not be called for
  // them, so ask again in a few milliseconds.
  bool is_gathering = false;
};

struct StreamSpec {
  // Whether other ranks or daemons compute the same order.
  bool is_divided() const {
    return !slice.is_whole() || selection.stride > 1 || selection.is_assigned;
  }

  const std::shared_ptr<MemoryBudget>& OwnerIn(const Runtime& runtime) const {
    return quota != nullptr ? quota : runtime.memory;
  }

  NodePtr root;
  StateLayout layout;
  StreamIdentity identity;
  std::optional<Cursor> cursor;
  Selection selection;
  RankSlice slice;
  Execution execution;
  // A hash of what streams must have in common, beside `identity`, to share work. It covers the
  // files' paths, since copies elsewhere have the same identity but may differ unnoticed.
  uint64_t job_key = 0;
  // A hash of the files' paths and content.
  uint64_t data_key = 0;
  // The budget of the stream's owner within the runtime's memory, or null to use the runtime's own.
  // Only streams with the same quota share work.
  std::shared_ptr<MemoryBudget> quota;
};

// What a trainer's stream has cost. Thread-safe.
struct StreamUsage {
  StreamUsage(const Runtime& runtime, const StreamSpec& spec)
      : memory(
            MemoryBudget::ForStream(runtime.settings.stream_memory_limit, spec.OwnerIn(runtime))),
        statistics(spec.layout.nodes, spec.layout.choices) {}

  const std::shared_ptr<MemoryBudget> memory;
  Statistics statistics;
  std::atomic<int64_t> batches_ahead = 0;
  std::atomic<int64_t> batches_shared = 0;
  // StreamReport explains these.
  std::atomic<int64_t> bytes_copied = 0;
  std::atomic<int64_t> order_nanos = 0;
  std::atomic<int64_t> packing_nanos = 0;
  std::atomic<int64_t> storage_nanos = 0;
  std::atomic<int> parallel_calls = 0;
  std::atomic<int64_t> prefetch_bytes = 0;
};

// `usage` must outlive the result.
inline StreamResources MakeResources(Runtime& runtime, const StreamSpec& spec, StreamUsage& usage) {
  return {usage.memory, static_cast<uint64_t>(spec.identity.seed), usage.statistics, runtime.cache,
          runtime.content_stores.Open(spec.data_key, *spec.OwnerIn(runtime), *usage.memory)};
}

// A running pipeline, which shares work with the others of its job. It has no thread of its own.
// Thread-safe, and no call waits.
class Stream {
 public:
  // `on_ready` is called, from any thread and with no lock held, when Take may have more to give.
  static StatusOr<std::shared_ptr<Stream>> Open(Runtime& runtime, StreamSpec spec,
                                                std::function<void()> on_ready);

  virtual ~Stream() = default;

  // The position before the first batch.
  virtual const std::string& first_cursor() const = 0;

  // The batches that are ready, until they reach `max_bytes`, `max_batches` or the stream's own
  // bound. The first call starts the work.
  virtual Delivery Take(int64_t max_bytes, int64_t max_batches) = 0;

  // Allows later batches to be packed for this trainer alone. Null withdraws that.
  virtual void MakeFor(std::shared_ptr<const Destination> destination) = 0;

  // Adds batches to deliver. Only for a selection with `is_assigned`.
  virtual Status Assign(std::span<const int64_t> indices) = 0;

  // Stops the work. Everything is freed once the running tasks and the caller let go.
  virtual void Cancel() = 0;

  virtual StreamUsage& usage() = 0;
  virtual int PeakThreads() = 0;

  // Fails once the stream has been chosen to fail, to free memory for others. The stream's owner
  // must poll this, and end the stream on an error.
  virtual Status CheckMemory() = 0;
};

}  // namespace feedline
