#include "core/ops/framework/union_node.h"

#include <algorithm>
#include <map>

#include "core/base/waiting.h"
#include "core/ops/framework/held_values.h"
#include "core/ops/framework/rank_slices.h"
#include "core/tensor/copy.h"

namespace feedline {
namespace {

// Up to this many inputs each evaluate their own rows, so a report shows what each one costs. With
// more, each would have only a row or two of a batch.
constexpr size_t kFewInputs = 16;

NodeHeader WithWidth(NodeHeader header) {
  header.width = 0;
  for (const NodePtr& input : header.inputs)
    header.width = std::max(*header.width, input->width() + 1);
  return header;
}

size_t InputOf(const Ref& tag) {
  const HeldValues* const values = HeldValues::Of(tag);
  return values != nullptr ? values->input : tag.index;
}

// If a leaf's first axis is not the batch axis in one input, the leaf can't be cut, whatever it is
// in the others.
AxisHints::First CommonFirstAxis(AxisHints::First a, AxisHints::First b) {
  using First = AxisHints::First;
  if (a == b) return a;
  return a == First::kOther || b == First::kOther ? First::kOther : First::kUnknown;
}

}  // namespace

UnionNode::UnionNode(NodeHeader header) : Node(WithWidth(std::move(header))) {
  if (inputs().size() <= kFewInputs) return;
  std::map<uint64_t, int> first_by_key;
  for (int i = 0; i < std::ssize(inputs()); ++i) {
    const std::optional<uint64_t> key = input(i).header().values_key;
    evaluators_.push_back(key ? first_by_key.try_emplace(*key, i).first->second : i);
  }
}

std::optional<WindowSource> UnionNode::FindWindow(size_t leaf) const {
  std::optional<WindowSource> source =
      inputs().size() == 1 ? input().FindWindow(leaf) : std::nullopt;
  if (source) ++source->ref;
  return source;
}

void UnionNode::AddRows(int input, Rows& rows, int64_t begin, int64_t end, const RowDataPtr& values,
                        Rows& out) const {
  for (int64_t row = begin; row < end; ++row) {
    out.Add({values, values != nullptr ? row : input});
    out.MoveIn(rows.row(row));
    for (int64_t filled = rows.width() + 1; filled < width(); ++filled) out.Add({});
  }
}

const Node* UnionNode::SliceBlocker(RowsView rows, int64_t world_size) const {
  for (const NodePtr& input : inputs()) {
    if (const Node* blocker = input->SliceBlocker({}, world_size)) return blocker;
  }
  for (int64_t i = 0; i < rows.size(); ++i) {
    if (rows[i].data != nullptr) return this;
    if (const Node* blocker = input(rows[i].index).SliceBlocker(rows.Row(i).After(1), world_size))
      return blocker;
  }
  return nullptr;
}

std::optional<int64_t> UnionNode::CountExamples(RowsView row) const {
  return input(InputOf(row[0])).CountExamples(row.After(1));
}

void UnionNode::FindOrigins(RowsView row, std::optional<int64_t> item, Trace& trace) const {
  input(InputOf(row[0])).FindOrigins(row.After(1), item, trace);
}

StatusOr<Columns> UnionNode::Compute(RowsView rows, RankSlice slice, Evaluation& evaluation) const {
  StatusOr<Columns> columns = ComputeBy(evaluators_, rows, slice, evaluation);
  if (columns.ok() || evaluators_.empty() || IsWaiting()) return columns;
  // A store's error has been retried already. Any other must name the input that has the row.
  if (KindOf(columns.status()) == ErrorKind::kTransient) return columns;
  return ComputeBy({}, rows, slice, evaluation);
}

// Each evaluator runs once, for all of its rows.
StatusOr<Columns> UnionNode::ComputeBy(std::span<const int> evaluators, RowsView rows,
                                       RankSlice slice, Evaluation& evaluation) const {
  struct Own {
    Rows rows;
    Columns values;
  };
  std::map<int64_t, Own> by_input;
  std::vector<PickedRow> picks;
  for (int64_t i = 0; i < rows.size(); ++i) {
    const Ref& tag = rows[i];
    if (const HeldValues* values = HeldValues::Of(tag)) {
      picks.push_back({&values->columns, tag.index});
      continue;
    }
    const int64_t number = evaluators.empty() ? tag.index : evaluators[tag.index];
    Own& own = by_input.try_emplace(number, Own{Rows(input(number).width())}).first->second;
    picks.push_back({&own.values, own.rows.size()});
    own.rows.CopyIn(rows.Row(i).After(1));
  }
  for (auto& [number, own] : by_input) {
    Allocator* const output = own.rows.size() == rows.size() ? evaluation.output : nullptr;
    FL_ASSIGN_OR_RETURN(own.values,
                        input(number).Evaluate(own.rows.view(), slice, evaluation, output));
  }
  return GatherRows(picks, evaluation.results());
}

StatusOr<ElementSpec> CommonElement(const OpContext& context, Shapes shapes) {
  ElementSpec common = context.element();
  for (size_t later = 1; later < context.inputs.size(); ++later) {
    const ElementSpec& element = context.inputs[later].element;
    for (size_t earlier = 0; earlier < (shapes == Shapes::kMayDiffer ? 1 : later); ++earlier) {
      const ElementSpec& other = context.inputs[earlier].element;
      const auto agree = [&](LeafSpec a, const LeafSpec& b) {
        const bool compatible = std::exchange(a.shape, b.shape).IsCompatibleWith(b.shape);
        return a == b && (compatible || shapes == Shapes::kMayDiffer);
      };
      if (element.structure == other.structure &&
          std::equal(element.leaves.begin(), element.leaves.end(), other.leaves.begin(), agree)) {
        continue;
      }
      return BadSpec(
          R"(input "{}" yields {}, but input "{}" yields {}. Their structures and types{} must agree)",
          context.header.inputs[earlier]->name(), other.ToString(),
          context.header.inputs[later]->name(), element.ToString(),
          shapes == Shapes::kMayDiffer ? "" : ", and their shapes,");
    }
    if (IsPerRank(element) != IsPerRank(common))
      return BadSpec("only some of its inputs end in map_per_rank. Put that after it");
    for (size_t i = 0; i < common.leaves.size(); ++i) {
      AxisHints::First& first = common.leaves[i].hints.first;
      first = CommonFirstAxis(first, element.leaves[i].hints.first);
      common.leaves[i].shape = common.leaves[i].shape.RelaxedTo(element.leaves[i].shape);
    }
  }
  return common;
}

}  // namespace feedline
