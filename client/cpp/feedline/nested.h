// Tuples, named tuples and dicts of anything.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "feedline/v1/tensor.pb.h"

namespace feedline::client {

template <typename T>
struct Nested {
  // Both throw std::out_of_range if there is no such item.
  const Nested& operator[](size_t index) const { return items.at(index); }
  const Nested& operator[](std::string_view key) const {
    return items.at(std::find(keys.begin(), keys.end(), key) - keys.begin());
  }

  v1::Structure::Kind kind = v1::Structure::LEAF;
  // Set if `kind` is LEAF.
  std::optional<T> leaf;
  std::vector<Nested> items;
  std::vector<std::string> keys;
  std::string type_name;
};

// Calls `next_leaf()` once for each leaf, in order.
template <typename NextLeaf>
auto BuildNested(const v1::Structure& structure, NextLeaf&& next_leaf)
    -> Nested<decltype(next_leaf())> {
  Nested<decltype(next_leaf())> nested = {
      .kind = structure.kind(),
      .keys = {structure.keys().begin(), structure.keys().end()},
      .type_name = structure.type_name()};
  if (structure.kind() == v1::Structure::LEAF) nested.leaf = next_leaf();
  for (const v1::Structure& item : structure.items())
    nested.items.push_back(BuildNested(item, next_leaf));
  return nested;
}

// Gives one value for each leaf of `spec`, such as a batch's, their nesting.
template <typename T>
Nested<T> Nest(const v1::ElementSpec& spec, const std::vector<T>& leaves) {
  return BuildNested(spec.structure(),
                     [&, next = size_t{0}]() mutable { return leaves.at(next++); });
}

inline Nested<v1::TensorClass> GetOutputClasses(const v1::ElementSpec& spec) {
  return BuildNested(spec.structure(),
                     [&, next = 0]() mutable { return spec.leaves(next++).tensor_class(); });
}

inline Nested<v1::DType> GetOutputTypes(const v1::ElementSpec& spec) {
  return BuildNested(spec.structure(),
                     [&, next = 0]() mutable { return spec.leaves(next++).dtype(); });
}

inline Nested<v1::Shape> GetOutputShapes(const v1::ElementSpec& spec) {
  return BuildNested(spec.structure(),
                     [&, next = 0]() mutable { return spec.leaves(next++).shape(); });
}

}  // namespace feedline::client
