#pragma once

#include <algorithm>
#include <cstdint>

#include "core/runtime/order/position.h"
#include "core/runtime/order/rows.h"

namespace feedline {

// The result of one call to an iterator.
struct Step {
  enum class Kind : uint8_t {
    // `rows` rows were produced. If that is 0, the iterator still made progress, so ask again.
    kRows,
    kEnd,
    // The iterator must wait. The stream is woken when it is worth asking again.
    kPending,
    // Ordering failed, as when a file is missing or cut short. A failure is not a row, so no skip,
    // shard or dropped remainder can hide it. A row's own error appears when the row is evaluated.
    // Upstream of an ignore_errors the caller asks again, and gets what TensorFlow's operator would
    // give next.
    kFailed,
  };

  static Step Produced(int64_t rows) { return {Kind::kRows, rows}; }
  static Step Again() { return Produced(0); }
  static Step End() { return {Kind::kEnd}; }
  static Step Pending() { return {Kind::kPending}; }
  static Step Failed(Status error) { return {Kind::kFailed, 0, std::move(error)}; }

  bool progressed() const { return kind == Kind::kRows; }
  bool ended() const { return kind == Kind::kEnd; }
  bool failed() const { return kind == Kind::kFailed; }
  bool can_be_skipped() const { return CanSkip(error); }

  Kind kind;
  int64_t rows = 0;
  Status error;
};

// One pass over the order of a node's rows. Owns its inputs. Used by one thread at a time, and
// not after it has ended.
//
// The protocol:
// 1. Node::Open makes the iterator. On a resume, SaveOrRestore then gives it its position. If it
//    called Position::NeedsCatchUp there, CatchUp is called until it returns the end.
// 2. Advance is called until it returns the end. Each call does bounded work and never waits.
// 3. Between any two calls, SaveOrRestore may save its position.
//
// Reading ahead must not change the stream. So an iterator needs a Permit to draw seeds or open an
// input, and calls an input only while it has no row to give. It may ask for many rows at once,
// since only the first of a block can have cost a draw. To gather rows from several calls, derive
// from SteppingIterator, which withholds the permit after the first row.
class Iterator {
 public:
  static constexpr int64_t kMaxBlockRows = 4096;

  virtual ~Iterator() = default;

  // Appends up to `max_rows` rows to `out`.
  Step Next(int64_t max_rows, Rows& out) { return Advance(max_rows, &out); }

  // Skips up to `rows` rows without evaluating them. If fewer are skipped, the caller must go on
  // skipping or abandon the iterator.
  Step Skip(int64_t rows) { return Advance(rows, nullptr); }

  // Next, or Skip if `out` is null. `max_rows` is at least 1.
  Step Advance(int64_t max_rows, Rows* out) {
    // Wide rows make shorter blocks, so that a block is small enough to need no memory charge.
    if (out != nullptr) max_rows = std::clamp<int64_t>(kMaxBlockRows / out->width(), 1, max_rows);
    Step step = Produce(max_rows, out);
    if (step.rows > 0 || step.failed()) has_just_failed_ = step.failed();
    return step;
  }

  // True just after a failed step. The iterator can't be saved then: a position counts rows, so a
  // restored one would fail again.
  bool has_just_failed() const { return has_just_failed_; }

  // Saves the position just after the last row given, or restores it into a new iterator.
  virtual void SaveOrRestore(Position& position) = 0;

  // If a restore called Position::NeedsCatchUp, this is called until it returns the end, before any
  // other method.
  virtual Step CatchUp() { return Step::End(); }

  // A hint that a row will soon be asked for. It starts to bring what that takes into the
  // processor's cache, and changes nothing.
  virtual void Prefetch() const {}

 private:
  virtual Step Produce(int64_t max_rows, Rows* out) = 0;

  bool has_just_failed_ = false;
};

}  // namespace feedline
