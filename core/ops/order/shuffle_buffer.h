// The rows of one pass that a shuffle holds, and how to find them again from counts alone.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "core/base/philox.h"
#include "core/ops/framework/bookmarked_input.h"
#include "core/runtime/order/row_compactor.h"

namespace feedline {

// The buffer of TensorFlow's shuffle, as an unbounded list of slots. Row n of the pass enters at
// slot n. To serve row s of the output, it picks a random slot from s onwards, yields the row
// there, and moves the row of slot s into the gap. The slots in use are kept in a ring.
class ShuffleBuffer {
 public:
  // Opens the pass.
  ShuffleBuffer(const Node& input, const Permit& permit, uint64_t pass)
      : input_(input, permit, pass), rows_(input.width()), incoming_(input.width()) {}

  int64_t admitted() const { return admitted_; }
  int64_t size() const { return admitted_ - served_; }
  // Whether the whole pass has been admitted.
  bool is_complete() const { return input_.is_closed(); }
  int64_t bytes_held() const {
    return rows_.bytes_held() + incoming_.bytes_held() +
           static_cast<int64_t>(numbers_.capacity() * sizeof(uint32_t));
  }

  // Reads up to `max_rows` more rows. They join the buffer only through Admit, so that the order is
  // the same as if they were read one at a time.
  Step Read(int64_t max_rows, MemoryBudget& memory);
  // The rows that have been read and not admitted.
  int64_t waiting() const { return input_.rows_read() - admitted_; }
  void Admit(int64_t count) { admitted_ += count; }

  // Moves `count` random rows to `out`, or drops them if `out` is null. If it `refills`, a row is
  // admitted between each two. There must be enough rows.
  void Serve(Philox& random, int64_t count, bool refills, Rows* out);

  // Saves only counts and a bookmark. After restoring, call Refill until it returns the end.
  void SaveOrRestore(Position& position, int64_t capacity);
  Step Refill(Philox& random, int64_t capacity, Reservation& reservation, MemoryBudget& memory);

 private:
  // Returns a pair (row number, slot) for each row in the buffer, sorted by row number.
  std::vector<std::pair<int64_t, int64_t>> TraceRows(Philox& random, int64_t capacity) const;
  // Grows the ring to `needed` slots, on its way to `most`.
  void Grow(int64_t needed, int64_t most);
  // The index in the ring that lies `distance` after `front_`, which is at most one turn.
  int64_t Place(int64_t distance) const {
    const int64_t place = front_ + distance;
    return place - (place >= std::ssize(numbers_) ? std::ssize(numbers_) : 0);
  }
  // A lower bound on the numbers of the rows in the buffer.
  int64_t OldestRow();

  BookmarkedInput input_;
  Rows rows_;
  // Empty between calls.
  Rows incoming_;
  RowCompactor compactor_;
  // The low bits of the number in the pass of each row in `rows_`.
  std::vector<uint32_t> numbers_;
  // The index in the ring of slot `served_`.
  int64_t front_ = 0;
  int64_t served_ = 0;
  int64_t admitted_ = 0;
  // The buffer's size when the first row was served. Every later size follows from the counts.
  int64_t first_size_ = 0;
  int64_t oldest_ = 0;
  int64_t served_at_oldest_ = 0;

  // While refilling: the rows' numbers, their slots, and how many of them are done.
  std::vector<int64_t> missing_;
  std::vector<int64_t> missing_slots_;
  size_t refilled_ = 0;
};

}  // namespace feedline
