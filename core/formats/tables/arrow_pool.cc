#include "core/formats/tables/arrow_pool.h"

#include <algorithm>

#include <arrow/util/float16.h>  // Or clang-tidy takes its declaration for one of ours.

#include "core/formats/tables/table.h"

namespace feedline {

arrow::Result<Buffer> ArrowPool::AllocateBuffer(int64_t size) {
  // Never 0, so that each block has its own address.
  StatusOr<Buffer> bytes =
      size >= 0 && size <= TableReader::kMaxBufferBytes
          ? allocator_.Allocate(std::max<int64_t>(size, 1))
          : BadData(
                "a page or batch would take {} bytes, and the limit is {}. If the file is not "
                "damaged, write it again with smaller pages or batches",
                size, TableReader::kMaxBufferBytes);
  if (bytes.ok()) return *std::move(bytes);
  const Lock lock(mutex_);
  refusal_ = bytes.status();
  return arrow::Status::OutOfMemory("refused");
}

arrow::Status ArrowPool::Allocate(int64_t size, int64_t /*alignment*/, uint8_t** out) {
  ARROW_ASSIGN_OR_RAISE(Buffer bytes, AllocateBuffer(size));
  *out = reinterpret_cast<uint8_t*>(bytes.get());
  const Lock lock(mutex_);
  allocated_.emplace(*out, Block{std::move(bytes), size});
  return arrow::Status::OK();
}

arrow::Status ArrowPool::Reallocate(int64_t old_size, int64_t new_size, int64_t alignment,
                                    uint8_t** bytes) {
  {
    const Lock lock(mutex_);
    const int64_t capacity = allocated_.at(*bytes).capacity;
    if (new_size <= capacity && new_size >= capacity / 4) return arrow::Status::OK();
  }
  uint8_t* moved = nullptr;
  ARROW_RETURN_NOT_OK(Allocate(new_size, alignment, &moved));
  std::copy_n(*bytes, std::min(old_size, new_size), moved);
  Free(std::exchange(*bytes, moved), old_size, alignment);
  return arrow::Status::OK();
}

void ArrowPool::Free(uint8_t* bytes, int64_t /*size*/, int64_t /*alignment*/) {
  const Lock lock(mutex_);
  allocated_.erase(bytes);
}

Status ArrowPool::TakeRefusal() {
  const Lock lock(mutex_);
  return std::exchange(refusal_, OkStatus());
}

}  // namespace feedline
