// The rows of one pass that a shuffle holds, and how to find them again from counts alone.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "core/runtime/iterator.h"
#include "core/runtime/philox.h"

namespace feedline {

// TensorFlow's list. Row number n of the pass enters at slot n. Serving number s picks a slot from
// s onwards, yields its row, and moves the row of slot s there.
class ShuffleBuffer {
 public:
  explicit ShuffleBuffer(int64_t width) : rows_(width) {}

  int64_t admitted() const { return admitted_; }
  int64_t size() const { return admitted_ - served_; }
  int64_t bytes_held() const { return rows_.bytes_held(); }

  // Reads up to `max_rows` more. They count only once admitted, so that the order is that of
  // reading one at a time.
  Step Read(Iterator& input, int64_t max_rows, MemoryBudget& memory);
  // Returns false if every row that was read is already in.
  bool Admit();

  // Needs size() > 0.
  void Serve(Philox& random, Rows* out);

  // Only counts: after restoring, Refill must be called until it returns the end.
  void Visit(Position& position, int64_t capacity);
  // `input` is a new iterator over the same pass. It is left after the last admitted row.
  Step Refill(Iterator& input, Philox& random, int64_t capacity, Reservation& reservation,
              MemoryBudget& memory);

  // The whole pass has been admitted.
  bool complete = false;

 private:
  // For each slot, the number of the row in it; sorted by row.
  std::vector<std::pair<int64_t, int64_t>> TraceRows(Philox& random, int64_t capacity) const;
  std::span<Ref> Slot(int64_t slot) { return rows_.row(slot - first_slot_); }

  Rows rows_;
  int64_t first_slot_ = 0;
  int64_t served_ = 0;
  int64_t admitted_ = 0;
  int64_t read_ = 0;
  // The size at the first serving. Every later size follows from the counts.
  int64_t first_size_ = 0;

  // While refilling: the (row, slot) pairs, and how many of them are done.
  std::vector<std::pair<int64_t, int64_t>> missing_;
  size_t refilled_ = 0;
};

}  // namespace feedline
