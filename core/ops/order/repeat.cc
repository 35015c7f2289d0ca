// The input `count` times, or for ever.
#include "core/base/hash.h"
#include "core/ops/framework/counting_iterator.h"
#include "core/ops/framework/passes.h"

namespace feedline {
namespace {

class RepeatIterator final : public Iterator {
 public:
  RepeatIterator(int64_t passes, const Node& node, const Permit& permit, uint64_t pass)
      : passes_(passes),
        node_(node),
        context_(permit.context),
        outer_pass_(pass),
        passes_reported_(context_.resources.statistics.node(node.id()).passes),
        input_(OpenInput(permit)) {}

  void SaveOrRestore(Position& position) override {
    position.Count(passes_done_)
        .Flag(pass_has_rows_)
        .Input(input_, context_, [this](const Permit& permit) { return OpenInput(permit); });
  }

  void Prefetch() const override {
    __builtin_prefetch(&passes_reported_, 1);
    if (input_ != nullptr) input_->Prefetch();
  }

 private:
  Step Produce(int64_t max_rows, Rows* out) override {
    if (input_ == nullptr) {
      const std::optional<Permit> permit = context_.TryPermit();
      if (!permit) return Step::Pending();
      // TensorFlow reopens the input after the last pass too, which draws seeds.
      input_ = OpenInput(*permit);
    }
    if (passes_ != kInfinite && passes_done_ >= passes_) return Step::End();
    Step step = input_->Advance(max_rows, out);
    pass_has_rows_ = pass_has_rows_ || step.rows > 0;
    passes_reported_.store(passes_done_ + (step.ended() ? 1 : 0), std::memory_order_relaxed);
    if (!step.ended() || (passes_ == kInfinite && !pass_has_rows_)) return step;
    ++passes_done_;
    pass_has_rows_ = false;
    input_ = nullptr;
    return Step::Again();
  }

  std::unique_ptr<Iterator> OpenInput(const Permit& permit) const {
    return node_.input().Open(permit, Mix(outer_pass_, passes_done_));
  }

  const int64_t passes_;
  const Node& node_;
  OrderContext& context_;
  const uint64_t outer_pass_;
  std::atomic<int64_t>& passes_reported_;
  int64_t passes_done_ = 0;
  bool pass_has_rows_ = false;
  std::unique_ptr<Iterator> input_;
};

StatusOr<NodePtr> BuildRepeat(const v1::Repeat& spec, OpContext& context) {
  FL_ASSIGN_OR_RETURN(const Setting count, ReadCount(spec, context));
  return MakeOrderNode(
      context.Header(
          {context.element(),
           RepeatedCardinality(context.cardinality(), PassesOf(count.constant().value_or(1)))}),
      [count](const Node& node, const Permit& permit, uint64_t pass) -> std::unique_ptr<Iterator> {
        const int64_t passes = PassesOf(count.In(permit.context));
        if (passes == 0) return EmptyIterator();
        return std::make_unique<RepeatIterator>(passes, node, permit, pass);
      });
}

Traits RepeatTraits(const v1::Repeat& spec) {
  return {.keeps = Keeps::kAllOfEach,
          .yields = Yields::kInputValues,
          .errors = Errors::kPassesOn,
          .ends = EndsOf(spec),
          .is_random = false,
          .evaluates_for_order = false,
          .takes_rank_slices = true,
          .resume = ResumeCost(),
          .element_function = nullptr,
          .carries_changes = true};
}

FL_REGISTER(Ops::Add(BuildRepeat, RepeatTraits));

}  // namespace
}  // namespace feedline
