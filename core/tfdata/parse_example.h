// ParseExampleV2, whose sparse and ragged features come in parts that later ops join again.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "core/tensor/column.h"
#include "core/tfdata/graph.h"
#include "feedline/v1/function.pb.h"

namespace feedline::tfdata {

// What a tensor of a TensorFlow function has become.
struct Value {
  // In the function graph.
  std::string name;
  std::optional<Column> constant;
  // Set if the tensor is only that part of the named value. See LeafSpec.
  std::optional<int> part;
  // Known only for the function's arguments.
  PartialShape shape;
};

// Adds the node's outputs to `values`. The step must take the node's name.
StatusOr<v1::ParseExample> TranslateParseExample(const tfcompat::Node& node,
                                                 std::span<const Value> inputs,
                                                 std::map<std::string, Value>& values);

// For SerializeSparse and RaggedTensorToVariant.
StatusOr<Value> JoinParts(const tfcompat::Node& node, std::span<const Value> parts);

}  // namespace feedline::tfdata
