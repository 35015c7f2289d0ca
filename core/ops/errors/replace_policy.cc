// on_damage's policy REPLACE. A row is a Ref to a Group of neighbouring input rows, and its index
// is the row's own place in that group. Ordering needs no values, so ranks and daemons still divide
// all the evaluating.
#include "core/ops/errors/damage.h"
#include "core/ops/framework/bookmarked_input.h"
#include "core/ops/framework/group.h"

namespace feedline {
namespace {

// The size of a group. Changing it would change the stream. If the last group is short, it also
// includes the group before it.
constexpr int64_t kNeighbours = 32;

class ReplacePolicyIterator final : public Iterator {
 public:
  ReplacePolicyIterator(const Node& node, const DamageBudget& budget, const Permit& permit,
                        uint64_t pass)
      : node_(node),
        budget_(budget),
        context_(permit.context),
        rows_(node.input().width()),
        input_(node.input(), permit, pass) {}

  void SaveOrRestore(Position& position) override {
    int64_t read = input_.rows_read();
    input_.SaveOrRestore(position.Require(failure_.ok()), first_held(), read);
    position.Count(given_, read).Require(read - start() <= kNeighbours).NeedsCatchUp(*this);
    if (!position.restoring() || read - start() > kNeighbours) return;
    for (int64_t row = first_held(); row < read; ++row) recalled_.push_back(row);
  }

  Step CatchUp() override { return input_.Recall(recalled_, &rows_); }

 private:
  int64_t start() const { return given_ / kNeighbours * kNeighbours; }
  int64_t first_held() const { return std::max<int64_t>(start() - kNeighbours, 0); }

  Step Produce(int64_t max_rows, Rows* out) override {
    const int64_t missing = start() + kNeighbours - input_.rows_read();
    if (missing > 0 && !input_.is_closed()) return Read(missing);
    if (given_ == input_.rows_read())
      return failure_.ok() ? Step::End() : node_.Fail(std::exchange(failure_, OkStatus()));

    const int64_t rows = std::min(max_rows, input_.rows_read() - given_);
    const int64_t first = missing > 0 ? first_held() : start();
    if (out != nullptr && group_ == nullptr) {
      if (const Status status = MakeGroup(first); !status.ok()) return node_.Fail(status);
    }
    if (out != nullptr) out->AddRange(group_, given_ - first, rows);
    const int64_t held_before = first_held();
    given_ += rows;
    rows_.DropFront(first_held() - held_before);
    if (given_ == start()) group_ = nullptr;
    return Step::Produced(rows);
  }

  // An ordering failure is skipped, not replaced, since nobody knows how many rows it has lost.
  Step Read(int64_t rows) {
    Step step = input_.Advance(rows, &rows_);
    Statistics& statistics = context_.resources.statistics;
    if (step.rows > 0) {
      budget_.RecordExamples(step.rows, statistics);
      in_a_row_ = 0;
      input_.Mark();
    } else if (step.failed()) {
      failure_ = budget_.RecordError(step.error, {}, ++in_a_row_, statistics);
      if (failure_.ok()) ++statistics.node(node_.id()).rows_skipped;
    } else if (step.ended()) {
      failure_ = budget_.EndPass(input_.rows_read(), statistics);
    } else {
      return step;
    }
    if (step.ended() || !failure_.ok()) input_.Close();
    return Step::Again();
  }

  Status MakeGroup(int64_t first) {
    const int64_t begin = first - first_held();
    // Detach now, or a buffer downstream would copy the whole group for each of its rows.
    FL_RETURN_IF_ERROR(Detach(rows_.refs(begin, rows_.size()), context_.memory()));
    Rows members(rows_.width());
    members.CopyIn(rows_.view().Range(begin, rows_.size()));
    FL_ASSIGN_OR_RETURN(Ref group, Group::Make(std::move(members), context_.memory()));
    group_ = std::move(group.data);
    return OkStatus();
  }

  const Node& node_;
  const DamageBudget& budget_;
  OrderContext& context_;
  // The input's rows from number first_held() on.
  Rows rows_;
  BookmarkedInput input_;
  int64_t given_ = 0;
  RowDataPtr group_;
  std::vector<int64_t> recalled_;
  int64_t in_a_row_ = 0;
  // A failure to return once the rows that were read before it have been given.
  Status failure_;
};

RowsView OwnRow(const Ref& ref) { return Group::RowsOf(ref).Row(ref.index); }

class ReplacingNode final : public Node {
 public:
  ReplacingNode(NodeHeader header, DamageBudget budget)
      : Node((header.width = 1, std::move(header))), budget_(std::move(budget)) {}

  std::unique_ptr<Iterator> Open(const Permit& permit, uint64_t pass) const override {
    return std::make_unique<ReplacePolicyIterator>(*this, budget_, permit, pass);
  }
  // If an element is a batch and ranks sliced it first, only some of them would see its damage.
  const Node* SliceBlocker(RowsView /*rows*/, int64_t /*world_size*/) const override {
    return this;
  }
  // A batch may be replaced by one of another size.
  std::optional<int64_t> CountExamples(RowsView /*row*/) const override { return std::nullopt; }
  void FindOrigins(RowsView row, std::optional<int64_t> item, Trace& trace) const override {
    const RowsView neighbours = Group::RowsOf(row[0]);
    RowsView used = OwnRow(row[0]);
    // The example that is delivered may be a neighbour.
    for (int64_t tried = 1; trace.evaluation != nullptr && tried < neighbours.size(); ++tried) {
      const Status status = input().Evaluate(used, RankSlice(), *trace.evaluation).status();
      if (!CanSkip(status)) {
        trace.failure.Update(status);
        break;
      }
      used = neighbours.Row((row[0].index + tried) % neighbours.size());
    }
    input().FindOrigins(used, item, trace);
  }

 private:
  StatusOr<Columns> Compute(RowsView rows, RankSlice /*slice*/,
                            Evaluation& evaluation) const override {
    Rows own(input().width());
    for (int64_t i = 0; i < rows.size(); ++i) own.CopyIn(OwnRow(rows[i]));
    StatusOr<Columns> all = input().Evaluate(own.view(), RankSlice(), evaluation);
    if (all.ok() || !CanSkip(all.status())) return all;

    std::vector<Columns> pieces;
    for (int64_t i = 0; i < rows.size(); ++i) {
      // Remembered, so that a later wait does not make the replacement count twice.
      const auto evaluate = [&] { return EvaluateOrReplace(rows[i], evaluation); };
      FL_ASSIGN_OR_RETURN(pieces.emplace_back(), Remember(FrameKey(this, i), evaluate));
    }
    return Concatenate(pieces, evaluation.memory());
  }

  StatusOr<Columns> EvaluateOrReplace(const Ref& ref, Evaluation& evaluation) const {
    const RowsView neighbours = Group::RowsOf(ref);
    Statistics& statistics = evaluation.resources.statistics;
    Status first_error;
    for (int64_t tried = 0; tried < neighbours.size(); ++tried) {
      const RowsView row = neighbours.Row((ref.index + tried) % neighbours.size());
      StatusOr<Columns> values = input().Evaluate(row, RankSlice(), evaluation);
      if (values.ok() && tried > 0) ++statistics.node(id()).rows_replaced;
      if (values.ok()) return values;
      FL_RETURN_IF_ERROR(budget_.RecordError(values.status(), row, 1, statistics));
      first_error.Update(values.status());
    }
    return FailedPrecondition(
        "{} neighbouring examples are all damaged, so none can replace the first: {}. "
        "Shuffle them first, or use the policy SKIP",
        neighbours.size(), CodeAndMessage(first_error));
  }

  const DamageBudget budget_;
};

}  // namespace

NodePtr MakeReplacingNode(const DamageBudget& budget, const OpContext& context) {
  return std::make_shared<ReplacingNode>(context.Header(context.inputs[0]), budget);
}

}  // namespace feedline
