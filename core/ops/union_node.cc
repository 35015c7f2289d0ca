#include "core/ops/union_node.h"

#include <algorithm>

namespace feedline {
namespace {

// A tag either refers to a row of these, or has no holder and gives the input's number.
class Values final : public Holder {
 public:
  Values(int input, Columns columns, int64_t rows)
      : Holder(rows > 1), input(input), columns(std::move(columns)) {}

  static const Values* Of(const Ref& tag) { return static_cast<const Values*>(tag.holder.get()); }

  StatusOr<Ref> CopyOut(int64_t index, MemoryBudget& memory) const override {
    Columns own;
    for (const Column& column : columns) {
      FL_ASSIGN_OR_RETURN(own.emplace_back(), DeepCopy(column.Row(index), memory));
    }
    return Ref{std::make_shared<Values>(input, std::move(own), 1), 0};
  }

  const int input;
  const Columns columns;
};

// The end of the rows from `begin` that can be had in one piece.
int64_t EndOfPiece(RowsView rows, int64_t begin) {
  const Ref& first = rows[begin];
  int64_t end = begin + 1;
  while (end < rows.size() && rows[end].holder == first.holder &&
         rows[end].index == first.index + (first.holder != nullptr ? end - begin : 0)) {
    ++end;
  }
  return end;
}

NodeHeader WithWidth(NodeHeader header) {
  header.width = 0;
  for (const NodePtr& input : header.inputs)
    header.width = std::max(*header.width, input->width() + 1);
  return header;
}

}  // namespace

UnionNode::UnionNode(NodeHeader header) : Node(WithWidth(std::move(header))) {}

std::shared_ptr<const Holder> UnionNode::HoldValues(int input, const Evaluated& evaluated) {
  return std::make_shared<Values>(input, evaluated.columns, evaluated.good_rows);
}

void UnionNode::AddRows(int input, Rows& rows, int64_t begin, int64_t end,
                        const std::shared_ptr<const Holder>& values, Rows& out) const {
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
    if (rows[i].holder != nullptr) return this;
    if (const Node* blocker = input(rows[i].index).SliceBlocker(rows.Row(i).After(1), world_size))
      return blocker;
  }
  return nullptr;
}

std::string UnionNode::Locate(RowsView row, std::optional<int64_t> item) const {
  const Values* const values = Values::Of(row[0]);
  return input(values != nullptr ? values->input : row[0].index).Locate(row.After(1), item);
}

StatusOr<Columns> UnionNode::Compute(RowsView rows, Share share, Work& work) const {
  std::vector<Columns> pieces;
  for (int64_t begin = 0, end = 0; begin < rows.size(); begin = end) {
    end = EndOfPiece(rows, begin);
    const Ref& tag = rows[begin];
    if (const Values* values = Values::Of(tag)) {
      pieces.push_back(RowsOf(values->columns, tag.index, tag.index + end - begin));
    } else {
      FL_ASSIGN_OR_RETURN(pieces.emplace_back(),
                          input(tag.index).Evaluate(rows.Range(begin, end).After(1), share, work));
    }
  }
  return Concatenate(pieces, work.memory());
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
      return InvalidArgument(
          R"(input "{}" yields {}, but input "{}" yields {}. Their structures and types{} must agree)",
          context.header.inputs[earlier]->name(), other.ToString(),
          context.header.inputs[later]->name(), element.ToString(),
          shapes == Shapes::kMayDiffer ? "" : ", and their shapes,");
    }
    for (size_t i = 0; i < common.leaves.size(); ++i) {
      common.leaves[i].shape = common.leaves[i].shape.RelaxedTo(element.leaves[i].shape);
    }
  }
  return common;
}

}  // namespace feedline
