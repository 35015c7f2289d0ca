#pragma once

#include <memory>

#include "core/runtime/order/access.h"

namespace feedline {

// Gives by number the rows that a CountingIterator with the same arguments gives in order.
class CountedRandomAccess final : public RandomAccess {
 public:
  explicit CountedRandomAccess(int64_t count, RowDataPtr data = nullptr, uint64_t start = 0,
                               uint64_t step = 1)
      : count_(count), data_(std::move(data)), start_(start), step_(step) {}

  int64_t size() const override { return count_; }
  void Get(int64_t number, Rows& out) const override {
    out.Add({data_, static_cast<int64_t>(start_ + step_ * number)});
  }

 private:
  const int64_t count_;
  const RowDataPtr data_;
  const uint64_t start_;
  const uint64_t step_;
};

// The identity of an example whose row index tells it from all others of its source.
inline ExampleId IdentifyByIndex(RowsView row) { return {.number = row[0].index}; }

}  // namespace feedline
