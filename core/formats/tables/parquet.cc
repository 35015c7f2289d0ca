// A row group is decoded a slice at a time, so memory use depends on the size of its pages, not on
// the size of the group.
#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include <absl/numeric/int128.h>
#include <absl/strings/str_join.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/column_reader.h>
#include <parquet/size_statistics.h>

#include "core/base/arithmetic.h"
#include "core/base/endian.h"
#include "core/base/interruption.h"
#include "core/formats/tables/arrow_input.h"
#include "core/formats/tables/arrow_layout.h"
#include "core/formats/tables/parquet_numbers.h"

namespace feedline {
namespace {

constexpr int64_t kSliceBytes = 2 << 20;
constexpr int64_t kMaxSliceRows = 1 << 16;
// The limit when the metadata does not say how long a column's strings are once decoded.
constexpr int64_t kMaxBlindSliceRows = 1 << 10;
// The size of each column's read buffer.
constexpr int64_t kReadBytes = 16 << 10;

struct UnitFacts {
  arrow::TimeUnit::type theirs;
  int64_t nanoseconds;
  const char* name;
};

// Indexed by TimeUnit.
constexpr std::array<UnitFacts, 4> kUnits = {{{arrow::TimeUnit::SECOND, 1'000'000'000, "s"},
                                              {arrow::TimeUnit::MILLI, 1'000'000, "ms"},
                                              {arrow::TimeUnit::MICRO, 1'000, "us"},
                                              {arrow::TimeUnit::NANO, 1, "ns"}}};

// An INT96 is the nanoseconds of a day, and that day's Julian number.
bool FitsInt64(const parquet::Int96& time, const UnitFacts& unit) {
  const absl::int128 days = int64_t{time.value[2]} - parquet::kJulianToUnixEpochDays;
  const absl::int128 count = days * (parquet::kNanosecondsPerDay / unit.nanoseconds) +
                             LoadLittleEndian<int64_t>(&time) / unit.nanoseconds;
  return count >= -kInt64Max - 1 && count <= kInt64Max;
}

// An estimate, for values of `width` bytes. Changing it would change the seeded orders.
int64_t DecodedBytes(const parquet::ColumnChunkMetaData& chunk, int64_t width) {
  const auto sizes = chunk.size_statistics();
  return std::max({chunk.total_uncompressed_size(),
                   SaturatingMultiply(std::max<int64_t>(chunk.num_values(), 0), width),
                   sizes ? sizes->unencoded_byte_array_data_bytes.value_or(0) : 0});
}

class ParquetReader final : public TableReader {
 public:
  ParquetReader(File file, TimeUnit int96_unit, Allocator& allocator)
      : input_(std::make_shared<ArrowInput>(std::move(file), "Parquet", allocator)),
        allocator_(allocator),
        properties_(input_->pool().get()),
        int96_unit_(kUnits[static_cast<size_t>(int96_unit)]) {}

  Status Open() {
    const Status status = input_->Run([&]() -> arrow::Status {
      parquet::ReaderProperties& pages = properties_;
      pages.enable_buffered_stream();
      pages.set_buffer_size(kReadBytes);
      pages.set_page_checksum_verification(true);
      // The footer is parsed outside our budget, and no list in it can be longer than the file.
      const int64_t size = input_->file().size;
      pages.set_thrift_container_size_limit(
          std::min<int64_t>(size, parquet::kDefaultThriftContainerSizeLimit));
      pages.set_thrift_string_size_limit(
          std::min<int64_t>(size, parquet::kDefaultThriftStringSizeLimit));
      parquet::ArrowReaderProperties arrays(/*use_threads=*/false);
      arrays.set_pre_buffer(false);
      arrays.set_coerce_int96_timestamp_unit(int96_unit_.theirs);
      ARROW_ASSIGN_OR_RAISE(file_, parquet::arrow::FileReader::Make(
                                       input_->pool().get(),
                                       parquet::ParquetFileReader::Open(input_, pages), arrays));
      metadata_ = file_->parquet_reader()->metadata();
      std::shared_ptr<arrow::Schema> schema;
      ARROW_RETURN_NOT_OK(file_->GetSchema(&schema));
      fields_ = FieldsOf(*schema);
      groups_.resize(metadata_->num_row_groups());
      std::iota(groups_.begin(), groups_.end(), 0);
      if (std::ssize(fields_) == metadata_->num_columns()) return arrow::Status::OK();
      return arrow::Status::Invalid("its schema and its columns don't match");
    });
    return input_->UnlessOtherFormat(status, FileKind::kParquet);
  }

  const std::vector<TableField>& fields() const override { return fields_; }

  void Select(std::vector<int> numbers) override {
    columns_ = numbers_ = std::move(numbers);
    std::erase(columns_, kAbsent);
    std::sort(columns_.begin(), columns_.end());
    columns_.erase(std::unique(columns_.begin(), columns_.end()), columns_.end());
  }

  // A block's bytes are those of all its columns, so that the order of a global shuffle does not
  // depend on which are read.
  StatusOr<std::vector<BlockSize>> ListBlocks() override {
    std::vector<BlockSize> blocks;
    FL_RETURN_IF_ERROR(input_->Run([&] {
      for (int number = 0; number < metadata_->num_row_groups(); ++number) {
        ARROW_ASSIGN_OR_RAISE(const Group measured, Measure(number));
        const auto group = metadata_->RowGroup(number);
        int64_t bytes = 0;
        for (int column = 0; column < metadata_->num_columns(); ++column) {
          const int64_t width = std::min<int64_t>(SizeOf(fields_[column].dtype), sizeof(int64_t));
          bytes = SaturatingAdd(bytes, DecodedBytes(*group->ColumnChunk(column), width));
        }
        blocks.push_back({measured.rows, bytes});
      }
      return arrow::Status::OK();
    }));
    return blocks;
  }

  void SelectBlocks(const std::vector<int64_t>& blocks) override { groups_ = blocks; }

  StatusOr<TableSlice> NextSlice() override {
    while (listed_.next_row == listed_.rows) {
      if (groups_listed_ == groups_.size()) return TableSlice();
      FL_RETURN_IF_ERROR(
          input_->Run([&] { return Measure(groups_[groups_listed_]).Value(&listed_); }));
      ++groups_listed_;
    }
    const int64_t rows = listed_.next_slice_rows();
    return TableSlice{rows, listed_.number,
                      std::exchange(listed_.next_row, listed_.next_row + rows), listed_.row_bytes};
  }

  StatusOr<TableBatchPtr> Decode(const TableSlice& slice) override {
    if (columns_.empty()) {
      return std::make_shared<TableBatch>(
          TableBatch{std::vector<std::vector<TableArray>>(numbers_.size())});
    }
    if (decoded_.number != slice.group || decoded_.next_row > slice.row_in_group)
      StartGroup(slice.group, /*reads_numbers=*/true);
    StatusOr<TableBatchPtr> batch = DecodeUpTo(slice.row_in_group);
    // The failure may belong to a later slice, and must not spoil this one.
    if (reads_numbers_ && (IsDamage(failure_) || absl::IsResourceExhausted(failure_)) &&
        std::exchange(may_decode_ahead_, false)) {
      StartGroup(slice.group, /*reads_numbers=*/true);
      batch = DecodeUpTo(slice.row_in_group);
    }
    if (absl::IsDataLoss(failure_) && reads_numbers_) {
      StartGroup(slice.group, /*reads_numbers=*/false);
      batch = DecodeUpTo(slice.row_in_group);
    }
    if (!failure_.ok() || decoded_.next_row == decoded_.rows) CloseReaders();
    if (absl::IsResourceExhausted(failure_)) decoded_ = {};
    return batch;
  }

 private:
  struct Group {
    int64_t next_slice_rows() const { return std::min(slice_rows, rows - next_row); }

    int64_t number = -1;
    int64_t rows = 0;
    int64_t slice_rows = 1;
    int64_t row_bytes = 0;
    int64_t next_row = 0;
  };

  // Sizes a row group's slices from the metadata alone, so that damage spoils the same rows for
  // every reader.
  arrow::Result<Group> Measure(int64_t number) const {
    const auto group = metadata_->RowGroup(number);
    const int64_t rows = group->num_rows();
    if (rows < 0 || rows > kMaxRows)
      return arrow::Status::Invalid("a row group declares ", rows, " rows");
    int64_t bytes = 0;
    int64_t most_rows = kMaxSliceRows;
    for (const int column : columns_) {
      const auto chunk = group->ColumnChunk(column);
      if (chunk->num_values() < rows)
        return arrow::Status::Invalid("a column has fewer values than its row group has rows");
      const auto sizes = chunk->size_statistics();
      if (!(sizes && sizes->unencoded_byte_array_data_bytes) &&
          fields_[column].dtype == DType::kString) {
        most_rows = kMaxBlindSliceRows;
      }
      bytes = SaturatingAdd(bytes, DecodedBytes(*chunk, sizeof(int64_t)));
    }
    const int64_t row_bytes = bytes / std::max<int64_t>(rows, 1);
    return Group{number, rows,
                 std::clamp<int64_t>(kSliceBytes / std::max<int64_t>(row_bytes, 1), 1, most_rows),
                 row_bytes};
  }

  void StartGroup(int64_t number, bool reads_numbers) {
    CloseReaders();
    decoded_ = {};
    reads_numbers_ = reads_numbers;
    failure_ = input_->Run([&] { return OpenReaders(static_cast<int>(number)); });
    for (const int column : columns_) {
      if (failure_.ok()) failure_ = CheckTimes(number, column);
    }
  }

  arrow::Status OpenReaders(int number) {
    ARROW_ASSIGN_OR_RAISE(decoded_, Measure(number));
    if (!std::exchange(has_announced_, true)) AnnounceRanges(number);
    const auto group = metadata_->RowGroup(number);
    std::vector<int> others;
    for (const int column : columns_) {
      std::unique_ptr<NumberReader> reader;
      if (reads_numbers_) {
        reader = NumberReader::Open(fields_[column], *metadata_->schema()->Column(column),
                                    *group->ColumnChunk(column), decoded_.rows, input_, properties_,
                                    *input_->pool());
      }
      if (reader == nullptr) others.push_back(column);
      if (reader != nullptr) number_readers_[column] = std::move(reader);
    }
    reads_numbers_ = !number_readers_.empty();
    if (others.empty()) return arrow::Status::OK();
    file_->set_batch_size(decoded_.slice_rows);
    return file_->GetRecordBatchReader({number}, others).Value(&batches_);
  }

  void CloseReaders() {
    batches_ = nullptr;
    number_readers_.clear();
  }

  // Returns the slice that starts at `row`.
  StatusOr<TableBatchPtr> DecodeUpTo(int64_t row) {
    TableBatchPtr batch;
    while (failure_.ok() && decoded_.next_row <= row) {
      FL_RETURN_IF_ERROR(Interruption::Check());
      batch = nullptr;
      failure_ = input_->Run([&] { return DecodeNext().Value(&batch); });
    }
    if (failure_.ok()) return batch;
    return failure_;
  }

  // Lets a store send the selected columns, and nothing else, before they are asked for.
  void AnnounceRanges(int64_t first_group) {
    if (input_->file().remote == nullptr) return;
    std::vector<std::vector<ByteRange>> ranges;
    for (const int64_t number : groups_) {
      if (number < first_group) continue;
      const auto group = metadata_->RowGroup(static_cast<int>(number));
      ranges.emplace_back();
      for (const int column : columns_)
        ranges.back().push_back(RangeOf(*group->ColumnChunk(column)));
    }
    input_->reader().Expect(ranges);
  }

  // Arrow lets an INT96 time overflow silently, so such a column is first read raw and checked.
  Status CheckTimes(int64_t group, int column) {
    if (metadata_->schema()->Column(column)->physical_type() != parquet::Type::INT96)
      return OkStatus();
    constexpr int64_t kCount = 4096;
    std::vector<parquet::Int96> times(kCount);
    std::vector<int16_t> levels(2 * kCount);
    std::shared_ptr<parquet::ColumnReader> reader;
    for (int64_t read = 1; read > 0;) {
      FL_RETURN_IF_ERROR(Interruption::Check());
      int64_t count = 0;
      FL_RETURN_IF_ERROR(input_->Run([&] {
        if (reader == nullptr)
          reader = file_->parquet_reader()->RowGroup(static_cast<int>(group))->Column(column);
        read = static_cast<parquet::Int96Reader&>(*reader).ReadBatch(
            kCount, levels.data(), levels.data() + kCount, times.data(), &count);
        return arrow::Status::OK();
      }));
      const auto fits = [&](const parquet::Int96& time) { return FitsInt64(time, int96_unit_); };
      if (std::all_of(times.begin(), times.begin() + count, fits)) continue;
      return BadSpec(
          "{}: in row group {}, column \"{}\" has a time too far from 1970 to count in {}. Set "
          "int96_unit to a longer unit, such as \"{}\"",
          input_->file().path, group + 1, absl::StrJoin(fields_[column].path, "."),
          int96_unit_.name, int96_unit_.nanoseconds == 1 ? "us" : "ms");
    }
    return OkStatus();
  }

  arrow::Result<TableBatchPtr> DecodeNext() {
    const int64_t rows = decoded_.next_slice_rows();
    // The members are in this order so that the buffers are freed before their pool.
    struct Owner {
      std::shared_ptr<arrow::MemoryPool> pool;
      std::shared_ptr<const void> theirs;
      std::vector<Buffer> buffers;
    };
    const auto owner = std::make_shared<Owner>(Owner{input_->pool()});
    TableBatch batch = {std::vector<std::vector<TableArray>>(numbers_.size())};
    if (batches_ != nullptr) {
      std::vector<int> others = numbers_;
      std::ranges::replace_if(
          others, [&](int column) { return number_readers_.contains(column); }, kAbsent);
      ARROW_ASSIGN_OR_RAISE(auto theirs, batches_->Next());
      ARROW_ASSIGN_OR_RAISE(const TableBatchPtr adopted,
                            Adopt(std::move(theirs), rows, input_->pool(), fields_, others));
      batch = *adopted;
    }
    for (size_t i = 0; i < numbers_.size(); ++i) {
      const auto reader = number_readers_.find(numbers_[i]);
      if (reader == number_readers_.end()) continue;
      batch.arrays[i] = reader->second->Read(rows, may_decode_ahead_ && allocator_.HasRoomToCache(),
                                             owner->buffers);
    }
    owner->theirs = std::exchange(batch.owner, owner);
    decoded_.next_row += rows;
    return std::make_shared<const TableBatch>(std::move(batch));
  }

  const std::shared_ptr<ArrowInput> input_;
  Allocator& allocator_;
  parquet::ReaderProperties properties_;
  const UnitFacts int96_unit_;
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::vector<TableField> fields_;
  std::vector<int> numbers_;
  std::vector<int> columns_;
  // The row groups to read, and how many of them NextSlice has come to.
  std::vector<int64_t> groups_;
  size_t groups_listed_ = 0;
  Group listed_;
  bool has_announced_ = false;

  Group decoded_;
  // Each column is read by one of these. If `reads_numbers_`, the group was begun with some of the
  // first kind.
  std::map<int, std::unique_ptr<NumberReader>> number_readers_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  bool reads_numbers_ = false;
  bool may_decode_ahead_ = true;
  // The error for the rest of the group in `decoded_`. If memory ran out, the group is begun again
  // instead.
  Status failure_;
};

}  // namespace

StatusOr<std::unique_ptr<TableReader>> OpenParquet(TimeUnit int96_unit, File file,
                                                   Allocator& allocator) {
  auto reader = std::make_unique<ParquetReader>(std::move(file), int96_unit, allocator);
  FL_RETURN_IF_ERROR(reader->Open());
  return reader;
}

}  // namespace feedline
