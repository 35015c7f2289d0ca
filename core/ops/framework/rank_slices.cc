#include "core/ops/framework/rank_slices.h"

#include <algorithm>

#include "core/ops/framework/traits.h"
#include "core/runtime/order/shared_values.h"
#include "core/tensor/slice.h"

namespace feedline {
namespace {

using First = AxisHints::First;

constexpr std::string_view kSlicingAdvice =
    "so it can't be divided among ranks. Make it with map_per_rank, which runs on each rank's "
    "slice";

// Whether the node's elements come from a zip of batches, whose leaves need not have one batch
// size.
bool ZipsBatches(const Node& node) {
  if (const Traits* const traits = node.header().traits.get()) {
    if (traits->yields == Yields::kBatches) return false;
    if (traits->keeps == Keeps::kFirst && node.inputs().size() > 1) return true;
  }
  return std::any_of(node.inputs().begin(), node.inputs().end(),
                     [](const NodePtr& input) { return ZipsBatches(*input); });
}

// Checks that the leaves of batch number `row` can be cut along their first axis. `whole` has the
// unsliced values of `rows`.
Status CheckFirstSizes(const Node& node, RowsView rows, std::span<const Column> whole, int64_t row,
                       RankSlice slice, SlicingRule slicing) {
  const ElementSpec& element = node.element();
  const std::optional<int64_t> examples = node.CountExamples(rows.Row(row));
  std::optional<int64_t> expected = examples;
  for (size_t i = 0; i < element.leaves.size();
       whole = whole.subspan(element.leaves[i++].parts())) {
    const StatusOr<int64_t> size = CountItems(element.leaves[i], whole, row);
    if (!size.ok()) return BadSpec("{} is a scalar, {}", element.NameLeaf(i), kSlicingAdvice);
    if (!expected) expected = *size;
    if (*size != *expected && slicing == SlicingRule::kBatchAxisOnly &&
        (examples || !ZipsBatches(node))) {
      const std::string other = examples ? fmt::format("the batch has {} examples", *examples)
                                         : fmt::format("{} has {}", element.NameLeaf(0), *expected);
      return BadSpec("{} has the first size {} where {}, {}", element.NameLeaf(i), *size, other,
                     kSlicingAdvice);
    }
    if (slice.refuses_empty && *size < slice.world_size) return TooFewRows(*size, slice.world_size);
  }
  return OkStatus();
}

class RankSliceNode final : public Node {
 public:
  RankSliceNode(NodeHeader header, RankSlice rank, SlicingRule slicing)
      : Node(std::move(header)), rank_(rank), slicing_(slicing) {}

  const Node* SliceBlocker(RowsView /*rows*/, int64_t /*world_size*/) const override {
    return this;
  }
  std::optional<int64_t> CountExamples(RowsView row) const override {
    const std::optional<int64_t> rows = CountRows(input(), row, slicing_);
    return rows ? std::optional(rank_.End(*rows) - rank_.Begin(*rows)) : std::nullopt;
  }

  void FindOrigins(RowsView row, std::optional<int64_t> item, Trace& trace) const override {
    const std::optional<int64_t> rows = CountRows(input(), row, slicing_);
    input().FindOrigins(
        row, item && rows ? std::optional(rank_.Begin(*rows) + *item) : std::nullopt, trace);
  }

 private:
  StatusOr<Columns> Compute(RowsView rows, RankSlice /*slice*/,
                            Evaluation& evaluation) const override {
    return EvaluateSlice(input(), rows, rank_, slicing_, evaluation, evaluation.output);
  }

  const RankSlice rank_;
  const SlicingRule slicing_;
};

}  // namespace

bool IsPerRank(const ElementSpec& element) {
  return !element.leaves.empty() && element.leaves[0].hints.first == First::kPerRank;
}

void MarkPerRank(ElementSpec& element) {
  for (LeafSpec& leaf : element.leaves) leaf.hints.first = First::kPerRank;
}

Status RefuseOtherAxes(const ElementSpec& element) {
  for (size_t i = 0; i < element.leaves.size(); ++i) {
    if (element.leaves[i].hints.first != First::kOther) continue;
    return BadSpec("the first axis of {} is not the batch's, {}", element.NameLeaf(i),
                   kSlicingAdvice);
  }
  return OkStatus();
}

Status TooFewRows(int64_t rows, int64_t world_size) {
  return FailedPrecondition(
      "a batch has only {} rows for {} ranks, so some would get none. Give every batch a "
      "row for each rank: drop_remainder=True drops a short last one, and "
      "batch(..., pad_remainder=True) fills it up. The budget of batch_by_size is for all ranks, "
      "so it must hold one of the largest examples for each",
      rows, world_size);
}

std::optional<int64_t> KnownRows(const ElementSpec& element) {
  std::optional<int64_t> rows;
  for (const LeafSpec& leaf : element.leaves) {
    if (!leaf.shape.has_rank() || leaf.shape.is_scalar() || leaf.hints.first == First::kOther ||
        leaf.hints.first == First::kPerRank)
      return std::nullopt;
    const int64_t size = leaf.shape.dims()[0];
    if (size == kUnknownSize || size != rows.value_or(size)) return std::nullopt;
    rows = size;
  }
  return rows;
}

std::optional<int64_t> CountRows(const Node& node, RowsView row, SlicingRule slicing) {
  // TensorFlow's functions may give any number of rows for a batch.
  const bool may_differ =
      slicing == SlicingRule::kAnyFirstAxis && node.SliceBlocker({}, 1) != nullptr;
  const std::optional<int64_t> examples = may_differ ? std::nullopt : node.CountExamples(row);
  return examples ? examples : KnownRows(node.element());
}

const Node* FindSliceBlocker(const Node& node, RowsView rows, int64_t world_size) {
  for (const LeafSpec& leaf : node.element().leaves) {
    // The dense shape of such a leaf is the largest of the whole batch, which a slice can't tell.
    if (leaf.tensor_class == TensorClass::kSparse && !leaf.shape.is_scalar() &&
        !leaf.shape.WithoutFirst().is_fully_known())
      return &node;
  }
  return node.SliceBlocker(rows, world_size);
}

StatusOr<Columns> EvaluateSlice(const Node& node, RowsView rows, RankSlice slice,
                                SlicingRule slicing, Evaluation& evaluation, Allocator* output) {
  // FindSliceBlocker also finds batches with fewer rows than ranks, so those are checked below.
  if (slice.is_whole() || FindSliceBlocker(node, rows, slice.world_size) == nullptr)
    return node.Evaluate(rows, slice, evaluation, output);
  SharedValues* const shared = evaluation.shared;
  evaluation.has_cut = evaluation.has_cut || shared != nullptr;
  FL_ASSIGN_OR_RETURN(const Columns whole,
                      shared != nullptr ? shared->Evaluate(node, rows, RankSlice(), evaluation)
                                        : node.Evaluate(rows, RankSlice(), evaluation));
  const ItemRange range = [&](int64_t size) {
    return std::pair(slice.Begin(size), slice.End(size));
  };
  std::vector<Columns> cuts;
  for (int64_t row = 0; row < rows.size(); ++row) {
    FL_RETURN_IF_ERROR(node.AddNodeName(CheckFirstSizes(node, rows, whole, row, slice, slicing)));
    StatusOr<Columns> cut = SliceElement(node.element(), whole, row, range, evaluation.memory());
    if (!cut.ok()) return node.AddNodeName(cut.status());
    cuts.push_back(*std::move(cut));
  }
  return Concatenate(cuts, evaluation.memory());
}

StatusOr<NodePtr> MakeRankSlice(const NodePtr& batches, ElementSpec element, RankSlice rank,
                                SlicingRule slicing, int id) {
  FL_RETURN_IF_ERROR(element.RefuseWindows());
  for (size_t i = 0; i < element.leaves.size(); ++i) {
    PartialShape& shape = element.leaves[i].shape;
    if (shape.is_scalar()) {
      return BadSpec(
          "world_size is {}, but {} is a scalar, which ranks can't divide. Batch the pipeline, and "
          "make what is no batch with map_per_rank",
          rank.world_size, element.NameLeaf(i));
    }
    if (!shape.has_rank() || shape.dims()[0] == kUnknownSize) continue;
    shape = shape.WithoutFirst().WithFirst(rank.End(shape.dims()[0]) - rank.Begin(shape.dims()[0]));
  }
  FL_RETURN_IF_ERROR(batches->AddNodeName(RefuseOtherAxes(element)));
  MarkPerRank(element);
  return std::make_shared<RankSliceNode>(
      NodeHeader{.id = id,
                 .name = batches->name(),
                 .op = batches->header().op,
                 .inputs = {batches},
                 .signature = {std::move(element), batches->signature().cardinality},
                 .traits = batches->header().traits},
      rank, slicing);
}

}  // namespace feedline
