#include "core/formats/tables/parquet_pages.h"

#include <algorithm>

#include "core/base/endian.h"
#include "core/formats/tables/snappy.h"

namespace feedline {
namespace {

using parquet::Encoding;

std::string_view BytesOf(const parquet::Page& page) {
  return {reinterpret_cast<const char*>(page.data()), static_cast<size_t>(page.size())};
}

const uint8_t* Unsigned(std::string_view bytes) {
  return reinterpret_cast<const uint8_t*>(bytes.data());
}

// Returns false if a value does not fit.
bool Narrow(const char* __restrict wide, int64_t count, int32_t* __restrict out) {
  uint64_t spread = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto value = LoadLittleEndian<uint64_t>(wide + 8 * i);
    spread |= value + (uint64_t{1} << 31);
    out[i] = static_cast<int32_t>(value);
  }
  return spread >> 32 == 0;
}

}  // namespace

NumberPages::NumberPages(std::unique_ptr<parquet::PageReader> pages, bool is_snappy,
                         const parquet::ColumnDescriptor& column, int64_t file_width, int64_t width,
                         arrow::MemoryPool* pool)
    : pages_(std::move(pages)),
      is_snappy_(is_snappy),
      max_repetition_(column.max_repetition_level()),
      max_definition_(column.max_definition_level()),
      file_width_(file_width),
      width_(width),
      pool_(pool) {}

int64_t NumberPages::Next() {
  while ((page_ = pages_->NextPage()) != nullptr) {
    if (page_->type() == parquet::PageType::DICTIONARY_PAGE) {
      TakeDictionary(static_cast<const parquet::DictionaryPage&>(*page_));
      continue;
    }
    const bool is_v1 = page_->type() == parquet::PageType::DATA_PAGE;
    Expect(is_v1 || page_->type() == parquet::PageType::DATA_PAGE_V2);
    const auto& page = static_cast<const parquet::DataPage&>(*page_);
    const int count = page.num_values();
    Expect(count > 0);
    const std::string_view values = is_v1
                                        ? TakeLevels(static_cast<const parquet::DataPageV1&>(page))
                                        : TakeLevels(static_cast<const parquet::DataPageV2&>(page));
    plain_.reset();
    if (page.encoding() == Encoding::PLAIN) {
      plain_ = values;
    } else {
      Expect(dictionary_ != nullptr && (page.encoding() == Encoding::RLE_DICTIONARY ||
                                        page.encoding() == Encoding::PLAIN_DICTIONARY));
      indices_ = DictionaryIndices(values);
    }
    return count;
  }
  return 0;
}

std::string_view NumberPages::Decompress(std::string_view bytes,
                                         std::unique_ptr<arrow::Buffer>& buffer) const {
  const int64_t size = UnsnappySize(bytes).value_or(-1);
  Expect(size >= 0);
  if (buffer == nullptr || buffer->size() < size + kSnappySlack) {
    buffer = nullptr;
    PARQUET_ASSIGN_OR_THROW(buffer, arrow::AllocateBuffer(size + kSnappySlack, pool_));
  }
  Expect(Unsnappy(bytes, buffer->mutable_data_as<char>()));
  return {buffer->data_as<char>(), static_cast<size_t>(size)};
}

void NumberPages::TakeDictionary(const parquet::DictionaryPage& page) {
  std::unique_ptr<arrow::Buffer> buffer;
  std::string_view bytes = is_snappy_ ? Decompress(BytesOf(page), buffer) : BytesOf(page);
  Expect(dictionary_ == nullptr && page.num_values() * file_width_ == std::ssize(bytes) &&
         (page.encoding() == Encoding::PLAIN || page.encoding() == Encoding::PLAIN_DICTIONARY));
  PARQUET_ASSIGN_OR_THROW(dictionary_, arrow::AllocateBuffer(page.num_values() * width_, pool_));
  CopyPlain(bytes, page.num_values(), dictionary_->mutable_data_as<char>());
}

std::string_view NumberPages::TakeLevels(const parquet::DataPageV1& page) {
  std::string_view bytes = is_snappy_ ? Decompress(BytesOf(page), decompressed_) : BytesOf(page);
  Expect(std::ssize(bytes) == page.uncompressed_size());
  const int count = page.num_values();
  const auto start = [&](parquet::LevelDecoder& levels, Encoding::type encoding, int16_t most) {
    return levels.SetData(encoding, most, count, Unsigned(bytes), static_cast<int>(bytes.size()));
  };
  if (max_repetition_ > 0)
    bytes.remove_prefix(start(repetition_, page.repetition_level_encoding(), max_repetition_));
  is_dense_ = max_definition_ == 0;
  if (is_dense_) return bytes;
  start(definition_, page.definition_level_encoding(), max_definition_);
  is_dense_ =
      max_repetition_ == 0 && definition_.CountUpTo(max_definition_, count).matching_count == count;
  return bytes.substr(start(definition_, page.definition_level_encoding(), max_definition_));
}

// Here only the values are compressed.
std::string_view NumberPages::TakeLevels(const parquet::DataPageV2& page) {
  const int count = page.num_values();
  const int first = page.repetition_levels_byte_length();
  const int second = page.definition_levels_byte_length();
  Expect(first >= 0 && second >= 0 && first <= page.size() - second);
  if (max_repetition_ > 0) repetition_.SetDataV2(first, max_repetition_, count, page.data());
  is_dense_ = max_definition_ == 0;
  if (!is_dense_) {
    definition_.SetDataV2(second, max_definition_, count, page.data() + first);
    is_dense_ = max_repetition_ == 0 &&
                definition_.CountUpTo(max_definition_, count).matching_count == count;
    definition_.SetDataV2(second, max_definition_, count, page.data() + first);
  }
  std::string_view bytes = BytesOf(page).substr(first + second);
  if (is_snappy_ && page.is_compressed() && !bytes.empty())
    bytes = Decompress(bytes, decompressed_);
  Expect(first + second + std::ssize(bytes) == page.uncompressed_size());
  return bytes;
}

void NumberPages::ReadLevels(int count, int16_t* repetition, int16_t* definition) {
  if (max_repetition_ == 0) {
    std::fill_n(repetition, count, 0);
  } else {
    Expect(repetition_.Decode(count, repetition) == count);
  }
  Expect(definition_.Decode(count, definition) == count);
}

void NumberPages::ReadValues(int64_t count, char* out) {
  if (plain_) return CopyPlain(*plain_, count, out);
  if (width_ == 4) return LookUp(count, reinterpret_cast<uint32_t*>(out));
  LookUp(count, reinterpret_cast<uint64_t*>(out));
}

void NumberPages::CopyPlain(std::string_view& bytes, int64_t count, char* out) const {
  Expect(count * file_width_ <= std::ssize(bytes));
  if (width_ == file_width_) {
    std::copy_n(bytes.data(), count * width_, out);
  } else {
    Expect(Narrow(bytes.data(), count, reinterpret_cast<int32_t*>(out)));
  }
  bytes.remove_prefix(count * file_width_);
}

template <typename T>
void NumberPages::LookUp(int64_t count, T* out) {
  Expect(indices_.LookUp<T>(dictionary_->span_as<T>(), {out, static_cast<size_t>(count)}));
}

}  // namespace feedline
