#include "core/runtime/order/rows.h"

#include <array>

#include <absl/container/flat_hash_map.h>

namespace feedline {
namespace {

// For fewer Refs, tallying costs more than it saves.
constexpr size_t kLeastRefsToTally = 16;

// Calls `update(data, count)` so that its counts add up to how often `find` gives each data. Nearby
// rows come from few blocks, so that takes few calls.
void Tally(std::span<Ref> refs, const auto& find, const auto& update) {
  struct Count {
    const RowData* data = nullptr;
    int64_t refs = 0;
  };
  std::array<Count, 64> counts;
  for (Ref& ref : refs) {
    const RowData* const data = find(ref);
    Count& count = counts[HashAddress(data, 6)];
    if (count.data != data) {
      if (count.data != nullptr) update(count.data, count.refs);
      count = {data, 0};
    }
    ++count.refs;
  }
  for (const Count& count : counts) {
    if (count.data != nullptr) update(count.data, count.refs);
  }
}

}  // namespace

void Rows::Repoint(std::span<Ref* const> refs, const RowDataPtr& data) {
  const RowData* const old = refs[0]->data.get();
  RowDataPtr::Add(data.get(), std::ssize(refs));
  for (int64_t row = 0; Ref* const ref : refs) {
    ref->data.data_ = data.get();
    ref->index = row++;
  }
  RowDataPtr::Remove(old, std::ssize(refs));
}

void Rows::CopyIn(RowsView rows) {
  const size_t added = rows.size() * width_;
  if (added < kLeastRefsToTally) {
    for (int64_t i = 0; i < rows.size(); ++i)
      refs_.insert(refs_.end(), &rows[i], &rows[i] + width_);
    return;
  }
  refs_.resize(refs_.size() + added);
  const std::span<Ref> copies = std::span(refs_).last(added);
  for (int64_t i = 0, at = 0; i < rows.size(); ++i) {
    for (const Ref& ref : std::span(&rows[i], width_)) {
      copies[at].data.data_ = ref.data.get();
      copies[at++].index = ref.index;
    }
  }
  Tally(
      copies, [](Ref& ref) { return ref.data.get(); }, RowDataPtr::Add);
}

void Rows::AddRange(const RowDataPtr& data, int64_t first, int64_t count, int64_t step) {
  if (count == 1) return Add({data, first});
  refs_.resize(refs_.size() + count);
  RowDataPtr::Add(data.get(), count);
  const RowData* const own = data.get();
  Ref* const added = refs_.data() + refs_.size() - count;
  auto index = static_cast<uint64_t>(first);
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i, index += step) {
    added[i].data.data_ = own;
    added[i].index = static_cast<int64_t>(index);
  }
}

void Rows::DropFront(int64_t rows) {
  const size_t dropped = rows * width_;
  const size_t kept = refs_.size() - dropped;
  // Swapping leaves the counts alone.
  for (Ref& ref : std::span(refs_).first(kept)) swap(ref, (&ref)[dropped]);
  refs_.resize(kept);
}

void Rows::Clear() {
  if (refs_.size() >= kLeastRefsToTally)
    Tally(
        refs_, [](Ref& ref) { return std::exchange(ref.data.data_, nullptr); }, RowDataPtr::Remove);
  refs_.clear();
}

BorrowedRows::BorrowedRows(std::span<const RowsView> blocks, int64_t width) {
  if (blocks.size() == 1) {
    view_ = blocks[0];
    return;
  }
  int64_t size = 0;
  for (const RowsView& block : blocks) size += block.size();
  refs_.resize(size * width);
  view_ = {refs_.data(), width, size};
  Ref* copy = refs_.data();
  for (const RowsView block : blocks) {
    for (int64_t i = 0; i < block.size(); ++i) {
      for (const Ref& ref : std::span(&block[i], width)) {
        copy->data.data_ = ref.data.get();
        copy++->index = ref.index;
      }
    }
  }
}

BorrowedRows::~BorrowedRows() {
  for (Ref& ref : refs_) ref.data.data_ = nullptr;
}

Status Detach(std::span<Ref> refs, MemoryBudget& memory) {
  absl::flat_hash_map<const RowData*, std::vector<Ref*>> in_columns;
  for (Ref& ref : refs) {
    if (IsInColumns(ref)) {
      in_columns[ref.data.get()].push_back(&ref);
    } else if (SharesBytes(ref) && ref.data->is_loaded()) {
      FL_ASSIGN_OR_RETURN(ref, ref.data->CopyOut(ref.index, memory));
    }
  }
  for (const auto& [data, group] : in_columns) {
    if (std::ssize(group) >= data->column_rows()) continue;
    const RowDataPtr alive = group[0]->data;
    FL_RETURN_IF_ERROR(alive->CopyColumns(group, memory));
  }
  return OkStatus();
}

}  // namespace feedline
