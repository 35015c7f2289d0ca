#include "tests/harness/iterator_driver.h"

#include <random>

#include <absl/strings/str_join.h>

#include "core/plan/plan.h"
#include "core/runtime/order/access.h"
#include "core/runtime/order/evaluate.h"

namespace feedline::harness {
namespace {

constexpr size_t kMaxElements = 300;
constexpr int kMaxPulls = 100'000;

// Null unless a disturbed run is under way on this thread.
thread_local std::mt19937* disturbance = nullptr;

// Uses all the freedom that the protocol gives an input.
class UnsteadyIterator final : public Iterator {
 public:
  UnsteadyIterator(OrderContext& context, std::unique_ptr<Iterator> input)
      : context_(context), input_(std::move(input)) {}

  void SaveOrRestore(Position& position) override { position.Input(*input_); }

 private:
  Step Produce(int64_t max_rows, Rows* out) override {
    if (disturbance == nullptr) return input_->Advance(max_rows, out);
    if (wait_.started()) {
      if (!wait_.ready()) return Step::Pending();
      wait_.Take().IgnoreError();
    } else if ((*disturbance)() % 3 == 0) {
      wait_ = context_.Start<int>(Pool::kDisk, [] { return 0; });
      return Step::Pending();
    }
    if ((*disturbance)() % 4 == 0) return Step::Again();
    return input_->Advance(std::min<int64_t>(max_rows, 1 + (*disturbance)() % 4), out);
  }

  OrderContext& context_;
  const std::unique_ptr<Iterator> input_;
  Future<int> wait_;
};

class UnsteadyNode final : public OrderNode {
 public:
  using OrderNode::OrderNode;
  std::unique_ptr<Iterator> Open(const Permit& permit, uint64_t pass) const override {
    return std::make_unique<UnsteadyIterator>(permit.context, input().Open(permit, pass));
  }
  RowAccess FindAccess() const override { return input().FindAccess(); }
};

// The planner builds only what a spec can name, so the tests build options nodes, which do nothing,
// as unsteady ones. Outside a disturbed run they still do nothing.
StatusOr<NodePtr> BuildUnsteady(const v1::Options& /*spec*/, OpContext& context) {
  return std::make_shared<UnsteadyNode>(context.Header(context.inputs[0]));
}

v1::Pipeline WithUnsteadySources(v1::Pipeline pipeline) {
  Registry<StatusOr<NodePtr>, OpContext>::Add(BuildUnsteady);
  v1::Pipeline unsteady;
  for (v1::Node& node : *pipeline.mutable_nodes()) {
    const bool is_source = Ops::TraitsOf(node).reads != Reads::kInputs;
    v1::Node wrapper;
    if (is_source) wrapper.mutable_name()->swap(*node.mutable_name());
    *unsteady.add_nodes() = std::move(node);
    wrapper.mutable_options();
    if (is_source) *unsteady.add_nodes() = std::move(wrapper);
  }
  return unsteady;
}

std::string ValuesText(const Column& column, std::span<const int64_t> shape, int64_t& next) {
  if (!shape.empty()) {
    std::vector<std::string> items(shape[0]);
    for (std::string& item : items) item = ValuesText(column, shape.subspan(1), next);
    return "[" + absl::StrJoin(items, ",") + "]";
  }
  if (column.dtype() == DType::kString) return std::string(column.data<std::string_view>()[next++]);
  return VisitDType(column.dtype(), [&]<typename T>(T) {
    return fmt::format("{}", Convert<double>(column.data<T>()[next++]));
  });
}

std::string ElementText(const Columns& columns, int64_t row) {
  std::vector<std::string> parts;
  for (const Column& column : columns) {
    int64_t next = column.layout().start(row);
    parts.push_back(ValuesText(column, column.shape(row), next));
  }
  return absl::StrJoin(parts, " ");
}

class Driver {
 public:
  Driver(const Plan& plan, const DriveOptions& options)
      : plan_(plan),
        options_(options),
        statistics_(plan.layout.nodes, plan.layout.choices),
        delivery_statistics_(plan.layout.nodes, plan.layout.choices),
        context_(resources_, plan.layout, /*parallelism=*/2, /*divided=*/true,
                 [this](Pool, std::function<void()> task) { tasks_.push_back(std::move(task)); }),
        sequencer_(*plan.root, plan.layout, context_, {}, options.selection) {}

  Status Run(std::vector<Given>& elements) {
    if (!options_.cursor.empty()) {
      FL_ASSIGN_OR_RETURN(const Cursor cursor, ParseCursor(options_.cursor));
      FL_RETURN_IF_ERROR(sequencer_.Resume(cursor));
    }
    for (int pulls = 0; pulls < kMaxPulls; ++pulls) {
      Unit unit = {Rows(plan_.root->width())};
      const Step step = sequencer_.Pull(options_.block, /*deadline_nanos=*/0, unit);
      if (unit.rows.size() > options_.block) return Bug("it gave more rows than it was asked for");
      FL_RETURN_IF_ERROR(Deliver(unit, elements));
      if (step.ended() || step.failed() || elements.size() >= kMaxElements) return step.error;
      if (step.kind == Step::Kind::kPending) FL_RETURN_IF_ERROR(RunOneTask());
    }
    return Bug("it makes no progress");
  }

  bool EvaluatedForOrder() {
    for (int node = 0; node < plan_.layout.nodes; ++node) {
      if (statistics_.node(node).rows_evaluated > 0) return true;
    }
    return false;
  }

 private:
  Status RunOneTask() {
    if (tasks_.empty()) return Bug("it is pending, but nothing will wake it");
    const auto next =
        tasks_.begin() + (disturbance != nullptr ? (*disturbance)() % tasks_.size() : 0);
    const std::function<void()> task = std::move(*next);
    tasks_.erase(next);
    task();
    return OkStatus();
  }

  Status Deliver(const Unit& unit, std::vector<Given>& elements) {
    if (unit.rows.empty()) return OkStatus();
    StreamResources apart = {resources_.memory, resources_.seed, delivery_statistics_, cache_};
    const Evaluated evaluated = EvaluateUntilError(*plan_.root, unit.rows.view(), apart);
    for (int64_t row = 0; row < evaluated.good_rows; ++row) {
      const bool is_last = row + 1 == unit.rows.size();
      elements.push_back({unit.epoch, ElementText(evaluated.columns, row),
                          FinishCursor(is_last ? unit.cursor_after : unit.cursor_within,
                                       {unit.first_index + row + 1})
                              .Whole()});
    }
    return evaluated.error;
  }

  const Plan& plan_;
  const DriveOptions& options_;
  // Of finding the order alone, and of evaluating what is delivered.
  Statistics statistics_;
  Statistics delivery_statistics_;
  CacheDirectory cache_{"", 0};
  StreamResources resources_{std::make_shared<MemoryBudget>(1 << 30, "memory-limit"), /*seed=*/1,
                             statistics_, cache_};
  std::vector<std::function<void()>> tasks_;
  OrderContext context_;
  Sequencer sequencer_;
};

}  // namespace

Driven Drive(v1::Pipeline pipeline, const DriveOptions& options) {
  static const auto kRoots = std::make_shared<DataRoots>(
      DataRoots::Create({FEEDLINE_TESTS_FOLDER "/harness/data"}).value());
  pipeline = WithUnsteadySources(std::move(pipeline));
  const StatusOr<Plan> plan = MakePlan(pipeline, kRoots, {});
  if (!plan.ok()) return {{{.text = "error: " + MessageOf(plan.status())}}};

  std::mt19937 random(options.disturbance.value_or(0));
  disturbance = options.disturbance ? &random : nullptr;
  Driver driver(*plan, options);
  Driven driven = {.cardinality = plan->root->signature().cardinality};
  const Status status = driver.Run(driven.elements);
  disturbance = nullptr;
  if (driven.elements.size() > kMaxElements) driven.elements.resize(kMaxElements);
  if (!status.ok()) {
    const int64_t epoch = driven.elements.empty() ? 0 : driven.elements.back().epoch;
    driven.elements.push_back({epoch, "error: " + MessageOf(status)});
  }
  driven.evaluated_for_order = driver.EvaluatedForOrder();
  return driven;
}

}  // namespace feedline::harness
