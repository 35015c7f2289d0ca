// A function that carries a state from element to element, and so runs on one element at a time.
#include <algorithm>
#include <cstring>

#include "core/base/hash.h"
#include "core/ops/framework/evaluating_reader.h"
#include "core/ops/framework/held_values.h"
#include "core/ops/framework/replayed.h"
#include "core/ops/functions/row_function.h"
#include "core/tensor/literal.h"
#include "core/tensor/spec_proto.h"

namespace feedline {
namespace {

// The function runs on the ordering thread, so a step must stay short.
constexpr int64_t kMaxStepRows = 32;
// The most values that the state may have, if a cursor is to hold it.
constexpr int64_t kMaxSavedValues = 256;

struct ScanSettings {
  std::vector<Setting> initial_state;
  RowFunction function;
  // True if the state is a few numbers of fixed shape.
  bool can_be_saved = false;
};

class ScanIterator final : public SteppingIterator {
 public:
  ScanIterator(const Node& node, const ScanSettings& plan, const Permit& permit, uint64_t pass)
      : SteppingIterator(permit.context),
        node_(node),
        plan_(plan),
        pass_(pass),
        reader_(node.input(), permit, pass) {
    for (const Setting& part : plan.initial_state)
      state_.push_back(part.Tensor(permit.context.arguments.get()));
  }

  Step CatchUp() override { return reader_.CatchUp(); }

 private:
  void SaveOrRestoreSteps(Position& position) override {
    if (!plan_.can_be_saved || !error_.ok()) {
      position.Require(false);
      return;
    }
    reader_.SaveOrRestore(position);
    for (Column& part : state_) SaveOrRestorePart(position, part);
    position.Bits(ordinal_).NeedsCatchUp(*this);
  }

  void SaveOrRestorePart(Position& position, Column& part) const {
    if (position.restoring()) {
      // Restore into a copy, since the initial state belongs to the plan.
      StatusOr<Column> own = DeepCopy(part, context_.memory());
      position.Require(own.ok());
      if (!own.ok()) return;
      part = *std::move(own);
    }
    const int64_t size = SizeOf(part.dtype());
    for (int64_t i = 0; i < part.layout().total(); ++i) {
      uint64_t bits = 0;
      std::memcpy(&bits, part.bytes() + i * size, size);
      position.Bits(bits).Require(part.dtype() != DType::kBool || bits <= 1);
      if (position.restoring()) std::memcpy(part.bytes() + i * size, &bits, size);
    }
  }

  Step TakeStep(int64_t max_rows, Rows* out) override {
    if (!error_.ok()) return node_.Fail(std::exchange(error_, OkStatus()));
    Step step = reader_.Fill();
    std::vector<Columns> outputs;
    for (int64_t left = std::min({max_rows, step.rows, kMaxStepRows}); left > 0 && error_.ok();
         --left) {
      const std::optional<StatusOr<Columns>> results = Call();
      if (!results && outputs.empty()) return Step::Pending();
      if (!results) break;
      reader_.Pop();
      ++ordinal_;
      error_ = results->ok() ? Keep(**results, outputs) : results->status();
    }
    if (outputs.empty()) return step.rows > 0 ? Step::Again() : step;
    if (out == nullptr) return Step::Produced(std::ssize(outputs));
    StatusOr<Columns> values = Concatenate(outputs, context_.memory());
    if (!values.ok()) return node_.Fail(values.status());
    const auto held = std::make_shared<HeldValues>(*std::move(values), std::ssize(outputs));
    out->AddRange(held, 0, std::ssize(outputs));
    return Step::Produced(std::ssize(outputs));
  }

  // Runs the function on the current row. A costly one may wait, so it runs in the background, and
  // the result is absent until it has finished.
  std::optional<StatusOr<Columns>> Call() {
    if (call_.started()) return call_.ready() ? std::optional(call_.Take()) : std::nullopt;
    Columns inputs = state_;
    for (Column& part : reader_.Values()) inputs.push_back(std::move(part));
    const uint64_t key = Mix(pass_, ordinal_);
    if (!plan_.function.function.is_costly())
      return plan_.function.RunOnce(std::move(inputs), key, context_);
    call_ = context_.Start<Columns>(
        Pool::kWorkers, [&function = plan_.function, &resources = context_.resources, inputs,
                         ref = Ref{context_.arguments, static_cast<int64_t>(key)}] {
          return function.Run(inputs, RowsView(&ref, 1, 1), resources);
        });
    return std::nullopt;
  }

  Status Keep(const Columns& results, std::vector<Columns>& outputs) {
    for (size_t i = 0; i < state_.size(); ++i) {
      // Strings are copied, or each state would keep the text of all earlier states alive.
      FL_ASSIGN_OR_RETURN(state_[i], results[i].dtype() == DType::kString
                                         ? DeepCopy(results[i], context_.memory())
                                         : results[i]);
    }
    outputs.emplace_back(results.begin() + std::ssize(state_), results.end());
    return OkStatus();
  }

  const Node& node_;
  const ScanSettings& plan_;
  const uint64_t pass_;
  ValueReader reader_;
  Columns state_;
  uint64_t ordinal_ = 0;
  Future<Columns> call_;
  // An error to return after the rows that were computed before it.
  Status error_;
};

class ScanNode final : public HeldNode {
 public:
  ScanNode(NodeHeader header, ScanSettings plan)
      : HeldNode(std::move(header), Holds::kValues), plan_(std::move(plan)) {}

  std::unique_ptr<Iterator> Open(const Permit& permit, uint64_t pass) const override {
    return OpenReplayed<ScanIterator>(*this, permit, pass, *this, plan_);
  }

 private:
  const ScanSettings plan_;
};

// The state's shapes are loosened until they hold for the next state too.
StatusOr<RowFunction> CompileStep(v1::Function spec, std::vector<LeafSpec> state,
                                  OpContext& context) {
  constexpr int kPatience = 4;
  spec.clear_structure();
  for (int round = 0;; ++round) {
    ElementSpec parameters = {Structure::Tuple(state.size() + context.element().leaves.size()),
                              state};
    parameters.leaves.insert(parameters.leaves.end(), context.element().leaves.begin(),
                             context.element().leaves.end());
    FL_ASSIGN_OR_RETURN(RowFunction function, RowFunction::Compile(spec, parameters, context));
    const std::vector<LeafSpec>& outputs = function.function.output().leaves;
    if (outputs.size() <= state.size())
      return BadSpec(
          "the function must give the {} leaves of the state, and then at least one more",
          state.size());
    bool is_stable = true;
    for (size_t i = 0; i < state.size(); ++i) {
      if (!outputs[i].is_dense() || outputs[i].dtype != state[i].dtype)
        return BadSpec("leaf {} of the state is {}, but the function makes it {}", i,
                       state[i].ToString(), outputs[i].ToString());
      const PartialShape loosened =
          round < kPatience ? state[i].shape.RelaxedTo(outputs[i].shape) : PartialShape();
      is_stable = std::exchange(state[i].shape, loosened) == loosened && is_stable;
    }
    if (is_stable) return function;
  }
}

bool CanBeSaved(const std::vector<LeafSpec>& state, const std::vector<LeafSpec>& outputs) {
  int64_t values = 0;
  for (size_t i = 0; i < state.size(); ++i) {
    const PartialShape& shape = state[i].shape;
    if (state[i].dtype == DType::kString || !shape.is_fully_known() || outputs[i].shape != shape)
      return false;
    values = SaturatingAdd(values, NumValues(shape.dims()));
  }
  return values <= kMaxSavedValues;
}

StatusOr<NodePtr> BuildScan(const v1::Scan& spec, OpContext& context) {
  FL_RETURN_IF_ERROR(context.element().RefuseWindows());
  ScanSettings plan;
  std::vector<LeafSpec> state;
  for (const v1::Tensor& literal : spec.initial_state()) {
    const std::string field = fmt::format("initial_state[{}]", state.size());
    if (const auto binding = context.unused_bindings.find(field);
        binding != context.unused_bindings.end()) {
      FL_ASSIGN_OR_RETURN(const ArgumentSpec* const argument, context.Argument(binding->second));
      FL_ASSIGN_OR_RETURN(const std::optional<Setting> bound,
                          context.Bound(field, [](DType) { return true; }));
      plan.initial_state.push_back(*bound);
      state.push_back(argument->leaf);
      continue;
    }
    const StatusOr<Column> value = ReadLiteral(literal);
    if (!value.ok()) return At(field, value.status());
    plan.initial_state.emplace_back(*value);
    state.push_back(LeafSpec::Dense(value->dtype(), PartialShape(value->shape(0))));
  }
  FL_ASSIGN_OR_RETURN(plan.function, CompileStep(spec.function(), state, context));
  const std::vector<LeafSpec>& outputs = plan.function.function.output().leaves;
  plan.can_be_saved = CanBeSaved(state, outputs);
  context.dependencies.replays_its_pass = !plan.can_be_saved;
  ElementSpec element = {Structure::Flat(outputs.size() - state.size()),
                         {outputs.begin() + std::ssize(state), outputs.end()}};
  if (spec.function().has_structure()) {
    FL_ASSIGN_OR_RETURN(element.structure,
                        FromProto(spec.function().structure(), element.leaves.size()));
  }
  FL_RETURN_IF_ERROR(element.RefuseWindows());
  return std::make_shared<ScanNode>(context.Header({element, context.cardinality()}),
                                    std::move(plan));
}

constexpr Traits kScanTraits = {.keeps = Keeps::kAll,
                                .yields = Yields::kNewValues,
                                .errors = Errors::kPassesOn,
                                .ends = Ends::kWithAnyInput,
                                .is_random = false,
                                .evaluates_for_order = true,
                                .takes_rank_slices = false,
                                .resume = ResumeCost(),
                                .element_function = nullptr};

FL_REGISTER(Ops::Add(BuildScan, kScanTraits));

}  // namespace
}  // namespace feedline
