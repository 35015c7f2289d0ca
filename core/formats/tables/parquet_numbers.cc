// Parquet gives each value, null and empty list two levels. A repetition level of 0 starts a row.
// The definition level counts the optional and repeated things around the value that are present.
#include "core/formats/tables/parquet_numbers.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <utility>

#include <arrow/util/bit_util.h>
#include <parquet/statistics.h>

#include "core/formats/tables/parquet_pages.h"

namespace feedline {
namespace {

using Kind = TableArray::Kind;

bool HasPlainNumbers(const TableField& field, const parquet::ColumnDescriptor& column) {
  using parquet::Type;
  static constexpr std::pair<DType, Type::type> kStored[] = {
      {DType::kInt32, Type::INT32},   {DType::kUInt32, Type::INT32},
      {DType::kInt64, Type::INT64},   {DType::kUInt64, Type::INT64},
      {DType::kFloat32, Type::FLOAT}, {DType::kFloat64, Type::DOUBLE}};
  // A time has a type of its own, and Arrow may convert its unit.
  return field.path.size() == 1 && !field.has_dictionary && !field.is_decimal &&
         field.type == NameOf(field.dtype) &&
         std::ranges::count(kStored, std::pair(field.dtype, column.physical_type())) > 0 &&
         column.max_repetition_level() <= 1 &&
         column.max_repetition_level() == std::ssize(field.axes);
}

bool HasCommonEncodings(const parquet::ColumnChunkMetaData& chunk) {
  using parquet::Encoding;
  return std::ranges::all_of(chunk.encodings(), [](Encoding::type encoding) {
    return encoding == Encoding::PLAIN || encoding == Encoding::PLAIN_DICTIONARY ||
           encoding == Encoding::RLE_DICTIONARY || encoding == Encoding::RLE ||
           encoding == Encoding::BIT_PACKED;
  });
}

// The values are checked as they are read, since statistics can be wrong.
bool SeemsNarrow(const parquet::ColumnChunkMetaData& chunk) {
  if (chunk.type() != parquet::Type::INT64 || !chunk.is_stats_set()) return false;
  const auto bounds = std::dynamic_pointer_cast<parquet::Int64Statistics>(chunk.statistics());
  return bounds != nullptr && bounds->HasMinMax() && INT32_MIN <= bounds->min() &&
         bounds->min() <= bounds->max() && bounds->max() <= INT32_MAX;
}

// One array that is being decoded.
class GrowingArray {
 public:
  GrowingArray(Kind kind, int64_t width, ArrowPool& pool)
      : array_{.kind = kind, .width = width}, pool_(pool) {}

  char* Reserve(int64_t bytes) { return Grow(data_, bytes, /*fill=*/std::nullopt); }

  void SetNull(int64_t index) {
    char* const bits = Grow(validity_, index / 8 + 1, '\xff');
    arrow::bit_util::ClearBit(reinterpret_cast<uint8_t*>(bits), index);
  }

  TableArray Finish(int64_t length, std::vector<Buffer>& buffers) {
    array_.length = length;
    array_.has_nulls = validity_.bytes != nullptr;
    if (array_.has_nulls) Grow(validity_, length / 8 + 1, '\xff');
    array_.buffers = {{.memory = validity_.bytes.get(), .size = validity_.size},
                      {.memory = data_.bytes.get(), .size = data_.size},
                      {}};
    if (array_.has_nulls) buffers.push_back(std::move(validity_.bytes));
    buffers.push_back(std::move(data_.bytes));
    return std::move(array_);
  }

 private:
  struct Block {
    Buffer bytes;
    int64_t size = 0;
  };

  char* Grow(Block& block, int64_t bytes, std::optional<char> fill) {
    if (block.bytes != nullptr && bytes <= block.size) return block.bytes.get();
    Block grown = {.size = std::max(bytes, block.size + block.size / 2)};
    PARQUET_ASSIGN_OR_THROW(grown.bytes, pool_.AllocateBuffer(grown.size));
    char* const added = std::copy_n(block.bytes.get(), block.size, grown.bytes.get());
    if (fill) std::fill_n(added, grown.size - block.size, *fill);
    block = std::move(grown);
    return block.bytes.get();
  }

  TableArray array_;
  ArrowPool& pool_;
  Block validity_;
  Block data_;
};

class SliceReader {
 public:
  SliceReader(NumberPages pages, const TableField& field, const parquet::ColumnDescriptor& column,
              int64_t width, double levels_per_row, ArrowPool& pool)
      : pages_(std::move(pages)),
        axes_(field.axes),
        dtype_(field.dtype),
        width_(width),
        is_narrow_(width < SizeOf(field.dtype)),
        levels_per_row_(levels_per_row),
        pool_(pool),
        value_level_(column.max_definition_level()),
        empty_level_(value_level_ - (column.schema_node()->is_optional() ? 2 : 1)) {}

  int64_t dictionary_bytes() const { return pages_.dictionary_bytes(); }

  std::vector<TableArray> Read(int64_t rows, std::vector<Buffer>& buffers) {
    Slice slice = {rows, GrowingArray(Kind::kList, sizeof(int32_t), pool_),
                   GrowingArray(Kind::kNumbers, is_narrow_ ? width_ : 0, pool_)};
    // A damaged count must not take much memory, so past this the values grow as they come.
    constexpr double kMostGuessedValues = 1 << 20;
    const double guess =
        std::min(levels_per_row_ * 1.03 * static_cast<double>(rows), kMostGuessedValues);
    slice.values.Reserve((axes_.empty() ? rows : static_cast<int64_t>(guess)) * width_);
    if (!axes_.empty()) {
      slice.ends = reinterpret_cast<int32_t*>(slice.lists.Reserve((rows + 1) * sizeof(int32_t)));
      slice.ends[0] = 0;
    }
    while (ReadSome(slice)) {
    }
    Expect(slice.rows == rows);
    std::vector<TableArray> arrays;
    if (!axes_.empty()) arrays.push_back(FinishLists(slice, buffers));
    arrays.push_back(slice.values.Finish(slice.items, buffers));
    arrays.back().dtype = dtype_;
    return arrays;
  }

 private:
  struct Slice {
    const int64_t wanted_rows;
    GrowingArray lists;
    GrowingArray values;
    // For lists: ends[r] is the number of items in the first r rows.
    int32_t* ends = nullptr;
    // The rows that have been begun, and their items, which are values or nulls.
    int64_t rows = 0;
    int64_t items = 0;
  };

  // Returns false once the slice is whole. Only the next level shows that a list has ended.
  bool ReadSome(Slice& slice) {
    if (axes_.empty() && slice.rows == slice.wanted_rows) return false;
    if (next_level_ == levels_) {
      if (left_in_page_ == 0 && (left_in_page_ = pages_.Next()) == 0) return false;
      if (pages_.is_dense()) {
        const int64_t count = std::min(left_in_page_, slice.wanted_rows - slice.rows);
        pages_.ReadValues(count, AddItems(slice, count));
        slice.rows += count;
        left_in_page_ -= count;
        return true;
      }
      next_level_ = 0;
      levels_ = static_cast<int>(std::min(left_in_page_, std::ssize(definition_)));
      left_in_page_ -= levels_;
      pages_.ReadLevels(levels_, repetition_.data(), definition_.data());
    }
    TakeLevels(slice);
    return next_level_ == levels_;
  }

  // Returns where the items go.
  char* AddItems(Slice& slice, int64_t count) const {
    slice.items += count;
    return slice.values.Reserve(slice.items * width_) + (slice.items - count) * width_;
  }

  void TakeLevels(Slice& slice) {
    Expect(slice.rows > 0 || repetition_[next_level_] == 0);
    Expect(slice.items < INT32_MAX - levels_);
    const int first = next_level_;
    int64_t rows = slice.rows;
    int64_t items = slice.items;
    int end = first;
    if (slice.ends == nullptr) {
      end += static_cast<int>(std::min<int64_t>(levels_ - first, slice.wanted_rows - rows));
      items = rows += end - first;
    } else {
      // No branch depends on the lists' lengths, which a processor can't predict.
      int32_t* const ends = slice.ends;
      const int64_t wanted_rows = slice.wanted_rows;
      const int empty_level = empty_level_;
      for (const int levels = levels_; end < levels; ++end) {
        const int64_t row = rows + (repetition_[end] == 0 ? 1 : 0);
        if (row > wanted_rows) break;
        ends[rows = row] = static_cast<int32_t>(items += definition_[end] > empty_level ? 1 : 0);
      }
    }
    int values = 0;
    int empty_lists = 0;
    for (int i = first; i < end; ++i) {
      values += definition_[i] == value_level_ ? 1 : 0;
      empty_lists += (definition_[i] == empty_level_ ? 1 : 0) & (repetition_[i] == 0 ? 1 : 0);
    }
    next_level_ = end;
    slice.rows = rows;
    char* const out = AddItems(slice, items - slice.items);
    pages_.ReadValues(values, out);
    if (values + empty_lists < end - first) PlaceNulls(slice, first, values, out);
  }

  // For the levels that were just taken, from `first` on. Their `values` lie together at `out`, and
  // are moved apart, from the last.
  void PlaceNulls(Slice& slice, int first, int64_t values, const char* out) const {
    char* const all = slice.values.Reserve(0);
    int64_t row = slice.rows;
    int64_t item = slice.items;
    for (int i = next_level_ - 1; i >= first; --i) {
      const int level = definition_[i];
      if (level == value_level_) {
        std::memmove(all + --item * width_, out + --values * width_, width_);
      } else if (level > empty_level_) {
        slice.values.SetNull(--item);
      } else {
        Expect(repetition_[i] == 0);
        if (level < empty_level_) slice.lists.SetNull(row - 1);
      }
      if (repetition_[i] == 0) --row;
    }
  }

  TableArray FinishLists(Slice& slice, std::vector<Buffer>& buffers) const {
    TableArray lists = slice.lists.Finish(slice.rows, buffers);
    if (axes_[0] == kUnknownSize) return lists;
    Expect(!lists.has_nulls);
    for (int64_t row = 0; row <= slice.rows; ++row) Expect(slice.ends[row] == row * axes_[0]);
    lists.kind = Kind::kFixedList;
    lists.width = axes_[0];
    return lists;
  }

  NumberPages pages_;
  const Shape axes_;
  const DType dtype_;
  const int64_t width_;
  const bool is_narrow_;
  const double levels_per_row_;
  ArrowPool& pool_;
  // The definition levels of a value and of an empty list. Those between are null items, and those
  // below are null lists.
  const int value_level_;
  const int empty_level_;

  int64_t left_in_page_ = 0;
  // The levels that have been read from the page, and the first of them that no row has taken.
  std::array<int16_t, 512> repetition_;
  std::array<int16_t, 512> definition_;
  int levels_ = 0;
  int next_level_ = 0;
};

// The other columns push a large dictionary out of the processor's cache between two slices. So
// several slices are decoded while it is there, up to a few times its size.
class ColumnReader final : public NumberReader {
 public:
  ColumnReader(std::unique_ptr<SliceReader> slices, int64_t rows)
      : slices_(std::move(slices)), rows_left_(rows) {}

  std::vector<TableArray> Read(int64_t rows, bool may_decode_ahead,
                               std::vector<Buffer>& buffers) override {
    if (ready_.empty()) Decode(rows, may_decode_ahead ? kBytesPerDictionaryByte : 0);
    Decoded next = std::move(ready_.front());
    ready_.pop_front();
    std::ranges::move(next.buffers, std::back_inserter(buffers));
    return std::move(next.arrays);
  }

 private:
  struct Decoded {
    std::vector<TableArray> arrays;
    std::vector<Buffer> buffers;
  };

  void Decode(int64_t slice_rows, int64_t bytes_per_dictionary_byte) {
    Expect(rows_left_ > 0);
    int64_t bytes = 0;
    do {
      const int64_t rows = std::min(slice_rows, rows_left_);
      Decoded& next = ready_.emplace_back();
      next.arrays = slices_->Read(rows, next.buffers);
      rows_left_ -= rows;
      for (const TableArray& array : next.arrays)
        bytes += array.buffers[0].size + array.buffers[1].size + kArrayOverhead;
    } while (rows_left_ > 0 && bytes < bytes_per_dictionary_byte * slices_->dictionary_bytes());
    if (rows_left_ == 0) slices_ = nullptr;
  }

  static constexpr int64_t kBytesPerDictionaryByte = 3;
  static constexpr int64_t kArrayOverhead = 1024;

  std::unique_ptr<SliceReader> slices_;
  int64_t rows_left_;
  std::deque<Decoded> ready_;
};

}  // namespace

ByteRange RangeOf(const parquet::ColumnChunkMetaData& chunk) {
  const int64_t dictionary = chunk.has_dictionary_page() ? chunk.dictionary_page_offset() : 0;
  const int64_t data = chunk.data_page_offset();
  return {dictionary > 0 ? std::min(dictionary, data) : data, chunk.total_compressed_size()};
}

std::unique_ptr<NumberReader> NumberReader::Open(const TableField& field,
                                                 const parquet::ColumnDescriptor& column,
                                                 const parquet::ColumnChunkMetaData& chunk,
                                                 int64_t rows,
                                                 std::shared_ptr<arrow::io::RandomAccessFile> file,
                                                 parquet::ReaderProperties properties,
                                                 ArrowPool& pool) {
  if (!HasPlainNumbers(field, column) || !HasCommonEncodings(chunk) ||
      chunk.crypto_metadata() != nullptr) {
    return nullptr;
  }
  const auto [start, size] = RangeOf(chunk);
  Expect(start >= 0 && size >= 0 && size <= file->GetSize().ValueOr(0) - start);
  const bool is_snappy = chunk.compression() == parquet::Compression::SNAPPY;
  auto pages = parquet::PageReader::Open(
      properties.GetStream(std::move(file), start, size), chunk.num_values(),
      is_snappy ? parquet::Compression::UNCOMPRESSED : chunk.compression(), properties, column);
  const int64_t width = SeemsNarrow(chunk) ? sizeof(int32_t) : SizeOf(field.dtype);
  auto slices = std::make_unique<SliceReader>(
      NumberPages(std::move(pages), is_snappy, column, SizeOf(field.dtype), width, &pool), field,
      column, width,
      static_cast<double>(chunk.num_values()) / static_cast<double>(std::max<int64_t>(rows, 1)),
      pool);
  return std::make_unique<ColumnReader>(std::move(slices), rows);
}

}  // namespace feedline
