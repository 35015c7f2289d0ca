#include "core/ops/order/shuffle_buffer.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include <absl/numeric/int128.h>

#include "core/base/arithmetic.h"
#include "core/ops/order/shuffle_loops.h"

namespace feedline {
namespace {

// Bookmarks, and searches for the oldest row, are at least this many rows apart.
constexpr int64_t kLeastSpacing = 64;

int64_t Pick(uint32_t word, int64_t size) {
  return size > UINT32_MAX ? word : word % static_cast<uint32_t>(size);
}

// Gives word % size by two multiplications, as Lemire, Kaser and Kurz showed.
class Remainders {
 public:
  explicit Remainders(uint32_t size) : size_(size), inverse_(UINT64_MAX / size + 1) {}
  int64_t operator()(uint32_t word) const {
    return static_cast<int64_t>(absl::Uint128High64(absl::uint128(inverse_ * word) * size_));
  }

 private:
  uint64_t size_;
  uint64_t inverse_;
};

}  // namespace

Step ShuffleBuffer::Read(int64_t max_rows, MemoryBudget& memory) {
  const int64_t used = input_.rows_read() - served_;
  Step step = input_.Advance(max_rows, &incoming_);
  if (step.ended()) input_.Close();
  if (step.rows == 0) return step;
  input_.Mark(std::max(kLeastSpacing, size() / 4));
  Status held = compactor_.Admit(incoming_.refs(0, step.rows), memory);
  if (used + step.rows > rows_.size()) Grow(used + step.rows, SaturatingAdd(used, max_rows));
  for (int64_t done = 0; done < step.rows;) {
    const int64_t place = Place(used + done);
    const int64_t count = std::min(step.rows - done, rows_.size() - place);
    std::ranges::swap_ranges(incoming_.refs(done, done + count), rows_.refs(place, place + count));
    std::iota(&numbers_[place], &numbers_[place] + count,
              static_cast<uint32_t>(served_ + used + done));
    done += count;
  }
  incoming_.Resize(0);
  if (held.ok()) held = compactor_.CompactIfDue(rows_.refs(0, rows_.size()), memory);
  return held.ok() ? step : Step::Failed(held);
}

void ShuffleBuffer::Grow(int64_t needed, int64_t most) {
  if (front_ > 0) {
    const std::span<Ref> refs = rows_.refs(0, rows_.size());
    std::rotate(refs.begin(), refs.begin() + front_ * rows_.width(), refs.end());
    std::rotate(numbers_.begin(), numbers_.begin() + front_, numbers_.end());
    front_ = 0;
  }
  // Turning moves every row, so leave room for the larger reads that may follow.
  needed += std::min(needed / 16, Iterator::kMaxBlockRows);
  // Doubling alone could take nearly twice the room that a large buffer will ever need.
  if (needed > std::max<int64_t>(Iterator::kMaxBlockRows, numbers_.capacity())) {
    const int64_t room = std::clamp(SaturatingAdd(most, most / 3), needed, 2 * needed);
    rows_.Reserve(room);
    numbers_.reserve(room);
  }
  rows_.Resize(needed);
  numbers_.resize(needed);
}

void ShuffleBuffer::Serve(Philox& random, int64_t count, bool refills, Rows* out) {
  if (served_ == 0) first_size_ = size();
  const int64_t width = rows_.width();
  const int64_t slots = rows_.size();
  int64_t held = size();
  Ref* const refs = rows_.row(0).data();
  uint32_t* const numbers = numbers_.data();
  const bool is_steady = refills && count > 1 && held <= UINT32_MAX;
  const Remainders remainder(is_steady ? held : 1);
  if (refills) Admit(count - 1);
  // A large buffer does not fit the processor's caches, so several picks are fetched at once.
  std::array<int64_t, 128> picks;
  while (count > 0) {
    const int64_t front = front_;
    const int64_t rows = std::min({std::ssize(picks), count, slots - front});
    std::array<Philox::Block, picks.size() / 4 + 1> blocks;
    const uint64_t first = served_;
    FillBlocks(random, first / 4, std::span(blocks).first((first % 4 + rows + 3) / 4));
    std::array<uint32_t, picks.size()> words;
    std::memcpy(words.data(), reinterpret_cast<char*>(blocks.data()) + first % 4 * sizeof(uint32_t),
                rows * sizeof(uint32_t));
    const auto note = [&](int64_t i, int64_t distance) {
      const int64_t place = front + i + distance;
      const auto pick = picks[i] = static_cast<int64_t>(std::min<uint64_t>(place, place - slots));
      __builtin_prefetch(refs + pick * width);
      __builtin_prefetch(numbers + pick);
    };
    if (is_steady) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < rows; ++i) note(i, remainder(words[i]));
    } else {
      for (int64_t i = 0; i < rows; ++i, held -= refills ? 0 : 1) note(i, Pick(words[i], held));
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < rows; ++i) numbers[picks[i]] = numbers[front + i];
    // This leaves each picked row in the slot that it is served for.
    for (int64_t column = 0; column < width; ++column) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < rows; ++i)
        swap(refs[picks[i] * width + column], refs[(front + i) * width + column]);
    }
    if (const std::span<Ref> picked = rows_.refs(front, front + rows); out != nullptr) {
      out->MoveIn(picked);
    } else {
      std::ranges::fill(picked, Ref());
    }
    front_ = Place(rows);
    served_ += rows;
    count -= rows;
  }
}

int64_t ShuffleBuffer::OldestRow() {
  if (size() == 0) return admitted_;
  if (served_ - served_at_oldest_ >= std::max(kLeastSpacing, size() / 2)) {
    const std::span<const uint32_t> ring = numbers_;
    const int64_t before_end = std::min(size(), std::ssize(ring) - front_);
    const auto base = static_cast<uint32_t>(oldest_);
    // A distance that has wrapped around is too short, which still gives a lower bound.
    oldest_ += std::min(LeastDistance(ring.subspan(front_, before_end), base),
                        LeastDistance(ring.first(size() - before_end), base));
    served_at_oldest_ = served_;
  }
  return oldest_;
}

void ShuffleBuffer::SaveOrRestore(Position& position, int64_t capacity) {
  input_.SaveOrRestore(position, OldestRow(), admitted_);
  position.Count(served_, admitted_).Count(first_size_, std::min(admitted_, capacity));
  position.Require(size() <= capacity && (served_ == 0 || first_size_ > 0));
}

// Runs the servings backwards, following each held row to the slot where it entered. That takes
// about size * ln(size) steps, however many rows have been served.
std::vector<std::pair<int64_t, int64_t>> ShuffleBuffer::TraceRows(Philox& random,
                                                                  int64_t capacity) const {
  constexpr int64_t kNone = -1;
  std::vector<std::pair<int64_t, int64_t>> found;
  if (size() == 0) return found;
  // The slots in play at any time are consecutive, so they fit a ring. Each entry is the slot that
  // its row ends up in.
  const int64_t span = std::min(capacity, admitted_);
  std::vector<int64_t> ring(span, kNone);
  for (int64_t slot = served_; slot < admitted_; ++slot) ring[slot % span] = slot;
  for (int64_t serving = served_ - 1; serving >= 0 && std::ssize(found) < size(); --serving) {
    int64_t& first = ring[serving % span];
    if (first != kNone) found.emplace_back(serving + span, std::exchange(first, kNone));
    const int64_t size_then = serving == 0 ? first_size_ : std::min(capacity, admitted_ - serving);
    std::swap(first, ring[(serving + Pick(random.Word(serving), size_then)) % span]);
  }
  for (int64_t slot = 0; slot < span; ++slot) {
    if (ring[slot] != kNone) found.emplace_back(slot, ring[slot]);
  }
  std::sort(found.begin(), found.end());
  return found;
}

Step ShuffleBuffer::Refill(Philox& random, int64_t capacity, Reservation& reservation,
                           MemoryBudget& memory) {
  if (rows_.size() < size()) {
    // Covers the trace's tables too.
    const int64_t row_bytes = (rows_.width() + 2) * static_cast<int64_t>(sizeof(Ref));
    const Status charged =
        reservation.GrowTo(SaturatingMultiply(std::min(capacity, admitted_), row_bytes));
    if (!charged.ok()) return Step::Failed(charged);
    numbers_.resize(size());
    for (const auto& [row, slot] : TraceRows(random, capacity)) {
      numbers_[slot - served_] = static_cast<uint32_t>(missing_.emplace_back(row));
      missing_slots_.push_back(slot);
    }
    oldest_ = missing_.front();
    rows_.Resize(size());
  }

  Rows block(rows_.width());
  Step step = input_.Recall(missing_, &block);
  if (const Status status = compactor_.Admit(block.refs(0, block.size()), memory); !status.ok())
    return Step::Failed(status);
  for (int64_t i = 0; i < block.size(); ++i)
    std::ranges::move(block.row(i), rows_.row(missing_slots_[refilled_++] - served_).begin());
  if (const Status status = compactor_.CompactIfDue(rows_.refs(0, rows_.size()), memory);
      !status.ok())
    return Step::Failed(status);
  if (step.ended()) {
    missing_ = std::vector<int64_t>();
    missing_slots_ = std::vector<int64_t>();
  }
  return step;
}

}  // namespace feedline
