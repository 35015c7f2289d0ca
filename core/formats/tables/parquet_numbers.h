// Decodes the Parquet columns that wide tables mostly have: numbers, and lists of numbers. Arrow
// parses the pages' headers and levels. What this adds is that 64-bit integers which fit
// in 32 bits stay narrow, which halves the memory that every later step goes through.
#pragma once

#include <memory>
#include <vector>

#include <arrow/io/interfaces.h>
#include <arrow/result.h>
#include <parquet/metadata.h>
#include <parquet/properties.h>

#include "core/formats/tables/arrow_pool.h"
#include "core/formats/tables/table.h"
#include "core/io/stores/read_ahead.h"

namespace feedline {

// Reads one column of one row group. Like Arrow's, its calls may throw. It may refuse odd pages
// that Arrow's reader would take, so that reader has the last word on damage.
class NumberReader {
 public:
  // Null if the column is of another kind. `column` and `pool` must outlive the result.
  static std::unique_ptr<NumberReader> Open(const TableField& field,
                                            const parquet::ColumnDescriptor& column,
                                            const parquet::ColumnChunkMetaData& chunk, int64_t rows,
                                            std::shared_ptr<arrow::io::RandomAccessFile> file,
                                            parquet::ReaderProperties properties, ArrowPool& pool);
  virtual ~NumberReader() = default;

  // The arrays of the next `rows` rows. Their memory is added to `buffers`. Each call must ask for
  // as many rows as the first, or for all that are left.
  virtual std::vector<TableArray> Read(int64_t rows, bool may_decode_ahead,
                                       std::vector<Buffer>& buffers) = 0;
};

// Where a column's pages are in its file.
ByteRange RangeOf(const parquet::ColumnChunkMetaData& chunk);

}  // namespace feedline
