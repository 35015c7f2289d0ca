#include "core/runtime/execution/packer.h"

#include <set>

#include "core/base/clock.h"
#include "core/base/waiting.h"
#include "core/runtime/order/evaluate.h"
#include "core/tensor/compact.h"

namespace feedline {
namespace {

// Makes batches of a unit's values. Large tensors go to the destination's shared memory if there is
// room, or else are compacted while they are still in the processor's cache. The arguments must
// outlive it.
class Packer {
 public:
  Packer(const Unit& unit, const Columns& columns,
         const std::shared_ptr<const Destination>& destination, StreamUsage& usage);

  StatusOr<Batch> PackBatch(int64_t row) const;

 private:
  const Unit& unit_;
  const Columns& columns_;
  const std::shared_ptr<const Destination>& destination_;
  // The destination's shared memory, or null.
  SharedMemory* const shared_memory_;
  StreamUsage& usage_;
  // For each column, the block of `shared_memory_` that it was computed in, or null. A block is
  // given to at most one column.
  std::vector<Buffer> blocks_;
};

Packer::Packer(const Unit& unit, const Columns& columns,
               const std::shared_ptr<const Destination>& destination, StreamUsage& usage)
    : unit_(unit),
      columns_(columns),
      destination_(destination),
      shared_memory_(destination != nullptr ? destination->memory.get() : nullptr),
      usage_(usage),
      blocks_(columns.size()) {
  // A value that appears twice in an element must still reach the trainer as two arrays.
  std::set<const char*> taken;
  for (size_t i = 0; shared_memory_ != nullptr && i < columns.size(); ++i) {
    Buffer block = shared_memory_->FindBlock(columns[i].bytes());
    if (block != nullptr && taken.insert(block.get()).second) blocks_[i] = std::move(block);
  }
}

StatusOr<Batch> Packer::PackBatch(int64_t row) const {
  Batch batch = {
      .index = unit_.first_index + row, .epoch = unit_.epoch, .destination = destination_};
  batch.index_in_epoch = batch.index - unit_.epoch_start;
  batch.parts.reserve(columns_.size());
  for (size_t i = 0; i < columns_.size(); ++i) {
    PackedTensor& part = batch.parts.emplace_back();
    FL_ASSIGN_OR_RETURN(part, Pack(columns_[i], row, *usage_.memory));
    batch.bytes += part.size;
    if (destination_ != nullptr && destination_->is_compact) Compact(part, *usage_.memory);
    if (shared_memory_ == nullptr || !BelongsInSharedMemory(part)) continue;
    if (blocks_[i] != nullptr &&
        shared_memory_->OffsetOf(part.bytes.get()) % Allocator::kAlignment == 0) {
      part.shared_block = blocks_[i];
    } else if (shared_memory_->CopyIn(part)) {
      usage_.bytes_copied += part.size;
    }
  }
  return batch;
}

}  // namespace

PackedUnit EvaluateAndPack(const StreamSpec& spec, const Unit& unit, const Sharing& sharing,
                           const std::shared_ptr<const Destination>& destination,
                           StreamResources& resources, StreamUsage& usage) {
  std::optional<OutputAllocator> output;
  if (destination != nullptr && destination->memory != nullptr)
    output.emplace(*destination->memory, *resources.memory);
  const Evaluated evaluated = EvaluateUntilError(
      *spec.root, unit.rows.view(), resources,
      {spec.slice, output ? &*output : nullptr, sharing.values.get(), sharing.has_replica});
  if (IsWaiting()) return {};
  PackedUnit packed = {.error = evaluated.error,
                       .is_shared = evaluated.has_shared || sharing.is_order_shared};
  packed.batches.reserve(evaluated.good_rows);
  const int64_t start = MonotonicNanos();
  const Packer packer(unit, evaluated.columns, destination, usage);
  for (int64_t row = 0; row < evaluated.good_rows; ++row) {
    StatusOr<Batch> batch = packer.PackBatch(row);
    if (!batch.ok()) {
      packed.error = spec.root->AddNodeName(batch.status());
      break;
    }
    if (evaluated.has_cut) batch->bytes = SaturatingMultiply(batch->bytes, spec.slice.world_size);
    packed.bytes += packed.batches.emplace_back(*std::move(batch)).bytes;
  }
  const int64_t packing_nanos = MonotonicNanos() - start;
  usage.packing_nanos += packing_nanos;
  packed.nanos = evaluated.nanos + packing_nanos;
  return packed;
}

}  // namespace feedline
