// The slices of each element along its first axis.
#include "core/ops/batching/unbatch.h"

#include "core/ops/framework/evaluating_reader.h"
#include "core/ops/framework/held_values.h"
#include "core/ops/framework/passes.h"
#include "core/ops/framework/replayed.h"
#include "core/runtime/cursor/cursor.h"

namespace feedline {
namespace {

class UnbatchIterator final : public SteppingIterator {
 public:
  UnbatchIterator(const Node& node, const Permit& permit, uint64_t pass)
      : SteppingIterator(permit.context), node_(node), batches_(node.input(), permit, pass) {}

  Step CatchUp() override {
    if (Step step = batches_.CatchUp(kept_); !step.ended() || kept_.empty()) return step;
    if (Step step = TakeBatch(); slices_ == nullptr) return step;
    return next_ < slices_->count() ? Step::End() : Step::Failed(DamagedCursor());
  }

 private:
  void SaveOrRestoreSteps(Position& position) override {
    kept_.clear();
    if (!is_used_up()) kept_ = {batches_.number() - 1};
    batches_.SaveOrRestore(position, kept_);
    position.Count(next_).Require(kept_.size() <= 1).NeedsCatchUp(*this);
  }

  bool is_used_up() const { return slices_ == nullptr || next_ == slices_->count(); }

  Slices::Whole WholeRow() {
    const auto row = std::make_shared<Rows>(node_.input().width());
    row->MoveIn(batches_.refs());
    const auto slices = Slices::Of(node_.input().element(), batches_.Values());
    const bool are_examples =
        slices.ok() && node_.input().CountExamples(row->view()) == (*slices)->count();
    return {row, are_examples ? std::optional<int64_t>(0) : std::nullopt};
  }

  Step TakeBatch() {
    if (Step step = batches_.Fill(); step.rows == 0) return step;
    StatusOr<std::shared_ptr<const Slices>> slices =
        Slices::Of(node_.input().element(), batches_.Values(),
                   context_.keeps_origins() ? WholeRow() : Slices::Whole());
    batches_.Pop();
    if (!slices.ok()) return node_.Fail(slices.status());
    slices_ = *std::move(slices);
    return Step::Again();
  }

  Step TakeStep(int64_t max_rows, Rows* out) override {
    if (is_used_up()) {
      slices_ = nullptr;
      next_ = 0;
      if (Step step = TakeBatch(); slices_ == nullptr) return step;
    }
    const int64_t rows = std::min(max_rows, slices_->count() - next_);
    if (out != nullptr) out->AddRange(slices_, next_, rows);
    next_ += rows;
    return Step::Produced(rows);
  }

  const Node& node_;
  ValueReader batches_;
  std::shared_ptr<const Slices> slices_;
  int64_t next_ = 0;
  std::vector<int64_t> kept_;
};

class UnbatchNode final : public HeldNode {
 public:
  explicit UnbatchNode(NodeHeader header) : HeldNode(std::move(header), Holds::kSlices) {}

  std::unique_ptr<Iterator> Open(const Permit& permit, uint64_t pass) const override {
    return std::make_unique<UnbatchIterator>(*this, permit, pass);
  }

  void FindOrigins(RowsView row, std::optional<int64_t> /*item*/, Trace& trace) const override {
    const auto& [whole, first] = static_cast<const Slices&>(*row[0].data).origin;
    if (whole != nullptr)
      input().FindOrigins(whole->view(),
                          first ? std::optional(*first + row[0].index) : std::nullopt, trace);
  }
};

int64_t CountSlices(const Signature& input) {
  if (input.cardinality < 0) return input.cardinality;
  for (const LeafSpec& leaf : input.element.leaves) {
    const int64_t size = leaf.tensor_class != TensorClass::kSparse && leaf.shape.has_rank()
                             ? leaf.shape.dims()[0]
                             : kUnknownSize;
    if (size != kUnknownSize)
      return size > 0 ? RepeatedCardinality(input.cardinality, size) : kUnknownCardinality;
  }
  return kUnknownCardinality;
}

StatusOr<NodePtr> BuildUnbatch(const v1::Unbatch& /*spec*/, OpContext& context) {
  return MakeUnbatch(context);
}

constexpr Traits kUnbatchTraits = {
    .keeps = Keeps::kRegrouped,
    .yields = Yields::kInputValues,
    .errors = Errors::kPassesOn,
    .ends = Ends::kWithAnyInput,
    .is_random = false,
    .evaluates_for_order = true,
    .takes_rank_slices = false,
    .resume = ResumeCost{.repeats = "evaluates its current batch again"},
    .element_function = nullptr};

FL_REGISTER(Ops::Add(BuildUnbatch, kUnbatchTraits));

}  // namespace

StatusOr<NodePtr> MakeUnbatch(OpContext& context) {
  FL_ASSIGN_OR_RETURN(ElementSpec element, Slices::Infer(context.element()));
  return std::make_shared<UnbatchNode>(
      context.Header({std::move(element), CountSlices(context.inputs[0])}));
}

}  // namespace feedline
