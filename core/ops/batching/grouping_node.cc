#include "core/ops/batching/grouping_node.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/ops/batching/regrouper.h"
#include "core/tensor/copy.h"

namespace feedline {
namespace {

class BatchIterator final : public Iterator {
 public:
  BatchIterator(const Batching& batching, const Node& node, const Permit& permit, uint64_t pass)
      : batching_(batching),
        node_(node),
        context_(permit.context),
        pass_(pass),
        partial_(node.input().width()),
        reservation_(permit.context.memory()),
        input_(OpenInput(permit)) {}

  void SaveOrRestore(Position& position) override {
    if (batching_.sizes.size() > 1) position.Count(turn_, std::ssize(batching_.sizes) - 1);
    position.Require(filled_ == 0).Input(input_, context_, [this](const Permit& permit) {
      return OpenInput(permit);
    });
  }

 private:
  Step Produce(int64_t max_rows, Rows* out) override {
    if (input_ == nullptr) return Step::End();
    const int64_t size = batching_.SizeIn(context_, turn_);
    if (size == 0) return Finish(1, out);
    // Skip only one batch at a time if the sizes vary, or if this batch contains a failure. It then
    // ends in a failed step, which can't count the batches after it.
    const bool are_alike = batching_.sizes.size() == 1 && batch_error_.ok();
    const int64_t skipped = SaturatingMultiply(are_alike ? max_rows : 1, size);
    Step step = out != nullptr ? Fill(size) : input_->Skip(skipped - filled_);
    if (step.ended()) {
      input_ = nullptr;
      return filled_ == 0 || batching_.drop_remainder.In(context_) != 0 ? step : Finish(1, out);
    }
    if (step.can_be_skipped() && batching_.failures == Failures::kCountAsElements) {
      batch_error_.Update(step.error);
      step = Step::Produced(1);
    } else if (step.failed()) {
      filled_ = 0;
      partial_.Clear();
    }
    if (step.rows == 0) return step;
    const int64_t batches = (filled_ += step.rows) / size;
    filled_ %= size;
    return batches == 0 ? Step::Again() : Finish(batches, out);
  }

  Step Fill(int64_t size) {
    // Reserve at most a block, so that a huge batch size takes memory only for rows that exist.
    if (filled_ == 0) partial_.Reserve(std::min(size, kMaxBlockRows));
    Step step = input_->Next(size - filled_, partial_);
    const Status charged = reservation_.GrowTo(partial_.bytes_held());
    return charged.ok() ? step : node_.Fail(At(fmt::format("batch_size is {}", size), charged));
  }

  Step Finish(int64_t batches, Rows* out) {
    if (input_ == nullptr) filled_ = 0;
    turn_ = (turn_ + 1) % std::ssize(batching_.sizes);
    Rows rows = std::exchange(partial_, Rows(partial_.width()));
    if (!batch_error_.ok()) return Step::Failed(std::exchange(batch_error_, OkStatus()));
    if (out != nullptr)
      out->Add({std::make_shared<Group>(std::move(rows), reservation_.Take(), context_.arguments)});
    return Step::Produced(batches);
  }

  std::unique_ptr<Iterator> OpenInput(const Permit& permit) const {
    return node_.input().Open(permit, pass_);
  }

  const Batching& batching_;
  const Node& node_;
  OrderContext& context_;
  const uint64_t pass_;
  int64_t turn_ = 0;
  // Rows of the next batch that have been read or skipped.
  int64_t filled_ = 0;
  Rows partial_;
  Status batch_error_;
  Reservation reservation_;
  std::unique_ptr<Iterator> input_;
};

// A batch of no examples, whose unknown sizes are 0.
StatusOr<Columns> EmptyBatch(const ElementSpec& element, Allocator& memory) {
  Columns parts;
  for (const LeafSpec& leaf : element.leaves) {
    if (!leaf.is_dense())
      return BadData("a batch of no examples can't hold a {}", NameOf(leaf.tensor_class));
    Shape shape = leaf.shape.has_rank() ? leaf.shape.dims() : Shape{0};
    std::replace(shape.begin(), shape.end(), kUnknownSize, int64_t{0});
    FL_ASSIGN_OR_RETURN(parts.emplace_back(),
                        Column::Allocate(leaf.dtype, Layout(1, shape), memory));
  }
  return parts;
}

}  // namespace

StatusOr<Batching> Batching::Read(int64_t batch_size, bool drop_remainder, OpContext& context) {
  FL_RETURN_IF_ERROR(context.element().RefuseWindows());
  Batching batching = {.failures = context.failures};
  FL_ASSIGN_OR_RETURN(batching.sizes.emplace_back(), context.Integer("batch_size", batch_size, 1));
  FL_ASSIGN_OR_RETURN(batching.drop_remainder,
                      context.Integer("drop_remainder", drop_remainder ? 1 : 0));
  return batching;
}

int64_t Batching::Cardinality(int64_t input) const {
  const int64_t size = sizes[0].constant().value_or(1);
  if (input < 0) return input;
  // Two batches that can't both have min_size become one.
  const bool joins = input > size && input % size - min_size < min_size - size;
  return drop_remainder.constant() == 1 || joins ? input / size : DivideRoundingUp(input, size);
}

int64_t Batching::KnownSize() const {
  const auto is_first = [&](const Setting& size) { return size.constant() == sizes[0].constant(); };
  return !open && has_one_size && drop_remainder.constant() == 1 &&
                 std::all_of(sizes.begin(), sizes.end(), is_first)
             ? sizes[0].constant().value_or(kUnknownSize)
             : kUnknownSize;
}

std::unique_ptr<Iterator> GroupingNode::Open(const Permit& permit, uint64_t pass) const {
  if (batching_.open) return batching_.open(*this, permit, pass);
  if (batching_.min_size > 0 && batching_.drop_remainder.In(permit.context) == 0)
    return OpenRegrouper(batching_, *this, permit, pass);
  return std::make_unique<BatchIterator>(batching_, *this, permit, pass);
}

// A batch with fewer examples than ranks can't be sliced early: a rank with no examples would not
// know their shape.
const Node* GroupingNode::SliceBlocker(RowsView rows, int64_t world_size) const {
  for (int64_t i = 0; i < rows.size(); ++i) {
    if (Group::RowsOf(rows[i]).size() < world_size) return this;
  }
  return nullptr;
}

void GroupingNode::FindOrigins(RowsView row, std::optional<int64_t> item, Trace& trace) const {
  RowsView examples = Group::RowsOf(row[0]);
  if (item && *item < examples.size()) {
    examples = examples.Row(*item);
  } else if (trace.evaluation == nullptr) {
    trace.is_batch = true;
    examples = examples.Range(0, std::min<int64_t>(examples.size(), 1));
  }
  for (int64_t i = 0; i < examples.size(); ++i)
    input().FindOrigins(examples.Row(i), std::nullopt, trace);
}

StatusOr<Columns> GroupingNode::Compute(RowsView rows, RankSlice slice,
                                        Evaluation& evaluation) const {
  std::vector<int64_t> sizes;
  std::vector<RowsView> groups;
  for (int64_t i = 0; i < rows.size(); ++i) {
    const RowsView group = Group::RowsOf(rows[i]);
    groups.push_back(group.Range(slice.Begin(group.size()), slice.End(group.size())));
    sizes.push_back(groups.back().size());
  }
  if (std::count(sizes.begin(), sizes.end(), 0) > 0) {
    std::vector<Columns> batches;
    for (int64_t i = 0; i < rows.size(); ++i) {
      FL_ASSIGN_OR_RETURN(batches.emplace_back(), sizes[i] == 0
                                                      ? EmptyBatch(element(), evaluation.memory())
                                                      : Compute(rows.Row(i), slice, evaluation));
    }
    return Concatenate(batches, evaluation.memory());
  }
  const BorrowedRows examples(groups, input().width());
  FL_ASSIGN_OR_RETURN(const Columns values,
                      input().Evaluate(examples.view(), RankSlice(), evaluation,
                                       JoinCopies() ? nullptr : evaluation.output));

  Columns columns;
  std::span<const Column> rest = values;
  for (size_t leaf = 0; leaf < element().leaves.size(); ++leaf) {
    const size_t parts = input().element().leaves[leaf].parts();
    const StatusOr<Columns> batched =
        Join(leaf, rest.first(parts), sizes, rows, evaluation.results());
    if (!batched.ok())
      return At(rows.size() == 1 ? Locate(rows, std::nullopt) : "",
                At(element().NameLeaf(leaf), batched.status()));
    columns.insert(columns.end(), batched->begin(), batched->end());
    rest = rest.subspan(parts);
  }
  return columns;
}

}  // namespace feedline
