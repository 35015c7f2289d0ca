// Every `num_shards`-th element of the input, from number `index`.
#include "core/base/arithmetic.h"
#include "core/ops/op.h"

namespace feedline {
namespace {

class Shard final : public Iterator {
 public:
  Shard(int64_t shards, int64_t index, const Node& node, std::unique_ptr<Iterator> input)
      : shards_(shards), gap_(index), block_(node.width()), input_(std::move(input)) {}

  void Visit(Position& position) override { position.Count(gap_, shards_ - 1).Input(*input_); }

 private:
  Step Produce(int64_t max_rows, Rows* out) override {
    if (gap_ > 0) {
      const Step step = input_->Skip(gap_);
      gap_ -= step.rows;
      return step.progressed() ? Step::Again() : step;
    }
    // Up to the last row that is wanted, and no further.
    const int64_t span = SaturatingAdd(SaturatingMultiply(max_rows - 1, shards_), 1);
    Step step = input_->Advance(span, out != nullptr ? &block_ : nullptr);
    if (step.rows == 0) return step;
    const int64_t rows = DivideRoundingUp(step.rows, shards_);
    for (int64_t i = 0; out != nullptr && i < rows; ++i) out->MoveIn(block_.row(i * shards_));
    block_.Clear();
    gap_ = shards_ - 1 - (step.rows - 1) % shards_;
    return Step::Produced(rows);
  }

  const int64_t shards_;
  // Rows of other shards before the next of this one.
  int64_t gap_;
  Rows block_;
  std::unique_ptr<Iterator> input_;
};

StatusOr<NodePtr> Build(const v1::Shard& spec, OpContext& context) {
  const int64_t shards = spec.num_shards();
  const int64_t index = spec.index();
  if (shards < 1) return InvalidArgument("num_shards is {}; use 1 or more", shards);
  if (index < 0 || index >= shards)
    return InvalidArgument("index is {}; use 0 to {}", index, shards - 1);
  const int64_t rows = context.cardinality();
  const int64_t cardinality = rows < 0 ? rows : rows / shards + (index < rows % shards ? 1 : 0);
  return MakeOrderNode(context.Header({context.element(), cardinality}),
                       [=](const Node& node, OrderContext& order, uint64_t pass) {
                         return std::make_unique<Shard>(shards, index, node,
                                                        node.input().Open(order, pass));
                       });
}

const bool kRegistered = Ops::Add(Build);

}  // namespace
}  // namespace feedline
