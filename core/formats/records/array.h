// NumPy (.npy) and IDX files, told apart by content and compressed or not. A record is one slice
// along the first axis.
#pragma once

#include <memory>

#include "core/formats/records/record_run.h"
#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

namespace feedline {

struct ArrayHeader {
  bool operator==(const ArrayHeader&) const = default;

  DType dtype = DType::kUInt8;
  bool big_endian = false;
  // The first axis varies fastest, so each row is spread over the whole file.
  bool is_fortran = false;
  Shape shape;
  int64_t data_offset = 0;
};

// The array has at least one axis.
StatusOr<ArrayHeader> ReadArrayHeader(File file);

// Takes all bytes of a .npy file, and checks that they hold what the header declares.
StatusOr<ArrayHeader> ParseNpy(std::string_view bytes);

// Fails unless the file still has that header. `allocator` must outlive the reader.
StatusOr<std::unique_ptr<RecordReader>> ReadArray(File file, const ArrayHeader& header,
                                                  Allocator& allocator);

}  // namespace feedline
