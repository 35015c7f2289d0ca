#include "core/plan/plan.h"

#include <algorithm>

#include "core/plan/builder.h"
#include "core/plan/describe/describe.h"
#include "core/plan/describe/fixed_length.h"
#include "core/plan/describe/option_effects.h"
#include "core/plan/describe/resume_cost.h"
#include "core/plan/history/changes.h"
#include "core/plan/history/matching.h"
#include "core/plan/rewrites/ranks.h"
#include "core/plan/rewrites/rewrites.h"
#include "core/plan/tree/endless.h"
#include "core/plan/tree/fingerprint.h"
#include "core/tensor/spec_proto.h"

namespace feedline {
namespace {

// Each lane adds to the cursor, and has a call of its own.
constexpr int kMaxLanes = 128;
constexpr int kManySources = 16;

// Takes a node, and whether TensorFlow's rewrites reach it.
using Rewrite = std::function<bool(TreeNode&, bool is_reached)>;

// Applies `rewrite` to each node, inputs first, and returns whether anything changed. TensorFlow
// rewrites a pipeline and its functions, but not the datasets that the functions capture from the
// pipeline.
bool Apply(const Rewrite& rewrite, TreeNode& tree, bool is_reached = true,
           bool in_function = false) {
  bool changed = false;
  for (TreeNode& input : tree.inputs) {
    const bool is_captured = tree.role() == v1::CALLER && &input != tree.inputs.data();
    changed =
        Apply(rewrite, input, is_reached && (in_function || !is_captured), in_function) || changed;
  }
  for (TreeNode& body : tree.bodies)
    changed =
        (body.broken.ok() && Apply(rewrite, body, is_reached, /*in_function=*/true)) || changed;
  return rewrite(tree, is_reached) || changed;
}

StatusOr<Partitioning> ReadPartitioning(const v1::Pipeline& pipeline,
                                        const tfcompat::Options& options,
                                        const Consumer& consumer) {
  FL_RETURN_IF_ERROR(CheckLanesAndRank(pipeline.lanes(), consumer.rank));
  if (!v1::Pipeline::LaneMerge_IsValid(pipeline.lane_merge()))
    return BadSpec("lane_merge is unknown; use TURNS or SIDE_BY_SIDE");
  const int lanes = std::max(pipeline.lanes(), 1);
  if (consumer.lane < 0 || consumer.lane >= lanes)
    return BadSpec("lane is {}; use 0 to {}", consumer.lane, lanes - 1);
  const Partitioning partitioning = {.lane = {consumer.lane, lanes},
                                     .rank = consumer.rank,
                                     .policy = options.distribute_options().auto_shard_policy(),
                                     .is_side_by_side = HasLanesSideBySide(pipeline)};
  if (partitioning.is_side_by_side && partitioning.gives_ranks_own_streams())
    return BadSpec("lanes side by side need the auto_shard_policy AUTO or DATA");
  return partitioning;
}

// Calls `visit` for each of the plan's eras, with the tree as it was then.
void VisitEras(const TreeNode& tree, Plan& plan,
               absl::FunctionRef<void(const TreeNode&, PlanEra&)> visit) {
  if (plan.history.changes.empty()) return visit(tree, plan.eras[0]);
  for (int64_t era = plan.history.oldest_era; era <= plan.history.era(); ++era)
    visit(AsOf(tree, era), plan.eras[era]);
}

// Call this once the tree has been checked.
Status AcceptChange(const TreeNode& tree, Plan& plan) {
  if (!plan.partitioning.ranks_slice())
    return CannotCarry("under this auto_shard_policy each rank has a stream of its own");
  FL_RETURN_IF_ERROR(CheckChange(tree, plan.history.era()));
  plan.changes = DescribeChanges(tree, plan.history.era());
  return OkStatus();
}

// Call this once the tree has been built for the last time.
Status RecordOutline(const TreeNode& tree, OutlineNode outline, History& history) {
  bool is_imported = false;
  VisitTree(tree, [&](const TreeNode& node) { is_imported = is_imported || node.is_imported; });
  NoteFiles(tree, outline);
  history.outline = is_imported ? "" : WriteOutline(outline);
  if (history.changes.empty() || !history.outline.empty()) return OkStatus();
  return CannotCarry(is_imported
                         ? "the spec has a tf.data graph"
                         : "the spec and its changes are too large for a cursor to describe");
}

}  // namespace

Status CheckLanesAndRank(int64_t lanes, RankSlice rank) {
  if (lanes < 0 || lanes > kMaxLanes) return BadSpec("lanes is {}; use 1 to {}", lanes, kMaxLanes);
  if (rank.world_size < 1) return BadSpec("world_size is {}; use 1 or more", rank.world_size);
  if (rank.rank < 0 || rank.rank >= rank.world_size)
    return BadSpec("rank is {}; use 0 to {}", rank.rank, rank.world_size - 1);
  return OkStatus();
}

StatusOr<Plan> MakePlan(const v1::Pipeline& pipeline, const std::shared_ptr<const DataRoots>& roots,
                        const RuntimeSettings& daemon, const Consumer& consumer) {
  FL_ASSIGN_OR_RETURN(TreeNode tree, ExpandSpec(pipeline));
  int next_id = 0;
  VisitTree(tree, [&](const TreeNode& node) { next_id = std::max(next_id, node.id + 1); });
  Plan plan;
  FL_ASSIGN_OR_RETURN(plan.options, MergeOptions(tree));
  FL_ASSIGN_OR_RETURN(plan.partitioning, ReadPartitioning(pipeline, plan.options, consumer));
  plan.history = consumer.history.value_or(History());
  std::optional<OutlineNode> outline;
  if (consumer.history) {
    FL_ASSIGN_OR_RETURN(outline, FollowHistory(plan.history, tree, next_id));
  }
  FL_RETURN_IF_ERROR(Divide(tree, plan.partitioning, next_id));
  plan.rules = consumer.rules;
  HonourSavedMinSize(tree, plan.rules);
  VisitTree(tree, [&](const TreeNode& node) {
    if (node.traits().errors == Errors::kSkips)
      plan.rules.keeps_old_damage = plan.rules.has_old_cursor;
  });
  Builder builder(roots, consumer.python,
                  MemoryBudget::ForStream(daemon.stream_memory_limit, consumer.memory), plan.rules,
                  plan.history, plan.partitioning, next_id++);
  FL_RETURN_IF_ERROR(builder.Check(tree));
  if (plan.history.is_changing) FL_RETURN_IF_ERROR(AcceptChange(tree, plan));
  FL_RETURN_IF_ERROR(CheckPartitioning(tree, plan.partitioning));
  if (const RankSlice rank = plan.partitioning.rank; rank.refuses_empty)
    FL_RETURN_IF_ERROR(RefuseShortBatches(tree, rank.world_size));
  if (plan.partitioning.is_side_by_side) {
    FL_ASSIGN_OR_RETURN(plan.side_by_side, CheckSideBySide(AsOf(tree, plan.history.era())));
  }
  plan.rules.is_imported = SlicingRuleOf(tree) == SlicingRule::kAnyFirstAxis;
  plan.execution = ResolveExecution(tree, plan.options, daemon);

  const Switches switches(plan.options);
  const auto apply = [&](bool on, const char* name, bool (*rewrite)(TreeNode&)) {
    if (on &&
        Apply([&](TreeNode& node, bool is_reached) { return is_reached && rewrite(node); }, tree))
      plan.description.add_rewrites(name);
  };
  apply(switches.noop_elimination, "noop_elimination", EliminateNoop);
  apply(switches.shuffle_and_repeat_fusion, "shuffle_and_repeat_fusion", FuseShuffleAndRepeat);
  const auto force = [&](TreeNode& node, bool is_reached) {
    return ForceFallibleNodes(node, is_reached && switches.map_and_batch_fusion, next_id);
  };
  if (Apply(force, tree)) plan.description.add_rewrites("force_beneath_ignore_errors");
  const bool is_split = SplitOwnBatches(tree, plan.partitioning, next_id);
  // The rewrites above affect the order. Those below are tuning, which a cursor must not depend on.
  VisitEras(tree, plan,
            [](const TreeNode& then, PlanEra& era) { era.fingerprint = FingerprintSpec(then); });
  apply(switches.map_fusion, "map_fusion", FuseMaps);

  FL_ASSIGN_OR_RETURN(plan.layout, builder.Rebuild(tree));
  if (outline) FL_RETURN_IF_ERROR(RecordOutline(tree, *std::move(outline), plan.history));
  if (is_split) tree.signature = tree.node->signature();
  plan.root = tree.node;
  plan.element = tree.signature.element;
  const ReadCosts read_costs = FindReadCosts(tree, *roots);
  DescribePlan(tree, plan.execution, read_costs, plan.description);
  plan.description.mutable_execution()->set_resume_cost(
      DescribeResumeCost(tree, plan.layout, read_costs));
  VisitEras(tree, plan, [&](const TreeNode& then, PlanEra& era) {
    NoteDependencies(then, era.fingerprint);
    era.data_sources = FindDataSources(then);
    VisitTree(then, [&](const TreeNode& node) {
      era.needs_seed = era.needs_seed || node.dependencies.needs_stream_seed;
    });
    if (&era != &plan.latest()) return;
    plan.description.mutable_execution()->set_fixed_length(HasFixedLength(then));
    plan.description.mutable_execution()->set_never_ends(NeverEnds(then));
    for (const std::string& path : era.data_sources.tokenizers)
      plan.description.add_tokenizers(path);
  });
  const Partition lane = plan.partitioning.lane;
  if (plan.partitioning.is_side_by_side) {
    plan.description.set_cardinality(plan.side_by_side.length);
    plan.description.mutable_execution()->clear_repeated_work();
    *plan.description.mutable_element_spec() = ToProto(
        WithRows(plan.element, SaturatingMultiply(plan.side_by_side.batch_size, lane.count)));
  } else if (!lane.is_whole() && tree.signature.cardinality != kInfinite) {
    // This plan covers one lane, so the cardinality of all lanes together is unknown.
    plan.description.set_cardinality(kUnknownCardinality);
  }
  if (plan.partitioning.gives_ranks_own_streams()) {
    plan.description.mutable_execution()->clear_repeated_work();
    plan.description.mutable_execution()->set_rank_slicing(
        "each rank has a stream of its own, by the auto_shard_policy");
  }
  AddOptionEffects(plan.options, plan.execution, plan.description);
  int file_sources = 0;
  VisitTree(tree, [&](TreeNode& node) {
    const Traits traits = node.traits();
    file_sources += traits.reads_files() ? 1 : 0;
    plan.layout.needs_undelivered_rows = plan.layout.needs_undelivered_rows ||
                                         traits.evaluates_for_order ||
                                         node.dependencies.replays_its_pass;
    plan.has_map_per_rank = plan.has_map_per_rank || node.spec->map().per_rank();
    plan.node_ids.push_back(node.node->id());
    plan.needs_seed = plan.needs_seed || node.dependencies.needs_stream_seed;
  });
  plan.layout.has_many_sources = file_sources > kManySources;
  plan.data_sources =
      plan.history.changes.empty() ? plan.latest().data_sources : FindDataSources(tree);
  return plan;
}

}  // namespace feedline
