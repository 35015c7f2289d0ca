// TensorFlow's functions as function graphs.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "core/tensor/column.h"
#include "core/tfdata/graph.h"
#include "feedline/v1/function.pb.h"

namespace feedline::tfdata {

bool IsFunctionOp(const std::string& op);

// The function takes an element whose components have `shapes`, then the constants `captured`.
// Whatever depends only on constants is folded.
StatusOr<v1::Function> TranslateFunction(const tfcompat::Function& function,
                                         std::span<const PartialShape> shapes,
                                         std::span<const Column> captured, Allocator& memory);

}  // namespace feedline::tfdata
