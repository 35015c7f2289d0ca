#include "core/plan/describe.h"

#include <absl/strings/ascii.h>

#include "core/runtime/evaluate.h"
#include "core/tensor/spec_proto.h"

namespace feedline {
namespace {

constexpr size_t kMaxDetails = 240;

std::string Details(const TreeNode& node) {
  const v1::Node& spec = *node.spec;
  if (spec.has_tensors()) return spec.tensors().slices() ? "slices: true" : "";
  if (spec.has_options()) return spec.options().metadata().name();
  std::string details;
  if (spec.has_map()) {
    for (const v1::Step& step : spec.map().function().steps()) {
      if (step.has_constant()) continue;
      details += details.empty() ? "" : ", ";
      details += step.has_binary()  ? absl::AsciiStrToLower(v1::Binary::Op_Name(step.binary().op()))
                 : step.has_unary() ? absl::AsciiStrToLower(v1::Unary::Op_Name(step.unary().op()))
                                    : ChosenIn(step, "kernel").field_name;
    }
    return details;
  }
  if (const size_t files = node.dependencies.files.size(); files > 1)
    details = fmt::format("{} files; ", files);
  return details + ChosenIn(spec, "op").message->ShortDebugString();
}

int AddNodes(const TreeNode& tree, v1::Description& description) {
  v1::PlanNode node;
  for (const TreeNode& input : tree.inputs) node.add_inputs(AddNodes(input, description));
  node.set_name(tree.name);
  node.set_op(ChosenIn(*tree.spec, "op").field_name);
  node.set_details(Printable(Details(tree), kMaxDetails));
  *node.mutable_element_spec() = ToProto(tree.signature.element);
  node.set_cardinality(tree.signature.cardinality);
  if (const std::string& name = tree.spec->options().metadata().name(); !name.empty())
    description.add_option_names(name);
  *description.add_plan() = std::move(node);
  return description.plan().size() - 1;
}

std::string RankSlicing(const TreeNode& tree) {
  for (const LeafSpec& leaf : tree.signature.element.leaves) {
    if (leaf.shape.is_scalar()) return "not possible, since the elements are not batches";
  }
  const Node* const blocker = FindSliceBlocker(*tree.node, {}, 2);
  if (blocker == nullptr) return "each rank evaluates only its own rows";
  return fmt::format(
      "each rank evaluates the whole batch first, since \"{}\" does not work row by row",
      blocker->name());
}

}  // namespace

void DescribePlan(const TreeNode& tree, const Execution& execution, v1::Description& description) {
  AddNodes(tree, description);
  *description.mutable_element_spec() = ToProto(tree.signature.element);
  description.set_cardinality(tree.signature.cardinality);
  v1::Execution& out = *description.mutable_execution();
  out.set_deterministic(execution.deterministic);
  out.set_threads(execution.threads);
  out.set_parallel_calls(execution.parallel_calls);
  out.set_prefetch(execution.prefetch);
  out.set_auto_prefetch(execution.auto_prefetch);
  out.set_read_ahead_bytes(execution.read_ahead_bytes);
  out.set_rank_slicing(RankSlicing(tree));
}

}  // namespace feedline
