// Row references: what operators move instead of data.
//
// Every row of a node is the same number of Refs, which only that node and its inputs interpret.
// A source's row is one Ref; a zip's is its inputs' Refs side by side; a batch's is one Ref to a
// group of rows. A map adds nothing, since the plan already says which function is pending.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>
#include <span>
#include <vector>

#include "core/runtime/order/row_data.h"

namespace feedline {

struct Ref {
  RowDataPtr data;
  int64_t index = 0;

  // A shuffle does little else, so each Ref moves as one piece.
  friend void swap(Ref& a, Ref& b) noexcept {
    std::array<char, sizeof(Ref)> of_a;
    std::memcpy(of_a.data(), static_cast<void*>(&a), sizeof(Ref));
    std::memmove(static_cast<void*>(&a), static_cast<void*>(&b), sizeof(Ref));
    std::memcpy(static_cast<void*>(&b), of_a.data(), sizeof(Ref));
  }
};

inline bool SharesBytes(const Ref& ref) { return ref.data != nullptr && ref.data->shares_bytes(); }

inline bool IsInColumns(const Ref& ref) {
  return ref.data != nullptr && ref.data->column_rows() > 1;
}

// For rows that will be held for long: makes them pin no bytes but their own.
Status Detach(std::span<Ref> refs, MemoryBudget& memory);

// Rows that someone else owns. The default is no rows.
class RowsView {
 public:
  RowsView() = default;
  RowsView(const Ref* refs, int64_t stride, int64_t size)
      : refs_(refs), stride_(stride), size_(size) {}

  int64_t size() const { return size_; }
  // The row's first Ref. The others follow it in memory.
  const Ref& operator[](int64_t row) const { return refs_[row * stride_]; }

  RowsView Range(int64_t begin, int64_t end) const {
    return {refs_ + begin * stride_, stride_, end - begin};
  }
  RowsView Row(int64_t row) const { return Range(row, row + 1); }
  // The same rows, without their first `count` Refs.
  RowsView After(int64_t count) const {
    return size_ == 0 ? *this : RowsView(refs_ + count, stride_, size_);
  }

 private:
  const Ref* refs_ = nullptr;
  int64_t stride_ = 0;
  int64_t size_ = 0;
};

// A block of rows.
class Rows {
 public:
  explicit Rows(int64_t width) : width_(width) {}
  Rows(const Rows& other) : width_(other.width_) { CopyIn(other.view()); }
  Rows(Rows&&) = default;
  Rows& operator=(Rows other) noexcept {
    width_ = other.width_;
    refs_.swap(other.refs_);
    return *this;
  }
  ~Rows() { Clear(); }

  // Points `refs` at the rows of `data`, from its first on. They must all point to one other.
  static void Repoint(std::span<Ref* const> refs, const RowDataPtr& data);

  int64_t width() const { return width_; }
  int64_t size() const { return width_ == 1 ? std::ssize(refs_) : std::ssize(refs_) / width_; }
  bool empty() const { return refs_.empty(); }
  int64_t bytes_held() const { return static_cast<int64_t>(refs_.capacity() * sizeof(Ref)); }
  RowsView view() const { return {refs_.data(), width_, size()}; }

  std::span<Ref> refs(int64_t begin, int64_t end) {
    return {refs_.data() + begin * width_, refs_.data() + end * width_};
  }
  std::span<Ref> row(int64_t index) { return refs(index, index + 1); }

  // These append Refs; `width` of them make a row.
  void Add(Ref ref) { refs_.push_back(std::move(ref)); }
  void MoveIn(std::span<Ref> refs) {
    if (refs.size() == 1) return Add(std::move(refs[0]));
    refs_.insert(refs_.end(), std::move_iterator(refs.begin()), std::move_iterator(refs.end()));
  }
  void CopyIn(RowsView rows);
  // Appends `count` Refs to `data`, whose indices start at `first` and are `step` apart.
  void AddRange(const RowDataPtr& data, int64_t first, int64_t count, int64_t step = 1);

  void Reserve(int64_t rows) { refs_.reserve(rows * width_); }
  void Resize(int64_t rows) { refs_.resize(rows * width_); }
  void DropFront(int64_t rows);
  void Clear();

 private:
  int64_t width_;
  std::vector<Ref> refs_;
};

// Rows of several blocks, put side by side without counting them. The blocks must outlive it.
class BorrowedRows {
 public:
  BorrowedRows(std::span<const RowsView> blocks, int64_t width);
  BorrowedRows(const BorrowedRows&) = delete;
  BorrowedRows& operator=(const BorrowedRows&) = delete;
  ~BorrowedRows();

  RowsView view() const { return view_; }

 private:
  std::vector<Ref> refs_;
  RowsView view_;
};

}  // namespace feedline
