#pragma once

#include <algorithm>
#include <cstdint>

#include "core/runtime/iterator.h"

namespace feedline {

// Gives the rows 0 to count - 1 of a source, each a Ref with that index.
class CountingIterator final : public Iterator {
 public:
  explicit CountingIterator(int64_t count) : count_(count) {}

  void Visit(Position& position) override { position.Count(next_, count_); }

 private:
  Step Produce(int64_t max_rows, Rows* out) override {
    if (next_ == count_) return Step::End();
    const int64_t rows = std::min(max_rows, count_ - next_);
    for (int64_t i = 0; out != nullptr && i < rows; ++i) out->Add({nullptr, next_ + i});
    next_ += rows;
    return Step::Produced(rows);
  }

  const int64_t count_;
  int64_t next_ = 0;
};

// A pass with no rows, which opens no input and so draws no seeds.
inline std::unique_ptr<Iterator> EmptyIterator() { return std::make_unique<CountingIterator>(0); }

}  // namespace feedline
