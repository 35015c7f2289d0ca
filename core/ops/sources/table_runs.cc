#include "core/ops/sources/table_runs.h"

#include <algorithm>
#include <deque>
#include <numeric>

#include <absl/container/flat_hash_map.h>

#include "core/formats/tables/packed_rows.h"
#include "core/tensor/copy.h"

namespace feedline {
namespace {

// Consecutive rows are quicker to copy as ranges, if the ranges have this many on average.
constexpr int64_t kLeastRangeRows = 8;

// Rows that have been copied out of their slice. The flat leaves lie in one buffer.
class CopiedRows final : public TableRun {
 public:
  using TableRun::TableRun;

  std::span<const FlatValues> flat() const override { return flat_leaves; }
  const char* packed_rows() const override { return other_leaves.empty() ? bytes.get() : nullptr; }
  StatusOr<Columns> Gather(size_t leaf, std::span<const int64_t> rows,
                           Allocator& memory) const override {
    if (flat_leaves[leaf].is_set()) return TableRun::Gather(leaf, rows, memory);
    const StatusOr<Columns>& parts = other_leaves.at(leaf);
    FL_RETURN_IF_ERROR(parts.status());
    std::vector<PickedRow> picks;
    for (const int64_t row : rows) picks.push_back({&*parts, row});
    return GatherRows(picks, memory);
  }
  std::optional<StatusOr<TableRange>> Range(size_t /*leaf*/, int64_t /*row*/) const override {
    return std::nullopt;
  }

  Buffer bytes;
  std::shared_ptr<const void> charge;
  std::vector<FlatValues> flat_leaves;
  // Only a run of one row has errors here.
  std::map<size_t, StatusOr<Columns>> other_leaves;
};

const TableRun& TableRunOf(const Ref& ref) { return FileRun::Of<TableRun>(ref); }

// Names the first row that is at fault.
StatusOr<Columns> GatherOneByOne(size_t leaf, RowsView rows, Allocator& memory) {
  std::deque<Columns> values;
  std::vector<PickedRow> picks;
  for (int64_t i = 0; i < rows.size(); ++i) {
    FL_ASSIGN_OR_RETURN(values.emplace_back(),
                        TableRunOf(rows[i]).GatherOne(leaf, rows[i].index, memory));
    picks.push_back({&values.back(), 0});
  }
  return GatherRows(picks, memory);
}

// The rows of one evaluation, sorted out once for all leaves.
class TableGatherer {
 public:
  TableGatherer(const TableSchema& schema, RowsView rows) : schema_(schema), rows_(rows) {
    int64_t ranges = 0;
    for (int64_t begin = 0; begin < rows.size() && !are_scattered_; begin = EndOfRange(begin))
      are_scattered_ = ++ranges * kLeastRangeRows > rows.size();
  }

  // If all rows are packed, gathers all their leaves of a fixed shape in one pass.
  Status GatherPacked(const std::vector<bool>& wanted_leaves, Allocator& memory) {
    if (TableRunOf(rows_[0]).packed_rows() == nullptr) return OkStatus();
    NumberTheRuns();
    std::vector<const char*> starts;
    for (const TableRun* run : runs_) {
      if (starts.emplace_back(run->packed_rows()) == nullptr ||
          !std::ranges::equal(run->flat(), flats_[0], {}, &FlatValues::is_narrow,
                              &FlatValues::is_narrow)) {
        return OkStatus();
      }
    }
    const RowPacking packing(schema_.leaves(), flats_[0]);
    std::vector<const char*> rows(rows_.size());
    for (int64_t i = 0; i < rows_.size(); ++i)
      rows[i] = starts[picks_.blocks[i]] + picks_.rows[i] * packing.row_bytes();
    packed_.resize(wanted_leaves.size());
    return packing.Unpack(schema_.leaves(), wanted_leaves, rows, memory, packed_);
  }

  StatusOr<Columns> Gather(size_t leaf, Allocator& memory) {
    if (!packed_.empty() && packed_[leaf].rows() > 0) return Columns{std::move(packed_[leaf])};
    std::optional<StatusOr<Columns>> parts;
    if (are_scattered_) parts = GatherIfFlat(leaf, memory);
    if (!parts) parts = GatherIfInArrow(leaf, memory);
    if (!parts && !are_scattered_) parts = GatherIfFlat(leaf, memory);
    if (!parts) parts = GatherRunByRun(leaf, memory);
    return parts->ok() ? *std::move(parts) : GatherOneByOne(leaf, rows_, memory);
  }

 private:
  // Where the stretch of consecutive rows from `begin` ends.
  int64_t EndOfRange(int64_t begin) const {
    int64_t end = begin + 1;
    while (end < rows_.size() && rows_[end].data == rows_[begin].data &&
           rows_[end].index == rows_[end - 1].index + 1) {
      ++end;
    }
    return end;
  }

  void NumberTheRuns() {
    if (!runs_.empty()) return;
    absl::flat_hash_map<const RowData*, uint32_t> numbers;
    picks_.blocks.resize(rows_.size());
    picks_.rows.resize(rows_.size());
    for (int64_t i = 0; i < rows_.size(); ++i) {
      const auto [number, is_new] = numbers.try_emplace(rows_[i].data.get(), runs_.size());
      if (is_new) runs_.push_back(&TableRunOf(rows_[i]));
      picks_.blocks[i] = number->second;
      picks_.rows[i] = static_cast<uint32_t>(rows_[i].index);
    }
    for (const TableRun* run : runs_) flats_.push_back(run->flat());
  }

  std::optional<StatusOr<Columns>> GatherIfFlat(size_t leaf, Allocator& memory) {
    NumberTheRuns();
    blocks_.clear();
    for (const std::span<const FlatValues> flat : flats_) {
      if (flat.empty() || !flat[leaf].is_set()) return std::nullopt;
      blocks_.push_back(flat[leaf]);
    }
    FL_ASSIGN_OR_RETURN(Column column, GatherFlat(schema_.leaves()[leaf], blocks_, picks_, memory));
    return Columns{std::move(column)};
  }

  std::optional<StatusOr<Columns>> GatherIfInArrow(size_t leaf, Allocator& memory) {
    while (range_starts_.back() < rows_.size())
      range_starts_.push_back(EndOfRange(range_starts_.back()));
    std::vector<TableRange> ranges;
    for (size_t i = 0; i + 1 < range_starts_.size(); ++i) {
      const Ref& first = rows_[range_starts_[i]];
      const std::optional<StatusOr<TableRange>> range = TableRunOf(first).Range(leaf, first.index);
      if (!range) return std::nullopt;
      FL_ASSIGN_OR_RETURN(ranges.emplace_back(), *range);
      ranges.back().count = range_starts_[i + 1] - range_starts_[i];
    }
    return CopyValues(schema_.leaves()[leaf], ranges, memory);
  }

  StatusOr<Columns> GatherRunByRun(size_t leaf, Allocator& memory) {
    NumberTheRuns();
    std::vector<std::vector<int64_t>> rows_of(runs_.size());
    std::vector<Columns> values(runs_.size());
    std::vector<PickedRow> picks;
    for (int64_t i = 0; i < rows_.size(); ++i) {
      std::vector<int64_t>& own = rows_of[picks_.blocks[i]];
      picks.push_back({&values[picks_.blocks[i]], std::ssize(own)});
      own.push_back(rows_[i].index);
    }
    for (size_t run = 0; run < runs_.size(); ++run) {
      FL_ASSIGN_OR_RETURN(values[run], runs_[run]->Gather(leaf, rows_of[run], memory.Private()));
    }
    return GatherRows(picks, memory);
  }

  const TableSchema& schema_;
  const RowsView rows_;
  // Where each stretch of consecutive rows begins, and the last ends. Filled when first needed.
  std::vector<int64_t> range_starts_ = {0};
  bool are_scattered_ = false;
  std::vector<const TableRun*> runs_;
  std::vector<std::span<const FlatValues>> flats_;
  FlatPicks picks_;
  std::vector<FlatValues> blocks_;
  // By leaf, what GatherPacked has gathered.
  Columns packed_;
};

}  // namespace

StatusOr<Columns> TableRun::Gather(size_t leaf, std::span<const int64_t> rows,
                                   Allocator& memory) const {
  const TableLeaf& own = schema().leaves()[leaf];
  if (!flat().empty() && flat()[leaf].is_set()) {
    const FlatPicks picks = {std::vector<uint32_t>(rows.size()), {rows.begin(), rows.end()}};
    FL_ASSIGN_OR_RETURN(Column column, GatherFlat(own, flat().subspan(leaf, 1), picks, memory));
    return Columns{std::move(column)};
  }
  std::vector<TableRange> ranges;
  for (const int64_t row : rows) {
    FL_ASSIGN_OR_RETURN(ranges.emplace_back(), Range(leaf, row).value());
  }
  return CopyValues(own, ranges, memory);
}

StatusOr<Columns> TableRun::GatherOne(size_t leaf, int64_t row, Allocator& memory) const {
  const std::optional<StatusOr<TableRange>> range = Range(leaf, row);
  if (range) FL_RETURN_IF_ERROR(range->status());
  StatusOr<Columns> parts = Gather(leaf, {&row, 1}, memory);
  // A copied row's error has its place already.
  return parts.ok() || !range ? parts : At(Place(row), parts.status());
}

StatusOr<std::shared_ptr<FileRun>> TableRun::Copy(std::span<const int64_t> rows,
                                                  MemoryBudget& memory) const {
  const std::vector<TableLeaf>& leaves = schema().leaves();
  const auto copy =
      std::make_shared<CopiedRows>(schema_, path_, std::ssize(rows), /*is_index=*/false,
                                   /*is_in_columns=*/true);
  const auto by_place = [&](int64_t row) { return RowInSlice(row); };
  const auto [first, last] = std::ranges::minmax(rows, {}, by_place);
  if (RowInFile(last) - RowInFile(first) > UINT32_MAX)
    return DataLoss("the rows lie too far apart");
  copy->origin = {origin.file, origin.computed_path, RowInFile(first), origin.nanos_per_row};
  copy->flat_leaves.resize(leaves.size());
  const std::span<const FlatValues> own = flat();
  const auto has_lists = [&](size_t leaf) { return !own.empty() && own[leaf].offsets != nullptr; };
  const std::vector<uint32_t> flat_rows(rows.begin(), rows.end());
  const RowPacking packing(leaves, own);

  // The buffer has the packed rows, each leaf of lists, and the rows' numbers.
  std::vector<int64_t> starts = {DivideRoundingUp(std::ssize(rows) * packing.row_bytes(), 8) * 8};
  for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    starts.push_back(starts.back() +
                     (has_lists(leaf) ? ListBytes(leaves[leaf], own[leaf], flat_rows) : 0));
    if (!own.empty() && own[leaf].is_set()) continue;
    StatusOr<Columns> parts =
        rows.size() == 1 ? GatherOne(leaf, rows[0], memory) : Gather(leaf, rows, memory);
    if (!parts.ok() && (rows.size() > 1 || !IsFaultOfFile(parts.status()))) return parts.status();
    // What a copy gathers may still share its strings, or all its memory.
    for (size_t part = 0; parts.ok() && !Range(leaf, 0) && part < parts->size(); ++part) {
      FL_ASSIGN_OR_RETURN((*parts)[part], DeepCopy((*parts)[part], memory));
    }
    copy->other_leaves.emplace(leaf, std::move(parts));
  }
  const bool are_consecutive = RowInFile(last) - RowInFile(first) + 1 == std::ssize(rows) &&
                               std::ranges::is_sorted(rows, {}, by_place);
  const int64_t number_bytes = are_consecutive ? 0 : std::ssize(rows) * int64_t{sizeof(uint32_t)};
  FL_ASSIGN_OR_RETURN(copy->bytes, memory.Allocate(starts.back() + number_bytes));
  FL_ASSIGN_OR_RETURN(copy->charge,
                      memory.Reserve(sizeof(CopiedRows) + leaves.size() * sizeof(FlatValues)));
  char* const bytes = copy->bytes.get();
  packing.Pack(own, flat_rows, bytes, copy->flat_leaves);
  for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    if (has_lists(leaf))
      copy->flat_leaves[leaf] = CopyLists(leaves[leaf], own[leaf], flat_rows, bytes + starts[leaf]);
  }
  if (are_consecutive) return copy;
  auto* const numbers = reinterpret_cast<uint32_t*>(bytes + starts.back());
  for (size_t i = 0; i < rows.size(); ++i) numbers[i] = RowInFile(rows[i]) - RowInFile(first);
  copy->rows_in_slice_ = numbers;
  return copy;
}

StatusOr<std::shared_ptr<const RowData>> TableRun::ForShuffling(MemoryBudget& memory) const {
  if (!is_loaded() || packed_rows() != nullptr) return nullptr;
  const Lock lock(mutex_);
  if (std::shared_ptr<const RowData> known = for_shuffling_.lock()) return known;
  // A copy is made once. Its rows may all have left a small buffer by the time that more come.
  if (std::exchange(has_been_packed_, true)) return nullptr;
  FL_ASSIGN_OR_RETURN(std::shared_ptr<const RowData> copy, Packed(memory));
  for_shuffling_ = copy;
  return copy;
}

// The copy also sheds the spare room of the decoder's buffers.
StatusOr<std::shared_ptr<FileRun>> TableRun::Packed(MemoryBudget& memory) const {
  if (flat().empty() || !std::ranges::all_of(flat(), &FlatValues::is_set)) return nullptr;
  std::vector<int64_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return Copy(rows, memory);
}

double TableRun::Expansion() const {
  if (packed_rows() == nullptr) return 1;
  int64_t held = 1;
  int64_t saved = 0;
  for (size_t leaf = 0; const FlatValues& values : flat()) {
    const TableLeaf& own = schema().leaves()[leaf++];
    const int64_t bytes =
        ValueBytes(own, values) *
        (values.offsets != nullptr ? values.offsets[count] : NumValues(own.field.axes) * count);
    held += bytes;
    saved += values.is_narrow ? bytes : 0;
  }
  return 1 + static_cast<double>(saved) / static_cast<double>(held);
}

StatusOr<std::shared_ptr<FileRun>> TableRun::Extract(int64_t row, MemoryBudget& memory) const {
  return Copy({&row, 1}, memory);
}

Status TableRun::CopyColumns(std::span<Ref* const> refs, MemoryBudget& memory) const {
  // Loading may block, and the rows may never be evaluated.
  if (!is_loaded()) return OkStatus();
  std::vector<int64_t> rows;
  rows.reserve(refs.size());
  for (const Ref* ref : refs) rows.push_back(ref->index);
  const StatusOr<std::shared_ptr<FileRun>> copy = Copy(rows, memory);
  if (copy.ok()) {
    Rows::Repoint(refs, *copy);
    return OkStatus();
  }
  if (refs.size() == 1 || !IsFaultOfFile(copy.status())) return copy.status();
  // A row that has an error ends up by itself.
  FL_RETURN_IF_ERROR(CopyColumns(refs.first(refs.size() / 2), memory));
  return CopyColumns(refs.subspan(refs.size() / 2), memory);
}

StatusOr<Columns> EvaluateTable(const TableSchema& schema, RowsView rows,
                                const std::vector<bool>& wanted_leaves, Allocator& memory) {
  TableGatherer gatherer(schema, rows);
  FL_RETURN_IF_ERROR(gatherer.GatherPacked(wanted_leaves, memory));
  Columns all;
  all.reserve(wanted_leaves.size());
  for (size_t leaf = 0; leaf < wanted_leaves.size(); ++leaf) {
    if (!wanted_leaves[leaf]) {
      all.resize(all.size() + schema.leaves()[leaf].spec().parts());
      continue;
    }
    FL_ASSIGN_OR_RETURN(Columns parts, gatherer.Gather(leaf, memory));
    all.insert(all.end(), std::move_iterator(parts.begin()), std::move_iterator(parts.end()));
  }
  return all;
}

}  // namespace feedline
