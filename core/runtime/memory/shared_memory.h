// Memory that one trainer maps too. It may write anywhere in it at any time, so nothing that the
// daemon relies on is kept there.
#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "core/base/mutex.h"
#include "core/io/local/file.h"
#include "core/runtime/memory/memory_budget.h"
#include "core/tensor/packed.h"

namespace feedline {

// The memory has no name, so it is freed once both sides have unmapped it, even by crashing.
// Thread-safe.
class SharedMemory final : public std::enable_shared_from_this<SharedMemory> {
 public:
  // Smaller tensors are sent in the reply, so that a trainer that keeps its labels pins no block.
  static constexpr int64_t kMinBytes = 16 << 10;

  // Pages are charged to `pages` only once they are used. Sets `descriptor`, for the trainer to
  // map.
  static StatusOr<std::shared_ptr<SharedMemory>> Create(int64_t size, MemoryBudget& pages,
                                                        Descriptor& descriptor);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  int64_t size() const { return size_; }
  int64_t OffsetOf(const char* byte) const { return byte - start_; }

  // Null if there is no room.
  Buffer Allocate(int64_t size);
  // The block that `byte` lies in, or null.
  Buffer FindBlock(const char* byte);
  // Copies the tensor into a block of its own, which can be handed to the trainer. Returns false if
  // there is no room.
  bool CopyIn(PackedTensor& tensor);

  // Stops all further allocation, since the trainer may still be reading any block that it was
  // given.
  void Close();

 private:
  struct Block {
    int64_t size;
    std::weak_ptr<char> owner;
  };

  SharedMemory(char* start, int64_t size, MemoryBudget& pages)
      : start_(start), size_(size), pages_(pages), free_{{0, size}} {}
  void Free(int64_t offset);

  char* const start_;
  const int64_t size_;
  Mutex mutex_;
  Reservation pages_ ABSL_GUARDED_BY(mutex_);
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
  // The sizes of the free ranges, and the blocks in use. Both are keyed by offset.
  std::map<int64_t, int64_t> free_ ABSL_GUARDED_BY(mutex_);
  std::map<int64_t, Block> used_ ABSL_GUARDED_BY(mutex_);
};

// Puts a stream's large numeric results in shared memory while there is room, and everything else
// in the stream's own memory.
class OutputAllocator final : public Allocator {
 public:
  OutputAllocator(SharedMemory& shared, MemoryBudget& own) : shared_(shared), own_(own) {}

  StatusOr<Buffer> Allocate(int64_t size) override { return own_.Allocate(size); }
  StatusOr<Buffer> AllocateNumbers(int64_t size) override;
  Allocator& Private() override { return own_; }

 private:
  SharedMemory& shared_;
  MemoryBudget& own_;
};

// Whether a tensor's dtype and size suit delivery through shared memory.
inline bool BelongsInSharedMemory(const PackedTensor& tensor) {
  return tensor.dtype != DType::kString && tensor.size >= SharedMemory::kMinBytes;
}

}  // namespace feedline
