#include "core/ops/order/shuffle_buffer.h"

#include <algorithm>
#include <array>
#include <numeric>

#include <absl/numeric/int128.h>

#include "core/base/arithmetic.h"
#include "core/ops/order/shuffle_loops.h"

namespace feedline {
namespace {

// Bookmarks, and searches for the oldest row, are at least this many rows apart.
constexpr int64_t kLeastSpacing = 64;
constexpr int64_t kManySpentSlots = 16 << 10;

int64_t Pick(uint32_t word, int64_t serving, int64_t size) {
  return serving + (size > UINT32_MAX ? word : word % static_cast<uint32_t>(size));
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

template <typename T>
void PrefetchAfter(std::span<T> items, int64_t count) {
  const auto* const end = reinterpret_cast<const char*>(items.data() + items.size());
  for (size_t at = 0; at < std::min<size_t>(count * sizeof(T), 8192); at += 64)
    __builtin_prefetch(end + at, /*rw=*/1);
}

}  // namespace

Step ShuffleBuffer::Read(int64_t max_rows, MemoryBudget& memory) {
  // Drop the served slots only now and then, so that each row moves a bounded number of times.
  // Where they take little memory, they may be as many as the others.
  const int64_t most_spent =
      std::max(rows_.size() / 4, std::min(rows_.size() / 2, kManySpentSlots));
  if (const int64_t spent = served_ - first_slot_; spent > most_spent) {
    rows_.DropFront(spent);
    numbers_.erase(numbers_.begin(), numbers_.begin() + spent);
    first_slot_ = served_;
  }
  // Doubling alone could take nearly twice the room that a large buffer will ever need.
  if (rows_.size() > Iterator::kMaxBlockRows &&
      numbers_.size() + Iterator::kMaxBlockRows > numbers_.capacity()) {
    const int64_t most = SaturatingAdd(rows_.size() - (served_ - first_slot_), max_rows);
    const int64_t room = std::clamp(SaturatingAdd(most, most / 3), rows_.size(), 2 * rows_.size()) +
                         2 * Iterator::kMaxBlockRows;
    rows_.Reserve(room);
    numbers_.reserve(room);
  }
  Step step = input_.Advance(max_rows, &rows_);
  if (step.ended()) input_.Close();
  if (step.rows == 0) return step;
  input_.Mark(std::max(kLeastSpacing, size() / 4));
  numbers_.resize(rows_.size());
  std::iota(numbers_.end() - step.rows, numbers_.end(),
            static_cast<uint32_t>(input_.rows_read() - step.rows));
  // The next rows go to slots that were last used too long ago to be in the processor's cache.
  PrefetchAfter(std::span(numbers_), step.rows);
  PrefetchAfter(rows_.refs(0, rows_.size()), step.rows * rows_.width());
  Status held = compactor_.Admit(rows_.refs(rows_.size() - step.rows, rows_.size()), memory);
  if (held.ok())
    held = compactor_.CompactIfDue(rows_.refs(served_ - first_slot_, rows_.size()), memory);
  return held.ok() ? step : Step::Failed(held);
}

void ShuffleBuffer::Serve(Philox& random, int64_t count, bool refills, Rows* out) {
  if (served_ == 0) first_size_ = size();
  const int64_t width = rows_.width();
  int64_t held = size();
  Ref* const refs = Slot(served_).data();
  uint32_t* const numbers = &numbers_[served_ - first_slot_];
  const bool is_steady = refills && count > 1 && held <= UINT32_MAX;
  const Remainders remainder(is_steady ? held : 1);
  // A large buffer does not fit the processor's caches, so several picks are fetched at once.
  std::array<int64_t, 128> picks;
  for (int64_t begin = 0; begin < count; begin += std::ssize(picks)) {
    const int64_t end = std::min(begin + std::ssize(picks), count);
    std::array<Philox::Block, picks.size() / 4 + 1> blocks;
    const uint64_t first = served_ + begin;
    FillBlocks(random, first / 4, std::span(blocks).first((first % 4 + end - begin + 3) / 4));
    for (int64_t row = begin; row < end; ++row, held -= refills ? 0 : 1) {
      const uint64_t place = first % 4 + row - begin;
      const uint32_t word = blocks[place / 4][place % 4];
      const int64_t pick = picks[row - begin] =
          is_steady ? row + remainder(word) : Pick(word, row, held);
      __builtin_prefetch(numbers + pick);
      __builtin_prefetch(refs + pick * width);
    }
    for (int64_t row = begin; row < end; ++row) numbers[picks[row - begin]] = numbers[row];
    // This leaves each picked row in the slot that it is served for.
    for (int64_t i = 0; i < width; ++i) {
      for (int64_t row = begin; row < end; ++row)
        swap(refs[picks[row - begin] * width + i], refs[row * width + i]);
    }
  }
  if (out != nullptr) {
    out->MoveIn({refs, refs + count * width});
  } else {
    std::fill_n(refs, count * width, Ref());
  }
  served_ += count;
  if (refills) Admit(count - 1);
}

int64_t ShuffleBuffer::OldestRow() {
  if (size() == 0) return admitted_;
  if (served_ - served_at_oldest_ >= std::max(kLeastSpacing, size() / 2)) {
    // A distance that has wrapped around is too short, which still gives a lower bound.
    oldest_ += LeastDistance(std::span(numbers_).subspan(served_ - first_slot_, size()),
                             static_cast<uint32_t>(oldest_));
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
    std::swap(first, ring[Pick(random.Word(serving), serving, size_then) % span]);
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
  first_slot_ = served_;

  Rows block(rows_.width());
  Step step = input_.Recall(missing_, &block);
  if (const Status status = compactor_.Admit(block.refs(0, block.size()), memory); !status.ok())
    return Step::Failed(status);
  for (int64_t i = 0; i < block.size(); ++i)
    std::move(block.row(i).begin(), block.row(i).end(), Slot(missing_slots_[refilled_++]).begin());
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
