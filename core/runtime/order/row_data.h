// What a row's Ref points to, and how it is kept alive.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "core/base/mutex.h"
#include "core/runtime/memory/memory_budget.h"

namespace feedline {

struct Ref;

// Whatever a Ref must keep alive. Immutable.
class RowData : public std::enable_shared_from_this<RowData> {
 public:
  // `column_rows` is the number of rows if they lie in columns, which CopyColumns then handles.
  explicit RowData(bool shares_bytes = false, int64_t column_rows = 0)
      : shares_bytes_(shares_bytes), column_rows_(column_rows) {}
  RowData(const RowData& other) : RowData(other.shares_bytes_, other.column_rows_) {}
  RowData& operator=(const RowData&) = delete;
  virtual ~RowData() = default;

  // Whether a Ref to it also pins the bytes of other rows.
  bool shares_bytes() const { return shares_bytes_; }
  int64_t column_rows() const { return column_rows_; }
  // How many RowDataPtrs point here.
  int64_t pointers() const { return pointers_.load(std::memory_order_relaxed); }

  // For rows in columns: the bytes that their values take in a batch, over those that they take
  // here.
  virtual double Expansion() const { return 1; }

  // False while the bytes have not been read. Nothing can be copied then.
  virtual bool is_loaded() const { return true; }
  // Returns a Ref to a copy of the row, which pins no other rows.
  virtual StatusOr<Ref> CopyOut(int64_t index, MemoryBudget& memory) const;
  // Points `refs`, which are all to this data, at a copy of just their rows.
  virtual Status CopyColumns(std::span<Ref* const> /*refs*/, MemoryBudget& /*memory*/) const {
    return Bug("the rows are not in columns");
  }
  // Returns the same rows in a form that is quicker to read in a random order, or null if there is
  // no such form.
  virtual StatusOr<std::shared_ptr<const RowData>> ForShuffling(MemoryBudget& /*memory*/) const {
    return nullptr;
  }

 private:
  friend class RowDataPtr;

  const bool shares_bytes_;
  const int64_t column_rows_;

  // All RowDataPtrs together hold one shared_ptr, which is `self_`.
  mutable std::atomic<int64_t> pointers_ = 0;
  mutable Mutex self_mutex_;
  mutable std::shared_ptr<const RowData> self_ ABSL_GUARDED_BY(self_mutex_);
  // The times that `pointers_` has left 0, less those that it has come back. One thread may act on
  // a return after another has acted on the next departure.
  mutable int departures_ ABSL_GUARDED_BY(self_mutex_) = 0;
};

// Like a shared_ptr, except that Rows can make or drop many with one update of the count. All
// threads share that count, so an update for each row would limit a stream's rate.
class RowDataPtr {
 public:
  RowDataPtr() = default;
  RowDataPtr(std::nullptr_t) {}  // NOLINT(google-explicit-constructor)
  template <typename Data>
  RowDataPtr(const std::shared_ptr<Data>& data)  // NOLINT(google-explicit-constructor)
      : data_(data.get()) {
    if (data_ != nullptr && data_->pointers_.fetch_add(1, std::memory_order_acq_rel) == 0)
      Own(data);
  }
  RowDataPtr(const RowDataPtr& other) : data_(other.data_) { Add(data_, 1); }
  RowDataPtr(RowDataPtr&& other) noexcept : data_(std::exchange(other.data_, nullptr)) {}
  RowDataPtr& operator=(RowDataPtr other) noexcept {
    std::swap(data_, other.data_);
    return *this;
  }
  ~RowDataPtr() {
    if (data_ != nullptr) Remove(data_, 1);
  }

  const RowData* get() const { return data_; }
  const RowData& operator*() const { return *data_; }
  const RowData* operator->() const { return data_; }
  auto operator<=>(const RowDataPtr&) const = default;
  friend void swap(RowDataPtr& a, RowDataPtr& b) noexcept { std::swap(a.data_, b.data_); }

 private:
  friend class BorrowedRows;
  friend class Rows;

  // For the pointer that has raised the count from 0.
  static void Own(std::shared_ptr<const RowData> data);
  // Another pointer must be keeping `data` alive. It may be null.
  static void Add(const RowData* data, int64_t count) {
    if (data != nullptr) data->pointers_.fetch_add(count, std::memory_order_relaxed);
  }
  static void Remove(const RowData* data, int64_t count);

  const RowData* data_ = nullptr;
};

// A number of so many bits, for small tables by address.
inline size_t HashAddress(const RowData* data, int bits) {
  return reinterpret_cast<uintptr_t>(data) * 0x9E3779B97F4A7C15 >> (64 - bits);
}

}  // namespace feedline
