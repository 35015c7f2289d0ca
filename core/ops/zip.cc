// One element of each input at a time, until any of them ends.
#include <algorithm>

#include "core/ops/op.h"
#include "core/tensor/spec_proto.h"

namespace feedline {
namespace {

class Zip final : public Iterator {
 public:
  Zip(const Node& node, OrderContext& context, uint64_t pass) {
    for (const NodePtr& input : node.inputs())
      lanes_.push_back({input->Open(context, pass), Rows(input->width())});
  }

  void Visit(Position& position) override {
    for (Lane& lane : lanes_) position.Require(lane.waiting.empty()).Input(*lane.input);
  }

 private:
  struct Lane {
    std::unique_ptr<Iterator> input;
    // Rows that the other inputs have yet to match.
    Rows waiting;
    bool ended = false;
  };

  Step Produce(int64_t max_rows, Rows* out) override {
    int64_t rows = std::min(max_rows, kMaxBlockRows);
    bool ended = false;
    // As in TensorFlow, the inputs after one that has ended are still read once, which may draw
    // seeds.
    for (Lane& lane : lanes_) {
      if (lane.waiting.empty() && !lane.ended) {
        Step step = lane.input->Next(ended ? 1 : rows, lane.waiting);
        lane.ended = step.ended() || (ended && step.failed());
        if (!lane.ended && step.rows == 0) return step;
      }
      ended = ended || lane.ended;
      rows = std::min(rows, lane.waiting.size());
    }
    if (ended) return Step::End();
    for (int64_t i = 0; out != nullptr && i < rows; ++i) {
      for (Lane& lane : lanes_) out->MoveIn(lane.waiting.row(i));
    }
    for (Lane& lane : lanes_) lane.waiting.DropFront(rows);
    return Step::Produced(rows);
  }

  std::vector<Lane> lanes_;
};

class ZipNode final : public Node {
 public:
  using Node::Node;

  std::unique_ptr<Iterator> Open(OrderContext& context, uint64_t pass) const override {
    return std::make_unique<Zip>(*this, context, pass);
  }

  const Node* SliceBlocker(RowsView rows, int64_t world_size) const override {
    RowsView own = rows;
    for (const NodePtr& input : inputs()) {
      if (const Node* blocker = input->SliceBlocker(own, world_size)) return blocker;
      // Slices of batches that differ in size could broadcast together where the batches can't.
      for (int64_t i = 0; i < rows.size(); ++i) {
        if (input->CountExamples(own.Row(i)) != CountExamples(rows.Row(i))) return this;
      }
      own = own.After(input->width());
    }
    return nullptr;
  }

  std::string Locate(RowsView row, std::optional<int64_t> item) const override {
    std::string places;
    for (const NodePtr& input : inputs()) {
      const std::string place = input->Locate(row, item);
      places += (places.empty() || place.empty() ? "" : " with ") + place;
      row = row.After(input->width());
    }
    return places;
  }

 private:
  StatusOr<Columns> Compute(RowsView rows, Share share, Work& work) const override {
    Columns columns;
    for (const NodePtr& input : inputs()) {
      FL_ASSIGN_OR_RETURN(const Columns parts, input->Evaluate(rows, share, work));
      columns.insert(columns.end(), parts.begin(), parts.end());
      rows = rows.After(input->width());
    }
    return columns;
  }
};

int64_t Shorter(int64_t a, int64_t b) {
  if (a == kUnknownCardinality || b == kUnknownCardinality) return kUnknownCardinality;
  return a == kInfinite || b == kInfinite ? std::max(a, b) : std::min(a, b);
}

StatusOr<NodePtr> Build(const v1::Zip& spec, OpContext& context) {
  Structure structure = Structure::Tuple(context.inputs.size());
  if (spec.has_structure()) {
    FL_ASSIGN_OR_RETURN(structure, FromProto(spec.structure(), context.inputs.size()));
  }
  Signature signature = {.cardinality = kInfinite};
  std::vector<Structure> subtrees;
  for (const auto& [element, cardinality] : context.inputs) {
    subtrees.push_back(element.structure);
    signature.element.leaves.insert(signature.element.leaves.end(), element.leaves.begin(),
                                    element.leaves.end());
    signature.cardinality = Shorter(signature.cardinality, cardinality);
  }
  signature.element.structure = structure.Grafted(subtrees);
  NodeHeader header = context.Header(signature);
  header.width = 0;
  for (const NodePtr& input : header.inputs) *header.width += input->width();
  return std::make_shared<ZipNode>(std::move(header));
}

const bool kRegistered = Ops::Add(Build);

}  // namespace
}  // namespace feedline
