#include "core/plan/builder.h"

#include <algorithm>
#include <map>

#include "core/plan/mirrors.h"
#include "core/plan/pairing.h"
#include "core/plan/rewrites/ranks.h"
#include "core/plan/tree/named_leaves.h"
#include "core/tensor/spec_proto.h"

namespace feedline {
namespace {

// Protobuf refuses to parse much deeper nesting, so no client could read the description.
constexpr size_t kMaxNesting = 32;
// The limit is on the sum over all nodes.
constexpr size_t kMaxLeaves = 1'000'000;
// A node that is built once and used twice can double the size of the plan at each level.
constexpr int64_t kMaxUses = 100'000;

Status CheckDeclared(const v1::Node& spec, const ElementSpec& element) {
  const auto check_count = [&](std::string_view field, size_t count) {
    if (count == 0 || count == element.leaves.size()) return OkStatus();
    return BadSpec("{} has {} entries, but the node yields {} leaves: {}", field, count,
                   element.leaves.size(), element.ToString());
  };
  FL_RETURN_IF_ERROR(check_count("output_types", spec.output_types().size()));
  FL_RETURN_IF_ERROR(check_count("output_shapes", spec.output_shapes().size()));
  for (int i = 0; i < spec.output_types().size(); ++i) {
    const StatusOr<DType> dtype = FromProto(spec.output_types(i));
    if (!dtype.ok()) return At(fmt::format("output_types[{}]", i), dtype.status());
    if (*dtype == element.leaves[i].dtype) continue;
    return BadSpec("output_types[{}] is {}, but {} is {}", i, NameOf(*dtype), element.NameLeaf(i),
                   NameOf(element.leaves[i].dtype));
  }
  for (int i = 0; i < spec.output_shapes().size(); ++i) {
    const StatusOr<PartialShape> shape = FromProto(spec.output_shapes(i));
    if (!shape.ok()) return At(fmt::format("output_shapes[{}]", i), shape.status());
    if (shape->IsCompatibleWith(element.leaves[i].shape)) continue;
    return BadSpec("output_shapes[{}] is {}, but {} has the shape {}", i, shape->ToString(),
                   element.NameLeaf(i), element.leaves[i].shape.ToString());
  }
  return OkStatus();
}

Status CheckLimits(const ElementSpec& element) {
  if (element.structure.Depth() > kMaxNesting)
    return BadSpec("its elements nest more than {} deep", kMaxNesting);
  const bool has_too_many_axes = std::any_of(
      element.leaves.begin(), element.leaves.end(),
      [](const LeafSpec& leaf) { return leaf.shape.has_rank() && leaf.shape.rank() > kMaxRank; });
  return has_too_many_axes ? BadSpec("its elements have more than {} axes", kMaxRank) : OkStatus();
}

}  // namespace

Status Builder::Check(TreeNode& tree) {
  FL_RETURN_IF_ERROR(Build(tree, nullptr));
  is_checked_ = true;
  return tree.AddNodeName(tree.signature.element.RefuseWindows());
}

StatusOr<StateLayout> Builder::Rebuild(TreeNode& tree) {
  claims_ = {};
  FL_RETURN_IF_ERROR(Build(tree, nullptr));
  return claims_.layout;
}

Status Builder::BuildInputs(TreeNode& tree, CallScope* call) {
  const Lifetime outer = claims_.lifetime;
  for (size_t i = 0; i < tree.inputs.size(); ++i) {
    const Lifetime own = tree.input_lifetimes.empty() ? outer : tree.input_lifetimes[i];
    claims_.lifetime = {std::max(outer.first_era, own.first_era),
                        std::min(outer.end_era, own.end_era)};
    const Status status = Build(tree.inputs[i], call);
    claims_.lifetime = outer;
    if (status.ok()) continue;
    if (own.end_era >= outer.end_era) return status;
    return At(
        "the cursor goes back to an input that has been removed, so keep its files until a later "
        "checkpoint",
        status);
  }
  return OkStatus();
}

Status Builder::Build(TreeNode& tree, CallScope* call) {
  FL_RETURN_IF_ERROR(BuildInputs(tree, call));
  claims_.layout.nodes = std::max({claims_.layout.nodes, tree.id + 1, spare_id_ + 1});
  const std::tuple source(tree.spec.get(), tree.failures, tree.own_files.count);
  if (const auto shared = shared_sources_.find(source); shared != shared_sources_.end()) {
    std::tie(tree.node, tree.earlier) = shared->second;
  } else {
    FL_RETURN_IF_ERROR(tree.AddNodeName(BuildOne(tree, call)));
    if (tree.inputs.empty() && tree.dependencies.is_shareable)
      shared_sources_.emplace(source, std::pair(tree.node, tree.earlier));
  }
  return is_checked_ ? OkStatus() : tree.AddNodeName(CheckBuilt(tree));
}

Status Builder::CheckBuilt(TreeNode& tree) {
  tree.signature = tree.node->signature();
  if (leaves_ += tree.signature.element.leaves.size(); leaves_ > kMaxLeaves) {
    return BadSpec("the nodes so far yield more than {} leaves between them", kMaxLeaves);
  }
  if (tree.node->size() > kMaxUses || std::ssize(claims_.layout.generators) > kMaxUses) {
    return BadSpec(
        "counting each use of a window, a cache and a captured dataset, the pipeline has more than "
        "{} parts",
        kMaxUses);
  }
  FL_RETURN_IF_ERROR(CheckLimits(tree.signature.element));
  return CheckDeclared(*tree.spec, tree.signature.element);
}

Status Builder::BuildOne(TreeNode& tree, CallScope* call) {
  FL_RETURN_IF_ERROR(ResolveNamedLeaves(tree));
  const auto traits = std::make_shared<Traits>(tree.traits());
  if ((tree.role() == v1::SOURCE) == (traits->reads == Reads::kInputs))
    return Bug("a source must have the role SOURCE and register SourceTraits, and no other may");
  OpContext context = {.header = {.id = tree.id,
                                  .name = tree.name,
                                  .op = OneofMemberOf(*tree.spec, "op").field_name,
                                  .traits = traits},
                       .salt = tree.salt,
                       .roots = roots_,
                       .python = python_,
                       .memory = memory_,
                       .own_files = tree.own_files,
                       .own_draws = tree.own_draws,
                       .rules = rules_,
                       .earlier = tree.earlier,
                       .input_lifetimes = tree.input_lifetimes,
                       .oldest_era = history_.oldest_era,
                       .first_era_given = history_.first_era_given,
                       .reaches_the_trainer = tree.reaches_the_trainer,
                       .damage_is_skipped = tree.damage_is_skipped,
                       .whole_fields = tree.whole_fields,
                       .demand = tree.demand,
                       .parsed_as = tree.parsed_as,
                       .claims = claims_,
                       .failures = tree.failures,
                       .call = call,
                       .has_bindings = !tree.spec->bindings().empty()};
  const Keeps keeps = traits->keeps;
  context.header.stops_top_up =
      ChoosesByPosition(keeps) || keeps == Keeps::kAllOfEach || keeps == Keeps::kUntilStopped;
  context.rules.is_imported = tree.is_imported;
  for (const TreeNode& input : tree.inputs) {
    context.header.inputs.push_back(input.node);
    context.inputs.push_back(input.signature);
  }
  if (tree.spec->has_zip() && !is_checked_) FL_RETURN_IF_ERROR(CheckPairing(tree, context));
  if (tree.spec->has_choose_fastest() && !is_checked_)
    FL_RETURN_IF_ERROR(CheckMirrors(tree, *roots_));
  FL_RETURN_IF_ERROR(SliceInputs(tree, partitioning_, spare_id_, context));
  for (const v1::Node::Binding& binding : tree.spec->bindings()) {
    if (!context.unused_bindings.emplace(binding.field(), binding.argument()).second)
      return BadSpec("{} is bound twice", binding.field());
  }
  context.build_body = [&](size_t number, CallScope& scope) -> StatusOr<Body> {
    TreeNode& body = tree.bodies[number];
    if (body.broken.ok()) body.broken = Build(body, &scope);
    FL_RETURN_IF_ERROR(body.broken);
    return Body{body.node, body.signature};
  };
  FL_ASSIGN_OR_RETURN(tree.node, Ops::Build(*tree.spec, context));
  if (!context.unused_bindings.empty())
    return BadSpec("it has no field {} that can be bound", context.unused_bindings.begin()->first);
  tree.dependencies = std::move(context.dependencies);
  tree.earlier = std::move(context.earlier);
  return OkStatus();
}

}  // namespace feedline
