// The interface that kernels implement. A kernel's builder checks its operands, infers its results
// and returns a Kernel. The kernel's file registers the builder in `Kernels`.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/content_cache.h"
#include "core/base/philox.h"
#include "core/base/registry.h"
#include "core/base/rules.h"
#include "core/tensor/column.h"
#include "core/tensor/element_spec.h"

namespace feedline {

class DataRoots;
struct PythonAccess;

// One run of a kernel over a block of rows.
struct Call {
  StatusOr<Column> Allocate(DType dtype, Shape row_shape) const {
    return Column::Allocate(dtype, Layout(rows, std::move(row_shape)), memory);
  }

  // Each has `rows` rows, all of one shape, unless the kernel's traits say otherwise.
  std::span<const Column> inputs;
  int64_t rows;
  Allocator& memory;
  // For results that the daemon never reads back as indices or sizes, since this may be shared
  // memory that a trainer can write to.
  Allocator& results;
  // For random kernels: the stream's seed, the step's salt, and a hash of each row's position.
  uint64_t stream_seed;
  uint64_t salt;
  std::span<const uint64_t> row_keys;
  // May be null.
  ContentCache* content = nullptr;
};

struct Operand {
  DType dtype;
  PartialShape shape;
  // The operand's first axis is the element's, which is the batch axis if the element is a batch.
  bool batched = false;
  // The whole leaf, which may be sparse or ragged. `dtype` and `shape` describe only its values.
  LeafSpec leaf;
  std::optional<Column> constant;
};

struct KernelContext {
  Status ExpectOperands(size_t count) const { return ExpectOperands(count, count); }
  Status ExpectOperands(size_t least, size_t most) const;
  // `role` names the operand in the error.
  Status ExpectType(size_t operand, DType dtype, std::string_view role) const;
  Status ExpectIntegers(size_t operand, std::string_view role) const;
  // Checks that the operands [begin, end) have the same dtype.
  Status ExpectSameType(size_t begin, size_t end) const;

  std::vector<Operand> operands;
  // See Step.paths in function.proto.
  std::vector<std::string> paths;
  // Null where no file may be read.
  std::shared_ptr<const DataRoots> roots;
  // Null where no Python function may be called.
  std::shared_ptr<const PythonAccess> python;
  Rules rules;
};

struct Kernel {
  struct Result {
    // Empty for a kernel's only result.
    std::string key;
    LeafSpec spec;
  };
  // Which sparse or ragged operands the kernel takes. With kRagged or kRaggedAndSparse it works
  // value by value, so it is given only the leaf's values, and the leaf keeps its indices. With
  // kWhole it is given every part of every operand.
  enum class Composites : uint8_t { kNone, kRagged, kRaggedAndSparse, kWhole };

  std::vector<Result> results;
  // If set, the kernel is given only these operands, in this order, and has a result for each. The
  // step's results are then all its operands, with these replaced. If there are none, nothing runs.
  std::optional<std::vector<size_t>> replaces;
  // Returns the parts of all results. Pure and thread-safe. It must not block: see
  // core/base/waiting.h.
  std::function<StatusOr<Columns>(const Call&)> run;

  // Item i of every result depends only on item i of the batched operands, so a rank can run the
  // kernel on its own slice.
  bool row_wise = false;
  // The kernel accepts rows of different shapes, and constants that are given as a single row.
  // Otherwise such blocks are run row by row, and constants are tiled.
  bool takes_any_layout = false;
  // How many of the last operands are settings, whose values decide the results' shapes. Each
  // setting is given as a single row, and then any other input may be too. If the rows differ in a
  // setting or in shape, they are run one by one.
  size_t settings = 0;
  Composites composites = Composites::kNone;
  // The kernel needs Call::row_keys. It also sets `needs_stream_seed` if it has no seed of its own.
  bool random = false;
  bool needs_stream_seed = false;
  // Set if the kernel draws where pixels go, from a seed of its own.
  std::optional<uint64_t> moves_by_seed;
  // Runs even if nothing needs its results.
  bool has_effect = false;
  // The results are better kept than computed a second time. See Projection::costly.
  bool costly = false;
  // The kernel may wait for files.
  bool reads_files = false;
  // The kernel waits for Python workers.
  bool calls_python = false;
  // The result is the only operand's values with another shape, and the kernel does not read them.
  bool relabels = false;
  // The first axis of its result is not the first axis of its first operand, as after a transpose.
  bool moves_first_axis = false;
  // A fingerprint of the Python code that the kernel runs, or 0.
  uint64_t code_fingerprint = 0;

  // If set, returns one kernel that does the work of `first` and then of `second`, which is this
  // kernel, or nothing if they can't be fused. The results of `first` are the first operands of
  // `second`, and the fused kernel takes the operands of `first` in their place. It mixes each
  // step's salt into Call::salt. `first_salt` is absent if `first` is itself a fused kernel.
  std::optional<Kernel> (*fuse)(const Kernel& first, std::optional<uint64_t> first_salt,
                                const Kernel& second,
                                std::optional<uint64_t> second_salt) = nullptr;
};

using Kernels = Registry<StatusOr<Kernel>, KernelContext>;

inline std::vector<Kernel::Result> DenseResult(DType dtype, PartialShape shape) {
  return {{"", LeafSpec::Dense(dtype, std::move(shape))}};
}

// Results keyed "0", "1" and so on.
std::vector<Kernel::Result> NumberedResults(const std::vector<LeafSpec>& leaves);

// Counts a negative axis from the end.
StatusOr<size_t> ResolveAxis(int64_t axis, size_t rank);

// Returns the setting's value, or fails unless it has exactly one. `role` names it in the error.
StatusOr<int64_t> Single(const Shape& setting, std::string_view role);

}  // namespace feedline
