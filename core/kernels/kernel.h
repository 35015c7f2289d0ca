// What a kernel's file needs: it checks its operands, infers its results and registers itself.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/runtime/philox.h"
#include "core/runtime/registry.h"
#include "core/tensor/column.h"
#include "core/tensor/element_spec.h"

namespace feedline {

// One run of a kernel over a block of rows.
struct Call {
  StatusOr<Column> Allocate(DType dtype, Shape row_shape) const {
    return Column::Allocate(dtype, Layout(rows, std::move(row_shape)), memory);
  }

  // Each has `rows` rows, all of one shape, unless the kernel's traits say otherwise.
  std::span<const Column> inputs;
  int64_t rows;
  Allocator& memory;
  // For random kernels: the stream's seed, the step's salt, and a hash of each row's position.
  uint64_t stream_seed;
  uint64_t salt;
  std::span<const uint64_t> row_keys;
};

struct Operand {
  DType dtype;
  PartialShape shape;
  // Its first axis is that of the element: the batch's, if the element is a batch.
  bool batched = false;
};

struct KernelContext {
  Status ExpectOperands(size_t count) const;

  std::vector<Operand> operands;
};

struct Kernel {
  struct Result {
    // Empty for a kernel's only result.
    std::string key;
    LeafSpec spec;
  };
  enum class Composites : uint8_t { kNone, kRagged, kRaggedAndSparse };

  std::vector<Result> results;
  // Returns the parts of all results. Pure and thread-safe.
  std::function<StatusOr<Columns>(const Call&)> run;

  // Item i of every result depends only on item i of the batched operands, so a rank can run the
  // kernel on its own slice.
  bool row_wise = false;
  // Copes with rows of different shapes, and with constants given as a single row. For other
  // kernels such blocks are run row by row, and constants are tiled.
  bool takes_any_layout = false;
  // Works value by value, so it can run on the values of a composite and keep its indices.
  Composites composites = Composites::kNone;
  // Needs Call::row_keys; `needs_stream_seed` if it has no seed of its own.
  bool random = false;
  bool needs_stream_seed = false;
};

using Kernels = Registry<StatusOr<Kernel>, KernelContext>;

inline std::vector<Kernel::Result> DenseResult(DType dtype, PartialShape shape) {
  return {{"", LeafSpec::Dense(dtype, std::move(shape))}};
}

inline Status KernelContext::ExpectOperands(size_t count) const {
  if (operands.size() == count) return OkStatus();
  return InvalidArgument("it takes {} inputs, not {}", count, operands.size());
}

}  // namespace feedline
