#include "core/ops/shuffle_buffer.h"

#include <algorithm>

#include "core/base/arithmetic.h"

namespace feedline {
namespace {

int64_t Pick(Philox& random, int64_t serving, int64_t size) {
  const uint32_t word = random.Word(serving);
  return serving + (size > UINT32_MAX ? word : word % static_cast<uint32_t>(size));
}

}  // namespace

Step ShuffleBuffer::Read(Iterator& input, int64_t max_rows, MemoryBudget& memory) {
  // Now and then, so that each row moves a bounded number of times.
  if (const int64_t spent = served_ - first_slot_; spent > rows_.size() / 4) {
    rows_.DropFront(spent);
    first_slot_ = served_;
  }
  Step step = input.Next(max_rows, rows_);
  read_ += step.rows;
  const Status detached = Detach(rows_.refs(rows_.size() - step.rows, rows_.size()), memory);
  return detached.ok() ? step : Step::Failed(detached);
}

bool ShuffleBuffer::Admit() {
  if (admitted_ == read_) return false;
  ++admitted_;
  return true;
}

void ShuffleBuffer::Serve(Philox& random, Rows* out) {
  if (served_ == 0) first_size_ = size();
  const std::span<Ref> picked = Slot(Pick(random, served_, size()));
  const std::span<Ref> first = Slot(served_++);
  for (size_t i = 0; i < picked.size(); ++i) {
    Ref row = std::move(picked[i]);
    if (picked.data() != first.data()) picked[i] = std::move(first[i]);
    if (out != nullptr) out->Add(std::move(row));
  }
}

void ShuffleBuffer::Visit(Position& position, int64_t capacity) {
  position.Count(admitted_)
      .Count(served_, admitted_)
      .Count(first_size_, std::min(admitted_, capacity))
      .Flag(complete);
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
    std::swap(first, ring[Pick(random, serving, size_then) % span]);
  }
  for (int64_t slot = 0; slot < span; ++slot) {
    if (ring[slot] != kNone) found.emplace_back(slot, ring[slot]);
  }
  std::sort(found.begin(), found.end());
  return found;
}

Step ShuffleBuffer::Refill(Iterator& input, Philox& random, int64_t capacity,
                           Reservation& reservation, MemoryBudget& memory) {
  if (rows_.size() < size()) {
    // Covers the trace's tables too.
    const int64_t row_bytes = (rows_.width() + 1) * static_cast<int64_t>(sizeof(Ref));
    const Status charged =
        reservation.GrowTo(SaturatingMultiply(std::min(capacity, admitted_), row_bytes));
    if (!charged.ok()) return Step::Failed(charged);
    missing_ = TraceRows(random, capacity);
    rows_.Resize(size());
  }
  first_slot_ = served_;
  const bool has_all = refilled_ == missing_.size();
  if (has_all && (complete || read_ == admitted_)) {
    missing_ = {};
    read_ = admitted_;
    return Step::End();
  }

  const int64_t next_wanted = has_all ? admitted_ : missing_[refilled_].first;
  int64_t count = 1;
  while (count < Iterator::kMaxBlockRows && refilled_ + count < missing_.size() &&
         missing_[refilled_ + count].first == next_wanted + count) {
    ++count;
  }
  Rows block(rows_.width());
  Step step = read_ < next_wanted ? input.Skip(next_wanted - read_) : input.Next(count, block);
  if (step.ended()) {
    return Step::Failed(Error(StatusCode::kFailedPrecondition,
                              "the cursor had read {} rows of the input, which now has {}",
                              admitted_, read_));
  }
  read_ += step.rows;
  if (const Status status = Detach(block.refs(0, block.size()), memory); !status.ok())
    return Step::Failed(status);
  for (int64_t i = 0; i < block.size(); ++i) {
    std::move(block.row(i).begin(), block.row(i).end(), Slot(missing_[refilled_++].second).begin());
  }
  return step;
}

}  // namespace feedline
