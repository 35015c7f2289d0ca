#include "core/plan/builder.h"

#include <algorithm>
#include <map>

#include "core/tensor/spec_proto.h"

namespace feedline {
namespace {

// Protobuf refuses to parse much deeper nesting, so no client could read the description.
constexpr size_t kMaxNesting = 32;
// Summed over the nodes.
constexpr size_t kMaxLeaves = 1'000'000;

Status CheckDeclared(const v1::Node& spec, const ElementSpec& element) {
  const auto check_count = [&](std::string_view field, size_t count) {
    if (count == 0 || count == element.leaves.size()) return OkStatus();
    return InvalidArgument("{} has {} entries, but the node yields {} leaves: {}", field, count,
                           element.leaves.size(), element.ToString());
  };
  FL_RETURN_IF_ERROR(check_count("output_types", spec.output_types().size()));
  FL_RETURN_IF_ERROR(check_count("output_shapes", spec.output_shapes().size()));
  for (int i = 0; i < spec.output_types().size(); ++i) {
    const StatusOr<DType> dtype = FromProto(spec.output_types(i));
    if (!dtype.ok()) return At(fmt::format("output_types[{}]", i), dtype.status());
    if (*dtype == element.leaves[i].dtype) continue;
    return InvalidArgument("output_types[{}] is {}, but {} is {}", i, NameOf(*dtype),
                           element.NameLeaf(i), NameOf(element.leaves[i].dtype));
  }
  for (int i = 0; i < spec.output_shapes().size(); ++i) {
    const StatusOr<PartialShape> shape = FromProto(spec.output_shapes(i));
    if (!shape.ok()) return At(fmt::format("output_shapes[{}]", i), shape.status());
    if (shape->IsCompatibleWith(element.leaves[i].shape)) continue;
    return InvalidArgument("output_shapes[{}] is {}, but {} has the shape {}", i, shape->ToString(),
                           element.NameLeaf(i), element.leaves[i].shape.ToString());
  }
  return OkStatus();
}

Status CheckLimits(const ElementSpec& element) {
  if (element.structure.Depth() > kMaxNesting)
    return InvalidArgument("its elements nest more than {} deep", kMaxNesting);
  const bool has_too_many_axes = std::any_of(
      element.leaves.begin(), element.leaves.end(),
      [](const LeafSpec& leaf) { return leaf.shape.has_rank() && leaf.shape.rank() > kMaxRank; });
  return has_too_many_axes ? InvalidArgument("its elements have more than {} axes", kMaxRank)
                           : OkStatus();
}

// Inputs first, up to the first error.
Status ForEachNode(TreeNode& tree, const std::function<Status(TreeNode&)>& visit) {
  for (TreeNode& input : tree.inputs) FL_RETURN_IF_ERROR(ForEachNode(input, visit));
  return tree.Blame(visit(tree));
}

}  // namespace

Status Builder::Check(TreeNode& tree) {
  StateClaims claims;
  // A source has no state of its own, so all its uses can be one node.
  std::map<const v1::Node*, const TreeNode*> sources;
  size_t leaves = 0;
  return ForEachNode(tree, [&](TreeNode& node) {
    const TreeNode* const first_use =
        node.inputs.empty() ? sources.emplace(node.spec.get(), &node).first->second : &node;
    if (first_use == &node) FL_RETURN_IF_ERROR(BuildOne(node, claims));
    node.node = first_use->node;
    node.signature = node.node->signature();
    if (leaves += node.signature.element.leaves.size(); leaves > kMaxLeaves) {
      return InvalidArgument("the nodes so far yield more than {} leaves between them", kMaxLeaves);
    }
    FL_RETURN_IF_ERROR(CheckLimits(node.signature.element));
    return CheckDeclared(*node.spec, node.signature.element);
  });
}

StatusOr<StateLayout> Builder::Rebuild(TreeNode& tree) {
  StateClaims claims;
  FL_RETURN_IF_ERROR(ForEachNode(tree, [&](TreeNode& node) {
    claims.layout.nodes = std::max(claims.layout.nodes, node.id + 1);
    return node.inputs.empty() ? OkStatus() : BuildOne(node, claims);
  }));
  return claims.layout;
}

Status Builder::BuildOne(TreeNode& tree, StateClaims& claims) {
  const Chosen op = ChosenIn(*tree.spec, "op");
  OpContext context = {.header = {.id = tree.id, .name = tree.name, .op = op.field_name},
                       .salt = tree.salt,
                       .roots = roots_,
                       .claims = claims};
  for (const TreeNode& input : tree.inputs) {
    context.header.inputs.push_back(input.node);
    context.inputs.push_back(input.signature);
  }
  FL_ASSIGN_OR_RETURN(tree.node, Ops::Build(*op.message, context));
  tree.dependencies = std::move(context.dependencies);
  return OkStatus();
}

}  // namespace feedline
