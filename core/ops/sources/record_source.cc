#include "core/ops/sources/record_source.h"

#include <algorithm>
#include <span>
#include <vector>

#include "core/base/endian.h"
#include "core/base/hash.h"
#include "core/tensor/text_arena.h"

namespace feedline {
namespace {

class Records final : public FileRun {
 public:
  explicit Records(RecordRun run) : FileRun(run.count(), run.is_in_place()), run(std::move(run)) {}

  std::string Place(int64_t row) const override { return run.Place(row); }

  // A compressed file needs no digest: an edit that moves its rows keeps its size only by chance.
  std::optional<uint64_t> DigestOffsets(int64_t rows) const override {
    if (!run.is_scanned_in_place()) return std::nullopt;
    uint64_t sum = 0;
    for (int64_t row = 1; row <= rows; ++row) sum += Mix(0, run.Start(row));
    return sum;
  }

  bool is_at_hand() const override { return !is_index || run.view()->is_mapped(); }
  void WillRead(int64_t row) const override {
    if (is_index) run.view()->WillRead(run.Start(row), run.Start(row + 1) - run.Start(row));
  }

  const RecordRun run;

 private:
  StatusOr<std::shared_ptr<FileRun>> Extract(int64_t row, MemoryBudget& memory) const override {
    FL_ASSIGN_OR_RETURN(RecordRun own, run.CopyOut(row, memory));
    return std::make_shared<Records>(std::move(own));
  }
};

const RecordRun& RunOf(const Ref& ref) { return FileRun::Of<Records>(ref).run; }

class RecordRunReader final : public FileRunReader {
 public:
  RecordRunReader(std::unique_ptr<RecordReader> records, BlockSize whole)
      : records_(std::move(records)), whole_(whole) {}

  StatusOr<std::vector<BlockSize>> ListBlocks() override {
    return std::vector<BlockSize>(whole_.rows > 0 ? 1 : 0, whole_);
  }

  StatusOr<std::shared_ptr<FileRun>> ReadRun(bool /*with_values*/) override {
    FL_ASSIGN_OR_RETURN(RecordRun run, records_->ReadRun());
    if (run.count() == 0) return nullptr;
    run.set_records_before(std::exchange(records_read_, records_read_ + run.count()));
    return std::make_shared<Records>(std::move(run));
  }

 private:
  const std::unique_ptr<RecordReader> records_;
  const BlockSize whole_;
  int64_t records_read_ = 0;
};

// Sets `views`, if given, to the payloads in `out`.
Status CopyBodies(RowsView rows, std::span<const RecordRun::Body> bodies, char* out,
                  std::string_view* views) {
  // Each shuffled record misses the CPU cache. Copying this many takes about as long as a miss.
  constexpr int64_t kLookAhead = 8;
  // Reading a copy at once would wait for its writes to land.
  constexpr int64_t kLag = 3;
  const char* unverified = out;
  for (int64_t i = 0, ahead = 1; i < rows.size() + kLag; ++i) {
    for (; ahead < std::min(i + kLookAhead + 1, rows.size()); ++ahead)
      RunOf(rows[ahead]).Prefetch(bodies[ahead]);
    if (const int64_t row = i - kLag; row >= 0) {
      const RecordRun& run = RunOf(rows[row]);
      const std::string_view payload(unverified, bodies[row].size - run.footer_bytes());
      FL_RETURN_IF_ERROR(run.Verify(rows[row].index, payload, unverified + payload.size()));
      if (views != nullptr) views[row] = payload;
      unverified += bodies[row].size;
    }
    if (i >= rows.size()) continue;
    FL_RETURN_IF_ERROR(RunOf(rows[i]).Copy(bodies[i], out));
    out += bodies[i].size;
  }
  return OkStatus();
}

Status RewriteRecords(RowsView rows, Column& records, Allocator& memory) {
  std::optional<TextArena> arena;
  for (int64_t i = 0; i < rows.size(); ++i) {
    const RecordRun& run = RunOf(rows[i]);
    if (run.rewriter() == nullptr) continue;
    if (!arena) records.KeepAlive(arena.emplace(memory).text());
    std::string_view& record = *records.data<std::string_view>(i);
    const StatusOr<std::string> text = (*run.rewriter())(record, run.Start(rows[i].index));
    if (!text.ok()) return At(run.Place(rows[i].index), text.status());
    FL_ASSIGN_OR_RETURN(record, arena->Copy(*text));
  }
  return OkStatus();
}

StatusOr<Columns> DecodeRecords(const RecordFormat& format, const Column& records, RowsView rows,
                                Allocator& memory) {
  StatusOr<Columns> decoded = format.decode(records, memory);
  for (int64_t i = 0; absl::IsInvalidArgument(decoded.status()) && i < rows.size(); ++i) {
    if (const Status own = format.decode(records.Row(i), memory).status(); !own.ok())
      return At(RunOf(rows[i]).Place(rows[i].index), own);
  }
  return decoded;
}

StatusOr<Columns> EvaluateRecords(const RecordFormat& format, RowsView rows, Allocator& memory) {
  const DType dtype = format.record.dtype;
  FL_ASSIGN_OR_RETURN(
      Column column,
      Column::Allocate(dtype, Layout(rows.size(), format.record.shape.dims()), memory));
  // The index of shuffled records misses the CPU cache too.
  constexpr int64_t kStartsAhead = 64;
  int64_t size = 0;
  std::vector<RecordRun::Body> bodies(rows.size());
  for (int64_t i = 0; i < rows.size(); ++i) {
    if (const int64_t ahead = i + kStartsAhead; ahead < rows.size())
      RunOf(rows[ahead]).PrefetchStart(rows[ahead].index);
    bodies[i] = RunOf(rows[i]).BodyOf(rows[i].index);
    size += bodies[i].size;
  }
  if (dtype != DType::kString) {
    // Only strings have checksums, so these bodies are all payload.
    FL_RETURN_IF_ERROR(CopyBodies(rows, bodies, column.bytes(), nullptr));
    if (format.big_endian) SwapBytes(column.bytes(), size, SizeOf(dtype));
    if (dtype == DType::kBool) std::copy_n(column.bytes(), size, column.data<bool>());
    return Columns{column};
  }
  FL_ASSIGN_OR_RETURN(Buffer text, memory.Allocate(size));
  FL_RETURN_IF_ERROR(CopyBodies(rows, bodies, text.get(), column.data<std::string_view>()));
  column.KeepAlive(std::move(text));
  if (!format.decode) return Columns{column};
  FL_RETURN_IF_ERROR(RewriteRecords(rows, column, memory));
  return DecodeRecords(format, column, rows, memory);
}

}  // namespace

FileFormat OfRecords(RecordFormat format) {
  const auto open = [open = format.open, sizes = format.whole_files](
                        File file, size_t number,
                        StreamResources& stream) -> StatusOr<std::unique_ptr<FileRunReader>> {
    FL_ASSIGN_OR_RETURN(auto records, open(std::move(file), number, stream));
    return std::make_unique<RecordRunReader>(std::move(records),
                                             sizes.empty() ? BlockSize() : sizes[number]);
  };
  Signature signature = {format.decoded.value_or(ElementSpec::Single(format.record)),
                         format.cardinality};
  const Compression compression = format.compression;
  const bool has_blocks = !format.whole_files.empty();
  const std::optional<uint64_t> values_key =
      format.decode ? std::nullopt : std::optional<uint64_t>(format.big_endian);
  auto evaluate = [format = std::move(format)](RowsView rows, const std::vector<bool>& /*wanted*/,
                                               Allocator& memory) {
    return EvaluateRecords(format, rows, memory);
  };
  return {.open = open,
          .evaluate = std::move(evaluate),
          .signature = std::move(signature),
          .has_blocks = has_blocks,
          .has_records = true,
          .compression = compression,
          .values_key = values_key};
}

}  // namespace feedline
