// A node each of whose rows comes from one of several inputs, and may already have its value.
#pragma once

#include <memory>

#include "core/ops/framework/op.h"

namespace feedline {

// A row is a tag, then the input's Refs, then padding up to the widest input. The tag is a Ref to
// HeldValues if the row has been evaluated. Otherwise it has no data, and its index is the input's
// number.
class UnionNode : public Node {
 public:
  explicit UnionNode(NodeHeader header);

  // Moves [begin, end) of `rows`, which came from input number `input`, to `out` with their tags.
  // `values` is null, or else the HeldValues of `rows`.
  void AddRows(int input, Rows& rows, int64_t begin, int64_t end, const RowDataPtr& values,
               Rows& out) const;

  std::optional<WindowSource> FindWindow(size_t leaf) const override;
  const Node* SliceBlocker(RowsView rows, int64_t world_size) const override;
  std::optional<int64_t> CountExamples(RowsView row) const override;
  void FindOrigins(RowsView row, std::optional<int64_t> item, Trace& trace) const override;

 private:
  StatusOr<Columns> Compute(RowsView rows, RankSlice slice, Evaluation& evaluation) const override;
  // Evaluates the rows of input i by input `evaluators[i]`, or by i itself if that is empty.
  StatusOr<Columns> ComputeBy(std::span<const int> evaluators, RowsView rows, RankSlice slice,
                              Evaluation& evaluation) const;

  // For each of many inputs, the first that has its `values_key`.
  std::vector<int> evaluators_;
};

enum class Shapes : uint8_t { kMustBeCompatible, kMayDiffer };

// The element spec that fits the elements of all inputs. Fails unless their nesting, tensor classes
// and dtypes agree.
StatusOr<ElementSpec> CommonElement(const OpContext& context, Shapes shapes);

}  // namespace feedline
