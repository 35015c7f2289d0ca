#include "core/runtime/order/row_compactor.h"

#include <algorithm>
#include <array>

#include <absl/container/flat_hash_map.h>

namespace feedline {
namespace {

// A compaction leaves the blocks this much larger than the values of the rows that are still in
// use. Less would copy each row more often.
constexpr double kRoomPerRow = 1.3;
// There is one each time that the new blocks are this part of the buffer.
constexpr double kCompactionsPerBuffer = 6;

// The count includes the rows that have left the buffer and still pin the block.
int64_t RowsInUse(const std::weak_ptr<const RowData>& block) {
  const std::shared_ptr<const RowData> data = block.lock();
  return data != nullptr ? data->pointers() : 0;
}

double ShareInUse(const std::weak_ptr<const RowData>& block, int64_t rows) {
  return static_cast<double>(RowsInUse(block)) / static_cast<double>(rows);
}

using RefsByBlock = absl::flat_hash_map<const RowData*, std::vector<Ref*>>;

// Adds each of `all` to its block's list, if there is one. Few have, so a pass with no branches
// first rules out most of the others.
void FindRefs(std::span<Ref> all, RefsByBlock& chosen) {
  constexpr int kBits = 10;
  std::array<bool, 1 << kBits> may_be_chosen = {};
  for (const auto& [address, group] : chosen) may_be_chosen[HashAddress(address, kBits)] = true;
  std::array<Ref*, 256> candidates;
  for (size_t begin = 0; begin < all.size(); begin += candidates.size()) {
    size_t count = 0;
    for (Ref& ref : all.subspan(begin, std::min(candidates.size(), all.size() - begin))) {
      candidates[count] = &ref;
      count += may_be_chosen[HashAddress(ref.data.get(), kBits)] ? 1 : 0;
    }
    for (Ref* const ref : std::span(candidates).first(count)) {
      if (const auto group = chosen.find(ref->data.get()); group != chosen.end())
        group->second.push_back(ref);
    }
  }
}

}  // namespace

Status RowCompactor::Admit(std::span<Ref> added, MemoryBudget& memory) {
  // The data of the latest Ref into columns, and what takes its place.
  RowDataPtr previous;
  RowDataPtr better;
  for (auto next = added.begin(); next != added.end();) {
    Ref& ref = *next++;
    if ((ref.data == previous && better == nullptr) || !SharesBytes(ref)) {
      // The rest of its block needs nothing either.
      next = std::find_if(next, added.end(), [data = ref.data.get()](const Ref& later) {
        return later.data.get() != data;
      });
      continue;
    }
    if (!IsInColumns(ref)) {
      if (!ref.data->is_loaded()) continue;
      FL_ASSIGN_OR_RETURN(ref, ref.data->CopyOut(ref.index, memory));
      continue;
    }
    if (ref.data != previous) {
      previous = ref.data;
      FL_ASSIGN_OR_RETURN(better, previous->ForShuffling(memory));
      const RowDataPtr& data = better != nullptr ? better : previous;
      Block& block = blocks_[data.get()];
      if (block.data.expired()) {
        block = {.data = data->weak_from_this(),
                 .rows = data->column_rows(),
                 .expansion = data->Expansion()};
        new_rows_ += static_cast<double>(block.rows) / block.expansion;
        ++arrivals_;
      }
      block.last_arrival = arrivals_;
    }
    if (better != nullptr) ref.data = better;
  }
  return OkStatus();
}

// More of its rows may be about to come, which would pin it again.
bool RowCompactor::IsBeingRead(const Block& block) const {
  return block.last_arrival + 1 >= arrivals_;
}

double RowCompactor::FindThreshold() {
  std::erase_if(blocks_, [](const auto& entry) { return entry.second.data.expired(); });
  std::vector<std::pair<double, double>> shares_and_rows;
  double excess = 0;
  for (const auto& [address, block] : blocks_) {
    if (IsBeingRead(block)) continue;
    const auto [share, rows] = shares_and_rows.emplace_back(
        ShareInUse(block.data, block.rows), static_cast<double>(block.rows) / block.expansion);
    excess += rows * (1 - kRoomPerRow * block.expansion * std::min(share, 1.0));
  }
  std::ranges::sort(shares_and_rows);
  double threshold = -1;
  for (const auto& [share, rows] : shares_and_rows) {
    if (excess <= 0) break;
    excess -= rows * (1 - share);
    threshold = share;
  }
  return threshold;
}

Status RowCompactor::CompactIfDue(std::span<Ref> all, MemoryBudget& memory) {
  if (new_rows_ <= static_cast<double>(all.size()) / kCompactionsPerBuffer) return OkStatus();
  new_rows_ = 0;
  const double threshold = FindThreshold();
  RefsByBlock chosen;
  for (const auto& [address, block] : blocks_) {
    if (!IsBeingRead(block) && ShareInUse(block.data, block.rows) <= threshold)
      chosen[address].reserve(RowsInUse(block.data));
  }
  if (!chosen.empty()) FindRefs(all, chosen);
  for (const auto& [address, group] : chosen) {
    if (group.empty()) continue;
    const RowDataPtr old = group[0]->data;
    FL_RETURN_IF_ERROR(old->CopyColumns(group, memory));
    for (const RowData* previous = old.get(); const Ref* ref : group) {
      if (std::exchange(previous, ref->data.get()) != ref->data.get() && IsInColumns(*ref))
        blocks_[previous] = {previous->weak_from_this(), previous->column_rows(),
                             /*last_arrival=*/-2, previous->Expansion()};
    }
  }
  return OkStatus();
}

}  // namespace feedline
