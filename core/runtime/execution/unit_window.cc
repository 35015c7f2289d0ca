#include "core/runtime/execution/unit_window.h"

#include <algorithm>

namespace feedline {

int64_t UnitWindow::BytesOf(const Unit& unit) {
  const auto size = [](const BeginningPtr& cursor) {
    return cursor != nullptr ? std::ssize(cursor->bytes) : 0;
  };
  return static_cast<int64_t>(sizeof(Entry) + sizeof(SharedValues)) + unit.rows.bytes_held() +
         size(unit.cursor_within) + size(unit.cursor_after);
}

void UnitWindow::Add(OrderedUnit ordered, Reservation reservation) {
  if (entries_.empty()) floor_ = memory_.used();
  entries_.push_back({std::move(ordered), std::move(reservation), memory_.total_charged()});
  end_ = entries_.back().end();
}

std::optional<OrderedUnit> UnitWindow::Find(int64_t index, int64_t max_batches) const {
  if (index < begin_) return std::nullopt;
  const Entry& entry =
      *std::ranges::partition_point(entries_, [&](const Entry& one) { return one.end() <= index; });
  const Unit& whole = entry.ordered.unit;
  const int64_t first = std::max<int64_t>(index - whole.first_index, 0);
  const int64_t count = std::min(whole.rows.size() - first, max_batches);
  const bool is_last = first + count == whole.rows.size();
  Unit part = {Rows(whole.rows.width()),
               whole.first_index + first,
               whole.epoch,
               whole.epoch_start,
               count > 1 ? whole.cursor_within : nullptr,
               is_last ? whole.cursor_after : whole.cursor_within};
  part.rows.Reserve(count);
  part.rows.CopyIn(whole.rows.view().Range(first, first + count));
  return OrderedUnit{std::move(part), entry.ordered.order_nanos, entry.ordered.values};
}

int64_t UnitWindow::Bytes() {
  if (entries_.empty()) return 0;
  const int64_t used = memory_.used();
  floor_ = std::clamp(used - (memory_.total_charged() - entries_.front().charged),
                      std::min(floor_, used), used);
  return used - floor_;
}

bool UnitWindow::IsWithin(const WindowLimit& limit) {
  return Bytes() <
         (entries_.size() <= limit.units ? std::max(limit.bytes, limit.most_bytes) : limit.bytes);
}

bool UnitWindow::Trim(int64_t needed, const WindowLimit& limit, const WindowLimit& from_start) {
  if (begin_ == start_ && IsWithin(limit) && IsWithin(from_start)) return true;
  while (!entries_.empty() &&
         (entries_.front().end() <= needed || (entries_.size() > 1 && !IsWithin(limit))))
    DropOldest();
  return false;
}

void UnitWindow::KeepOnlyNewest() {
  while (entries_.size() > 1) DropOldest();
  for (Entry& entry : entries_) entry.ordered.values = nullptr;
}

void UnitWindow::RestartAt(int64_t index) {
  entries_.clear();
  begin_ = end_ = index;
}

void UnitWindow::DropOldest() {
  begin_ = entries_.front().end();
  entries_.pop_front();
}

}  // namespace feedline
