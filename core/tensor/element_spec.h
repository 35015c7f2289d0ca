// What is known of a pipeline's elements before any data is read.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

namespace feedline {

// The numbers are those of the TensorClass proto.
enum class TensorClass : uint8_t { kDense, kSparse, kRagged };

// "Tensor", "SparseTensor" or "RaggedTensor".
std::string_view NameOf(TensorClass tensor_class);

// What a tensor is to the image transforms. The numbers are those of the TensorRole proto.
enum class Role : uint8_t { kNone, kMask, kBoxes, kKeypoints, kLabels, kClip };

// A step that draws where an image's pixels go, from a seed of its own.
struct SeededMove {
  bool operator==(const SeededMove&) const = default;

  // A hash of the kind of step and the seed.
  uint64_t seed;
  // The image's AxisHints::origin.
  uint64_t origin;
};

// What the plan knows of a leaf's meaning. It is no part of the leaf's type.
struct AxisHints {
  enum class First : uint8_t {
    kUnknown,
    // The first axis counts the examples of a batch.
    kBatch,
    // The first axis is known to count something else.
    kOther,
    // The leaf already belongs to one rank, and is never sliced.
    kPerRank,
  };

  bool operator==(const AxisHints& /*other*/) const { return true; }

  First first = First::kUnknown;
  // The last three axes are channels, height and width.
  bool has_channels_first = false;
  Role role = Role::kNone;
  // Equal for leaves that were computed from the same value, such as two crops of one image. 0 if
  // no function has seen the leaf yet.
  uint64_t origin = 0;
  // The steps that it has come through.
  std::vector<SeededMove> seeded_moves;
};

// A leaf's value is one or more dense parts.
//   dense:   the tensor
//   sparse:  indices [entries, rank], values [entries], dense shape [rank]
//   ragged:  `ragged_rank` vectors of row splits, outermost first, then the flat values
// A window is a dataset of such leaves. It has no parts, since its rows hold references instead.
struct LeafSpec {
  static LeafSpec Dense(DType dtype, PartialShape shape) {
    return {.dtype = dtype, .shape = std::move(shape)};
  }

  bool is_dense() const { return tensor_class == TensorClass::kDense && !window; }
  int parts() const {
    return window ? 0 : tensor_class == TensorClass::kSparse ? 3 : ragged_rank + 1;
  }
  int values_part() const { return tensor_class == TensorClass::kSparse ? 1 : ragged_rank; }
  DType part_dtype(int part) const { return part == values_part() ? dtype : index_dtype; }
  PartialShape values_shape() const;

  // Such as "uint8 [256, 784]" or "sparse int64 [?]".
  std::string ToString() const;
  bool operator==(const LeafSpec&) const = default;

  TensorClass tensor_class = TensorClass::kDense;
  DType dtype = DType::kInt64;
  PartialShape shape;
  int ragged_rank = 0;
  // The dtype of row splits. Sparse indices are always int64.
  DType index_dtype = DType::kInt64;
  bool window = false;
  AxisHints hints;
};

// How leaves nest. They are numbered depth first.
struct Structure {
  // The numbers are those of the Structure proto.
  enum class Kind : uint8_t { kLeaf, kTuple, kNamedTuple, kDict };

  // A single leaf alone, or else a tuple.
  static Structure Flat(size_t leaves);
  static Structure Tuple(size_t leaves);

  size_t CountLeaves() const;
  size_t Depth() const;
  // With each leaf replaced by the structure of the same number.
  Structure Grafted(const std::vector<Structure>& subtrees) const;
  // How to reach each leaf, such as `[0]["image"]`.
  std::vector<std::string> LeafPaths() const;
  // Python's notation, with `leaf_text(number)` at each leaf.
  std::string ToString(const std::function<std::string(size_t)>& leaf_text) const;
  bool operator==(const Structure&) const = default;

  Kind kind = Kind::kLeaf;
  std::vector<Structure> items;
  std::vector<std::string> keys;
  std::string type_name;
};

struct ElementSpec {
  static ElementSpec Single(LeafSpec leaf) { return {.leaves = {std::move(leaf)}}; }

  // For messages: `component [0]["image"]`, or "the element" if that is a single leaf.
  std::string NameLeaf(size_t leaf) const;
  // The number of parts of the leaves before `leaf`, which may be leaves.size().
  size_t FirstPart(size_t leaf) const;
  // Fails if any leaf is a window. For operators that need the elements' values.
  Status RefuseWindows() const;
  std::string ToString() const;

  Structure structure;
  std::vector<LeafSpec> leaves;
};

}  // namespace feedline
