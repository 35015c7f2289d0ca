// Consecutive elements, joined along a new first axis. A batch is a row like any other: one Ref
// to the references of its examples. They are evaluated together, into the batch's final buffer.
#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/ops/op.h"
#include "core/tensor/stack.h"

namespace feedline {
namespace {

class Group final : public Holder {
 public:
  Group(Rows rows, Reservation reservation)
      : Holder(AnySharesBytes(rows)),
        rows_(std::move(rows)),
        reservation_(std::move(reservation)) {}

  static RowsView RowsOf(const Ref& ref) {
    return static_cast<const Group&>(*ref.holder).rows_.view();
  }

  StatusOr<Ref> CopyOut(int64_t /*index*/, MemoryBudget& memory) const override {
    Rows rows = rows_;
    Reservation reservation(memory);
    FL_RETURN_IF_ERROR(reservation.GrowTo(rows.bytes_held()));
    FL_RETURN_IF_ERROR(Detach(rows.refs(0, rows.size()), memory));
    return Ref{std::make_shared<Group>(std::move(rows), std::move(reservation))};
  }

 private:
  static bool AnySharesBytes(Rows& rows) {
    const std::span<Ref> refs = rows.refs(0, rows.size());
    return std::any_of(refs.begin(), refs.end(), SharesBytes);
  }

  const Rows rows_;
  const Reservation reservation_;
};

class Batcher final : public Iterator {
 public:
  Batcher(int64_t size, bool drop_remainder, const Node& node, OrderContext& context, uint64_t pass)
      : size_(size),
        drop_remainder_(drop_remainder),
        node_(node),
        context_(context),
        pass_(pass),
        partial_(node.input().width()),
        reservation_(context.memory()),
        input_(OpenInput()) {}

  void Visit(Position& position) override {
    position.Require(filled_ == 0).Input(input_, [this] { return OpenInput(); });
  }

 private:
  Step Produce(int64_t max_rows, Rows* out) override {
    if (input_ == nullptr) return Step::End();
    Step step =
        out != nullptr ? Fill() : input_->Skip(SaturatingMultiply(max_rows, size_) - filled_);
    if (step.ended()) {
      input_ = nullptr;
      if (filled_ == 0 || drop_remainder_) return step;
      filled_ = size_;
    } else if (step.rows == 0) {
      return step;
    }
    filled_ += step.rows;
    const int64_t batches = filled_ / size_;
    filled_ %= size_;
    if (out == nullptr) partial_.Clear();
    if (out != nullptr && batches > 0) {
      out->Add({std::make_shared<Group>(std::exchange(partial_, Rows(partial_.width())),
                                        reservation_.Take())});
    }
    return Step::Produced(batches);
  }

  Step Fill() {
    // Sized by the rows really present, however large the batch size is.
    if (filled_ == 0) partial_.Reserve(std::min(size_, kMaxBlockRows));
    Step step = input_->Next(size_ - filled_, partial_);
    const Status charged = reservation_.GrowTo(partial_.bytes_held());
    return charged.ok()
               ? step
               : Step::Failed(node_.Blame(At(fmt::format("batch_size is {}", size_), charged)));
  }

  std::unique_ptr<Iterator> OpenInput() const { return node_.input().Open(context_, pass_); }

  const int64_t size_;
  const bool drop_remainder_;
  const Node& node_;
  OrderContext& context_;
  const uint64_t pass_;
  // Rows of the next batch that have been read or skipped.
  int64_t filled_ = 0;
  Rows partial_;
  Reservation reservation_;
  std::unique_ptr<Iterator> input_;
};

class BatchNode final : public Node {
 public:
  // `examples` are the input's leaves, as they are to be stacked.
  BatchNode(NodeHeader header, const v1::Batch& spec, std::vector<LeafSpec> examples)
      : Node(std::move(header)),
        size_(spec.batch_size()),
        drop_remainder_(spec.drop_remainder()),
        examples_(std::move(examples)) {}

  std::unique_ptr<Iterator> Open(OrderContext& context, uint64_t pass) const override {
    return std::make_unique<Batcher>(size_, drop_remainder_, *this, context, pass);
  }

  // A rank with no examples would not know their shape.
  const Node* SliceBlocker(RowsView rows, int64_t world_size) const override {
    for (int64_t i = 0; i < rows.size(); ++i) {
      if (Group::RowsOf(rows[i]).size() < world_size) return this;
    }
    return nullptr;
  }

  int64_t CountExamples(RowsView row) const override { return Group::RowsOf(row[0]).size(); }

  std::string Locate(RowsView row, std::optional<int64_t> item) const override {
    const RowsView examples = Group::RowsOf(row[0]);
    if (item && *item < examples.size()) return input().Locate(examples.Row(*item), std::nullopt);
    const std::string first = input().Locate(examples.Row(0), std::nullopt);
    return first.empty() ? "" : "the batch that starts with " + first;
  }

 private:
  StatusOr<Columns> Compute(RowsView rows, Share share, Work& work) const override {
    std::vector<int64_t> sizes;
    RowsView examples;
    Rows joined(input().width());
    for (int64_t i = 0; i < rows.size(); ++i) {
      const RowsView group = Group::RowsOf(rows[i]);
      examples = group.Range(share.Begin(group.size()), share.End(group.size()));
      sizes.push_back(examples.size());
      if (rows.size() > 1) joined.CopyIn(examples);
    }
    FL_ASSIGN_OR_RETURN(
        const Columns values,
        input().Evaluate(rows.size() > 1 ? joined.view() : examples, Share(), work));

    Columns columns;
    std::span<const Column> rest = values;
    for (size_t leaf = 0; leaf < examples_.size(); ++leaf) {
      const size_t parts = input().element().leaves[leaf].parts();
      const StatusOr<Columns> stacked = StackLeaf(leaf, rest.first(parts), sizes, work.memory());
      if (!stacked.ok()) {
        return At(rows.size() == 1 ? Locate(rows, std::nullopt) : "",
                  At(element().NameLeaf(leaf), stacked.status()));
      }
      columns.insert(columns.end(), stacked->begin(), stacked->end());
      rest = rest.subspan(parts);
    }
    return columns;
  }

  StatusOr<Columns> StackLeaf(size_t leaf, std::span<const Column> parts,
                              std::span<const int64_t> sizes, Allocator& memory) const {
    const LeafSpec& example = examples_[leaf];
    if (example.tensor_class == input().element().leaves[leaf].tensor_class)
      return Stack(example, parts, sizes, memory);
    FL_ASSIGN_OR_RETURN(const Columns ragged, DenseToRagged(example, parts[0], memory));
    return Stack(example, ragged, sizes, memory);
  }

  const int64_t size_;
  const bool drop_remainder_;
  const std::vector<LeafSpec> examples_;
};

// Every axis up to the last of unknown size becomes ragged.
LeafSpec AsRagged(LeafSpec leaf) {
  if (!leaf.is_dense() || !leaf.shape.has_rank() || leaf.shape.is_fully_known()) return leaf;
  leaf.tensor_class = TensorClass::kRagged;
  leaf.ragged_rank = static_cast<int>(leaf.shape.rank()) - 1;
  while (leaf.shape.dims()[leaf.ragged_rank] != kUnknownSize) --leaf.ragged_rank;
  return leaf;
}

StatusOr<NodePtr> Build(const v1::Batch& spec, OpContext& context) {
  const int64_t size = spec.batch_size();
  if (size < 1) return InvalidArgument("batch_size is {}; use 1 or more", size);
  FL_RETURN_IF_ERROR(CheckParallelism(spec));

  const int64_t rows = context.cardinality();
  Signature signature = {context.element(), rows < 0                ? rows
                                            : spec.drop_remainder() ? rows / size
                                                                    : DivideRoundingUp(rows, size)};
  std::vector<LeafSpec> examples;
  for (LeafSpec& leaf : signature.element.leaves) {
    examples.push_back(spec.ragged() ? AsRagged(leaf) : leaf);
    leaf = Stacked(examples.back(), spec.drop_remainder() ? size : kUnknownSize);
  }
  NodeHeader header = context.Header(signature);
  header.width = 1;
  return std::make_shared<BatchNode>(std::move(header), spec, std::move(examples));
}

const bool kRegistered = Ops::Add(Build);

}  // namespace
}  // namespace feedline
