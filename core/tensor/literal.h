// Values that a spec spells out, checked and turned into columns of one row.
#pragma once

#include <optional>

#include "core/tensor/column.h"
#include "core/tensor/element_spec.h"
#include "feedline/v1/tensor.pb.h"

namespace feedline {

// A literal that names no dtype takes `if_untyped`, or else the usual one for its values.
StatusOr<Column> ReadLiteral(const v1::Tensor& tensor, std::optional<DType> if_untyped = {});

struct LeafLiteral {
  LeafSpec spec;
  Columns parts;
};

StatusOr<LeafLiteral> ReadLiteral(const v1::Leaf& leaf);

}  // namespace feedline
