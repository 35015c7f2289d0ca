#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include <arrow/buffer.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>

#include "core/formats/tables/dictionary_indices.h"

namespace feedline {

// The levels and the values in the pages of one column chunk of numbers. Its calls throw if the
// pages are not as expected, as Arrow's do.
class NumberPages {
 public:
  // A value has `file_width` bytes in the file, and `width` once it is read. If `is_snappy`, the
  // pages are still compressed.
  NumberPages(std::unique_ptr<parquet::PageReader> pages, bool is_snappy,
              const parquet::ColumnDescriptor& column, int64_t file_width, int64_t width,
              arrow::MemoryPool* pool);

  // Goes to the next data page, and returns how many levels it has. Returns 0 after the last.
  int64_t Next();

  // 0 until the first page, or if there is no dictionary.
  int64_t dictionary_bytes() const { return dictionary_ != nullptr ? dictionary_->size() : 0; }

  // The rest is about the current page.
  // Whether each level stands for a row that has one value.
  bool is_dense() const { return is_dense_; }
  void ReadLevels(int count, int16_t* repetition, int16_t* definition);
  void ReadValues(int64_t count, char* out);

 private:
  std::string_view Decompress(std::string_view bytes, std::unique_ptr<arrow::Buffer>& buffer) const;
  void TakeDictionary(const parquet::DictionaryPage& page);
  // These return the page's values.
  std::string_view TakeLevels(const parquet::DataPageV1& page);
  std::string_view TakeLevels(const parquet::DataPageV2& page);
  void CopyPlain(std::string_view& bytes, int64_t count, char* out) const;
  template <typename T>
  void LookUp(int64_t count, T* out);

  std::unique_ptr<parquet::PageReader> pages_;
  const bool is_snappy_;
  const int16_t max_repetition_;
  const int16_t max_definition_;
  const int64_t file_width_;
  const int64_t width_;
  arrow::MemoryPool* const pool_;
  std::unique_ptr<arrow::Buffer> dictionary_;

  std::shared_ptr<parquet::Page> page_;
  std::unique_ptr<arrow::Buffer> decompressed_;
  bool is_dense_ = false;
  parquet::LevelDecoder repetition_;
  parquet::LevelDecoder definition_;
  // The values that are left, if they are plain. Otherwise `indices_` has them.
  std::optional<std::string_view> plain_;
  DictionaryIndices indices_;
};

inline void Expect(bool is_as_expected) {
  if (!is_as_expected) throw parquet::ParquetException("a page of numbers is irregular");
}

}  // namespace feedline
