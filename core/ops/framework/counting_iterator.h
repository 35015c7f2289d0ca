#pragma once

#include <algorithm>
#include <memory>

#include "core/runtime/order/iterator.h"

namespace feedline {

// The iterator of a source whose rows are just numbers. Gives `count` rows, each one Ref to `data`,
// with the indices `start`, `start + step` and so on.
class CountingIterator final : public Iterator {
 public:
  explicit CountingIterator(int64_t count, RowDataPtr data = nullptr, uint64_t start = 0,
                            uint64_t step = 1)
      : count_(count), data_(std::move(data)), start_(start), step_(step) {}

  void SaveOrRestore(Position& position) override { position.Count(next_, count_); }

 private:
  Step Produce(int64_t max_rows, Rows* out) override {
    if (next_ == count_) return Step::End();
    const int64_t rows = std::min(max_rows, count_ - next_);
    if (out != nullptr)
      out->AddRange(data_, static_cast<int64_t>(start_ + step_ * next_), rows,
                    static_cast<int64_t>(step_));
    next_ += rows;
    return Step::Produced(rows);
  }

  const int64_t count_;
  const RowDataPtr data_;
  const uint64_t start_;
  const uint64_t step_;
  int64_t next_ = 0;
};

// A pass with no rows, which opens no input and so draws no seeds.
inline std::unique_ptr<Iterator> EmptyIterator() { return std::make_unique<CountingIterator>(0); }

}  // namespace feedline
