// What a stream delivers.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "feedline/v1/tensor.pb.h"

namespace feedline::client {

// A dense, row-major tensor. Copies share its bytes, which are aligned to 64 and writable.
struct Tensor {
  int64_t size() const;

  // T must be the type of `dtype`: uint16_t for the bits of float16 and bfloat16.
  template <typename T>
  std::span<T> values() const {
    return {reinterpret_cast<T*>(bytes.get()), static_cast<size_t>(size())};
  }
  // For STRING. The views point into the tensor.
  std::vector<std::string_view> strings() const;

  v1::DType dtype = v1::DTYPE_UNSPECIFIED;
  std::vector<int64_t> shape;
  std::shared_ptr<char> bytes;
  int64_t byte_size = 0;
};

// One leaf of a batch. A ragged leaf of ragged rank 0 arrives as a TENSOR.
struct Value {
  // A dense leaf itself, a sparse one's values, or a ragged one's flat values.
  const Tensor& values() const {
    return tensor_class == v1::SPARSE_TENSOR ? parts[1] : parts.back();
  }
  // For SPARSE_TENSOR.
  const Tensor& indices() const { return parts[0]; }
  const Tensor& dense_shape() const { return parts[2]; }
  // For RAGGED_TENSOR, outermost first.
  std::span<const Tensor> row_splits() const { return {parts.data(), parts.size() - 1}; }

  v1::TensorClass tensor_class = v1::TENSOR;
  std::vector<Tensor> parts;
};

struct Batch {
  int64_t index = 0;
  int64_t epoch = 0;
  // In the order of the element spec's leaves. Nest() gives them their nesting.
  std::vector<Value> leaves;
};

}  // namespace feedline::client
