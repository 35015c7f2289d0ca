// A function of each element. It runs only when a row is evaluated, a block at a time.
#include "core/base/arithmetic.h"
#include "core/base/hash.h"
#include "core/kernels/function.h"
#include "core/ops/op.h"
#include "core/tensor/slice.h"

namespace feedline {
namespace {

// For a random function: puts a hash of each row's position in front of it.
class Numbering final : public Iterator {
 public:
  Numbering(const Node& input, OrderContext& context, uint64_t pass)
      : pass_(pass), block_(input.width()), input_(input.Open(context, pass)) {}

  void Visit(Position& position) override { position.Count(ordinal_).Input(*input_); }

 private:
  Step Produce(int64_t max_rows, Rows* out) override {
    Step step = input_->Advance(max_rows, out != nullptr ? &block_ : nullptr);
    for (int64_t i = 0; i < block_.size(); ++i) {
      out->Add({nullptr, static_cast<int64_t>(Mix(pass_, static_cast<uint64_t>(ordinal_) + i))});
      out->MoveIn(block_.row(i));
    }
    block_.Clear();
    ordinal_ = SaturatingAdd(ordinal_, step.rows);
    return step;
  }

  const uint64_t pass_;
  int64_t ordinal_ = 0;
  Rows block_;
  std::unique_ptr<Iterator> input_;
};

class MapNode final : public Node {
 public:
  MapNode(NodeHeader header, Function function, uint64_t salt)
      : Node(std::move(header)), function_(std::move(function)), salt_(salt) {}

  std::unique_ptr<Iterator> Open(OrderContext& context, uint64_t pass) const override {
    if (!function_.is_random()) return input().Open(context, pass);
    return std::make_unique<Numbering>(input(), context, pass);
  }

  const Node* SliceBlocker(RowsView rows, int64_t world_size) const override {
    return function_.is_row_wise() ? input().SliceBlocker(rows, world_size) : this;
  }

  std::string Locate(RowsView row, std::optional<int64_t> item) const override {
    return input().Locate(InputRows(row), function_.is_row_wise() ? item : std::nullopt);
  }

 private:
  RowsView InputRows(RowsView rows) const { return rows.After(function_.is_random() ? 1 : 0); }

  StatusOr<Columns> Compute(RowsView rows, Share share, Work& work) const override {
    FL_ASSIGN_OR_RETURN(Columns inputs, input().Evaluate(InputRows(rows), share, work));
    StatusOr<Columns> outputs = Run(std::move(inputs), rows, work);
    if (outputs.ok() || absl::IsResourceExhausted(outputs.status())) return outputs;
    return At(FindCulprit(rows, share, outputs.status(), work), outputs.status());
  }

  StatusOr<Columns> Run(Columns inputs, RowsView rows, Work& work) const {
    std::vector<uint64_t> keys(function_.is_random() ? rows.size() : 0);
    for (int64_t i = 0; i < std::ssize(keys); ++i) keys[i] = rows[i].index;
    return function_.Run(std::move(inputs), rows.size(), {work.resources.seed, salt_, keys},
                         work.memory());
  }

  // Where the input that failed came from. A block's error may be that of any of its rows, so a
  // candidate counts only if it fails in the same way when alone.
  std::string FindCulprit(RowsView rows, Share share, const Status& error, Work& work) const {
    const StatusOr<Columns> inputs = input().Evaluate(InputRows(rows), Share(), work);
    if (!inputs.ok()) return "";
    for (int64_t i = 0; i < rows.size(); ++i) {
      const RowsView row = rows.Row(i);
      const auto fails_alike = [&](const StatusOr<Columns>& candidate) {
        return candidate.ok() && Run(*candidate, row, work).status() == error;
      };
      const Columns values = RowsOf(*inputs, i, i + 1);
      const int64_t items = CountBatchItems(values, row);
      for (int64_t item = share.Begin(items); item < share.End(items); ++item) {
        if (fails_alike(OneItem(values, item, work))) return input().Locate(InputRows(row), item);
      }
      if (fails_alike(values)) return input().Locate(InputRows(row), std::nullopt);
    }
    return "";
  }

  // 0 unless the row is a batch whose examples can be run one by one.
  int64_t CountBatchItems(const Columns& parts, RowsView row) const {
    if (SliceBlocker(row, 1) != nullptr || parts.empty()) return 0;
    return CountItems(input().element().leaves[0], parts, 0).value_or(0);
  }

  StatusOr<Columns> OneItem(const Columns& row, int64_t item, Work& work) const {
    return SliceElement(
        input().element(), row, 0,
        [&](int64_t size) { return std::pair(std::min(item, size), std::min(item + 1, size)); },
        work.memory());
  }

  const Function function_;
  const uint64_t salt_;
};

StatusOr<NodePtr> Build(const v1::Map& spec, OpContext& context) {
  FL_RETURN_IF_ERROR(CheckParallelism(spec));
  FL_ASSIGN_OR_RETURN(Function function, Function::Compile(spec.function(), context.element()));
  context.dependencies.random = function.is_random();
  context.dependencies.needs_stream_seed = function.needs_stream_seed();
  NodeHeader header = context.Header({function.output(), context.cardinality()});
  if (function.is_random()) header.width = header.inputs[0]->width() + 1;
  return std::make_shared<MapNode>(std::move(header), std::move(function), context.salt);
}

const bool kRegistered = Ops::Add(Build);

}  // namespace
}  // namespace feedline
