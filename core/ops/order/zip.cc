// One element of each input at a time, until any input ends. Inputs that must pair up (see
// paired_inputs.h) must end together.
#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/kernels/framework/hints.h"
#include "core/ops/batching/grouping_node.h"
#include "core/ops/order/paired_inputs.h"
#include "core/runtime/order/access.h"
#include "core/tensor/spec_proto.h"

namespace feedline {
namespace {

// The failure for paired inputs of unequal length. `row` is the first row of `longer` that has no
// partner in `shorter`.
Step EndsEarly(const Node& zip, const Node& shorter, const Node& longer, RowsView row) {
  const std::string place = longer.Locate(row, std::nullopt);
  return zip.Fail(
      Unpaired(fmt::format(R"("{}" ends before "{}"{})", shorter.name(), longer.name(),
                           place.empty() ? "" : ", and leaves no partner for " + place)));
}

class ZipIterator final : public Iterator {
 public:
  ZipIterator(const PairingNode& node, const Permit& permit, uint64_t pass) : node_(node) {
    for (const NodePtr& input : node.inputs())
      inputs_.push_back({input->Open(permit, pass), Rows(input->width())});
  }

  void SaveOrRestore(Position& position) override {
    for (Input& side : inputs_) position.Require(side.waiting.empty()).Input(*side.input);
  }

 private:
  struct Input {
    std::unique_ptr<Iterator> input;
    // Rows that the other inputs have yet to match.
    Rows waiting;
    bool ended = false;
    // The input returned a skippable failure in place of its next row.
    bool failed = false;
  };

  Step Produce(int64_t max_rows, Rows* out) override {
    if (ended_) return Step::End();
    int64_t rows = std::min(max_rows, kMaxBlockRows);
    bool ended = false;
    // As in TensorFlow, the inputs after one that has ended are still read once, which may draw
    // seeds.
    for (Input& side : inputs_) {
      if (side.waiting.empty() && !side.ended && !side.failed) {
        Step step = side.input->Next(ended ? 1 : rows, side.waiting);
        side.ended = step.ended() || (ended && step.failed());
        side.failed = !side.ended && step.can_be_skipped();
        if (side.failed) failure_.Update(step.error);
        if (!side.ended && !side.failed && step.rows == 0) return step;
      }
      ended = ended || side.ended;
      rows = std::min(rows, std::max<int64_t>(side.waiting.size(), 1));
    }
    ended_ = ended;
    // When one input fails, each other input drops a row too, which keeps them in step.
    if (!failure_.ok()) {
      for (Input& side : inputs_) {
        side.waiting.DropFront(side.waiting.empty() ? 0 : 1);
        side.failed = false;
      }
      return Step::Failed(std::exchange(failure_, OkStatus()));
    }
    if (ended) return CheckEnds();
    if (Step step = CheckBatchSizes(rows); step.failed()) return step;
    for (int64_t i = 0; out != nullptr && i < rows; ++i) {
      for (Input& side : inputs_) out->MoveIn(side.waiting.row(i));
    }
    for (Input& side : inputs_) side.waiting.DropFront(rows);
    return Step::Produced(rows);
  }

  Step CheckEnds() const {
    const std::vector<PairedInput>& paired = node_.paired();
    const auto has_ended = [&](const PairedInput& input) { return inputs_[input.number].ended; };
    const auto shorter = std::find_if(paired.begin(), paired.end(), has_ended);
    const auto longer = std::find_if_not(paired.begin(), paired.end(), has_ended);
    if (shorter == paired.end() || longer == paired.end()) return Step::End();
    return EndsEarly(node_, node_.input(shorter->number), node_.input(longer->number),
                     inputs_[longer->number].waiting.view().Row(0));
  }

  // Sources of unequal length may still have equally many batches, so the batches' sizes are
  // compared too.
  Step CheckBatchSizes(int64_t rows) const {
    const std::vector<PairedInput>& paired = node_.paired();
    for (size_t i = 1; i < paired.size() && !paired[0].batch_sizes.empty(); ++i) {
      for (int64_t row = 0; row < rows && paired[i].IsBatchedLike(paired[0]); ++row) {
        const auto size = [&](const PairedInput& input) {
          return node_.input(input.number)
              .CountExamples(inputs_[input.number].waiting.view().Row(row));
        };
        const std::optional<int64_t> first = size(paired[0]);
        const std::optional<int64_t> other = size(paired[i]);
        if (!first || !other || *first == *other) continue;
        return node_.Fail(Unpaired(
            fmt::format(R"(the last batch of "{}" has {} examples, but that of "{}" has {})",
                        node_.input(paired[0].number).name(), *first,
                        node_.input(paired[i].number).name(), *other)));
      }
    }
    return Step::Again();
  }

  const PairingNode& node_;
  std::vector<Input> inputs_;
  Status failure_;
  bool ended_ = false;
};

class ZipRandomAccess final : public RandomAccess {
 public:
  ZipRandomAccess(const PairingNode& node, const std::vector<RowAccess>& inputs,
                  OrderContext& context)
      : node_(node) {
    for (const RowAccess& input : inputs) tables_.push_back(input.open_random_access(context));
  }

  Step Prepare() override {
    if (prepared_ == tables_.size()) return CheckSizes();
    if (Step step = tables_[prepared_]->Prepare(); !step.ended()) return step;
    size_ = std::min(size_, tables_[prepared_++]->size());
    return Step::Again();
  }
  int64_t size() const override { return size_; }
  void Get(int64_t number, Rows& out) const override {
    for (const std::unique_ptr<RandomAccess>& table : tables_) table->Get(number, out);
  }

 private:
  Step CheckSizes() const {
    if (node_.paired().empty()) return Step::End();
    const auto size = [&](const PairedInput& input) { return tables_[input.number]->size(); };
    const auto [shorter, longer] = std::minmax_element(
        node_.paired().begin(), node_.paired().end(),
        [&](const PairedInput& a, const PairedInput& b) { return size(a) < size(b); });
    if (size(*shorter) == size(*longer)) return Step::End();
    Rows single(node_.input(longer->number).width());
    tables_[longer->number]->Get(size(*shorter), single);
    return EndsEarly(node_, node_.input(shorter->number), node_.input(longer->number),
                     single.view());
  }

  const PairingNode& node_;
  std::vector<std::unique_ptr<RandomAccess>> tables_;
  size_t prepared_ = 0;
  int64_t size_ = kInt64Max;
};

// The batch_size of the nearest batch node upstream, if that is a constant.
std::optional<int64_t> OrdinarySize(const Node& node) {
  if (const auto* const batch = dynamic_cast<const GroupingNode*>(&node))
    return batch->batching().sizes[0].constant();
  return node.inputs().empty() ? std::nullopt : OrdinarySize(node.input());
}

class ZipNode final : public PairingNode {
 public:
  using PairingNode::PairingNode;

  std::unique_ptr<Iterator> Open(const Permit& permit, uint64_t pass) const override {
    return std::make_unique<ZipIterator>(*this, permit, pass);
  }

  Projection Project(const std::vector<bool>& wanted_leaves) const override {
    std::vector<Projection> projections;
    bool costly = false;
    auto first = wanted_leaves.begin();
    for (const NodePtr& input : inputs()) {
      const std::vector<bool> wanted(first, first + std::ssize(input->element().leaves));
      first += std::ssize(wanted);
      const bool is_wanted = std::count(wanted.begin(), wanted.end(), true) > 0;
      costly = projections.emplace_back(is_wanted ? input->Project(wanted) : Projection()).costly ||
               costly;
    }
    const auto evaluate = [this, projections](RowsView rows, RankSlice slice,
                                              Evaluation& evaluation) -> StatusOr<Columns> {
      Columns columns;
      for (size_t i = 0; i < projections.size(); rows = rows.After(input(i++).width())) {
        const ElementSpec& own = input(i).element();
        FL_ASSIGN_OR_RETURN(const Columns parts,
                            projections[i].evaluate
                                ? projections[i].evaluate(rows, slice, evaluation)
                                : Columns(own.FirstPart(own.leaves.size())));
        columns.insert(columns.end(), parts.begin(), parts.end());
      }
      return columns;
    };
    return {evaluate, costly};
  }

  // Offered only if every input has random access without gaps. If an input could change its order,
  // a row's partners would change from pass to pass.
  RowAccess FindAccess() const override {
    std::vector<RowAccess> own;
    for (const NodePtr& input : inputs()) {
      const RowAccess& access = own.emplace_back(input->FindAccess());
      if (!access.open_random_access || access.has_gaps || access.has_blocks) return {};
    }
    const auto open = [this, own](OrderContext& context) {
      return std::make_unique<ZipRandomAccess>(*this, own, context);
    };
    return {.open_random_access = open, .identify = own[0].identify};
  }

  std::optional<WindowSource> FindWindow(size_t leaf) const override {
    int64_t refs = 0;
    auto owner = inputs().begin();
    for (; leaf >= (*owner)->element().leaves.size(); ++owner) {
      leaf -= (*owner)->element().leaves.size();
      refs += (*owner)->width();
    }
    std::optional<WindowSource> source = (*owner)->FindWindow(leaf);
    if (source) source->ref += refs;
    return source;
  }

  const Node* SliceBlocker(RowsView rows, int64_t world_size) const override {
    RowsView own = rows;
    for (const NodePtr& input : inputs()) {
      if (const Node* blocker = input->SliceBlocker(own, world_size)) return blocker;
      // Slices of batches that differ in size could broadcast together where the batches can't.
      if (rows.size() == 0 && OrdinarySize(*input) != OrdinarySize(this->input())) return this;
      for (int64_t i = 0; i < rows.size(); ++i) {
        if (input->CountExamples(own.Row(i)) != this->input().CountExamples(rows.Row(i)))
          return this;
      }
      own = own.After(input->width());
    }
    return nullptr;
  }

  // The batch size of the inputs that know theirs. Absent if they disagree.
  std::optional<int64_t> CountExamples(RowsView row) const override {
    std::optional<int64_t> common;
    for (const NodePtr& input : inputs()) {
      const std::optional<int64_t> own = input->CountExamples(row);
      if (own && common && *own != *common) return std::nullopt;
      if (own) common = own;
      row = row.After(input->width());
    }
    return common;
  }

  void FindOrigins(RowsView row, std::optional<int64_t> item, Trace& trace) const override {
    for (const NodePtr& input : inputs()) {
      input->FindOrigins(row, item, trace);
      row = row.After(input->width());
    }
  }

 private:
  StatusOr<Columns> Compute(RowsView rows, RankSlice slice, Evaluation& evaluation) const override {
    Columns columns;
    for (const NodePtr& input : inputs()) {
      FL_ASSIGN_OR_RETURN(const Columns parts,
                          input->Evaluate(rows, slice, evaluation, evaluation.output));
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

// Zipped images may well be unrelated, so only a pair that looks like an image and its mask counts.
Status CheckSeeds(const std::vector<LeafSpec>& leaves) {
  const auto kind = [](const LeafSpec& leaf) {
    const bool has_channels = leaf.shape.has_rank() && leaf.shape.rank() >= 3;
    const int64_t channels =
        has_channels ? leaf.shape.dims().end()[leaf.hints.has_channels_first ? -3 : -1] : 0;
    return std::pair(leaf.hints.role, channels);
  };
  std::map<std::pair<Role, int64_t>, SeedCheck> by_kind;
  for (const LeafSpec& leaf : leaves) {
    if (leaf.hints.seeded_moves.empty()) continue;
    for (const auto& [other, seeds] : by_kind) {
      if (other != kind(leaf)) FL_RETURN_IF_ERROR(seeds.Check(leaf.hints));
    }
    by_kind[kind(leaf)].Remember(leaf.hints);
  }
  return OkStatus();
}

StatusOr<NodePtr> BuildZip(const v1::Zip& spec, OpContext& context) {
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
  if (!context.rules.has_old_cursor) FL_RETURN_IF_ERROR(CheckSeeds(signature.element.leaves));
  signature.element.structure = structure.Grafted(subtrees);
  NodeHeader header = context.Header(signature);
  header.width = 0;
  for (const NodePtr& input : header.inputs) *header.width += input->width();
  return std::make_shared<ZipNode>(std::move(header), FindPairedInputs(spec, context));
}

constexpr Traits kZipTraits = {.keeps = Keeps::kFirst,
                               .yields = Yields::kInputValues,
                               .errors = Errors::kPassesOn,
                               .ends = Ends::kWithAnyInput,
                               .is_random = false,
                               .evaluates_for_order = false,
                               .takes_rank_slices = true,
                               .resume = ResumeCost(),
                               .element_function = nullptr};

FL_REGISTER(Ops::Add(BuildZip, kZipTraits));

}  // namespace
}  // namespace feedline
