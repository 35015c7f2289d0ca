#pragma once

#include <string>
#include <unordered_map>

#include <arrow/memory_pool.h>
#include <arrow/result.h>

#include "core/base/mutex.h"
#include "core/tensor/buffer.h"

namespace feedline {

// Gives Arrow memory from one of our allocators. Thread-safe.
class ArrowPool final : public arrow::MemoryPool {
 public:
  // `allocator` must outlive every allocating call, but the buffers may outlive it.
  explicit ArrowPool(Allocator& allocator) : allocator_(allocator) {}

  arrow::Status Allocate(int64_t size, int64_t alignment, uint8_t** out) override;
  arrow::Status Reallocate(int64_t old_size, int64_t new_size, int64_t alignment,
                           uint8_t** bytes) override;
  void Free(uint8_t* bytes, int64_t size, int64_t alignment) override;

  // For our own decoders. It spares Arrow's bookkeeping, and fails as Allocate does.
  arrow::Result<Buffer> AllocateBuffer(int64_t size);

  // The allocator does the counting.
  int64_t bytes_allocated() const override { return -1; }
  int64_t total_bytes_allocated() const override { return -1; }
  int64_t num_allocations() const override { return -1; }
  std::string backend_name() const override { return "feedline"; }

  // Why an allocation failed, if one has since the last call.
  Status TakeRefusal();

 private:
  struct Block {
    Buffer bytes;
    int64_t capacity = 0;
  };

  Allocator& allocator_;
  Mutex mutex_;
  std::unordered_map<const uint8_t*, Block> allocated_ ABSL_GUARDED_BY(mutex_);
  Status refusal_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace feedline
