#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/io/data_roots.h"
#include "core/plan/data_sources.h"
#include "core/plan/history/history.h"
#include "core/plan/rewrites/partitioning.h"
#include "core/plan/rewrites/side_by_side.h"
#include "core/plan/tree/fingerprint.h"
#include "core/runtime/execution/stream.h"
#include "feedline/v1/service.pb.h"

namespace feedline {

struct PythonAccess;

// What a cursor recognises a pipeline by, in one era. See core/runtime/order/eras.h.
struct PlanEra {
  SpecFingerprint fingerprint;
  DataSources data_sources;
  bool needs_seed = false;
  // Identify fills this in.
  std::vector<DataFingerprint> data;
};

// A checked and rewritten pipeline.
struct Plan {
  const PlanEra& latest() const { return eras.rbegin()->second; }

  NodePtr root;
  ElementSpec element;
  StateLayout layout;
  Execution execution;
  tfcompat::Options options;
  Partitioning partitioning;
  // Those that the stream may be in. Never empty.
  std::map<int64_t, PlanEra> eras;
  // Those of all eras.
  DataSources data_sources;
  Rules rules;
  // Its outline is that of the latest era.
  History history;
  // In words, what this resume changes.
  std::vector<std::string> changes;
  bool needs_seed = false;
  bool has_map_per_rank = false;
  // Only for lanes side by side.
  SideBySide side_by_side;
  v1::Description description;
  // For each node of description.plan, its number in the stream's statistics.
  std::vector<int> node_ids;
};

// Who a plan is for.
struct Consumer {
  int64_t lane = 0;
  RankSlice rank;
  // Null if the pipeline may not call Python functions.
  std::shared_ptr<const PythonAccess> python;
  Rules rules;
  // Absent if no cursor of the stream will be resumed with changes.
  std::optional<History> history;
  // The budget that the consumer's streams share. May be null.
  std::shared_ptr<MemoryBudget> memory;
};

inline bool HasLanesSideBySide(const v1::Pipeline& pipeline) {
  return pipeline.lanes() > 1 && pipeline.lane_merge() == v1::Pipeline::SIDE_BY_SIDE;
}

Status CheckLanesAndRank(int64_t lanes, RankSlice rank);

// Reads directory listings, headers, tokenizer models and samples for schemas, and looks up Python
// functions. May block.
StatusOr<Plan> MakePlan(const v1::Pipeline& pipeline, const std::shared_ptr<const DataRoots>& roots,
                        const RuntimeSettings& daemon, const Consumer& consumer = {});

}  // namespace feedline
