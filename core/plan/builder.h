#pragma once

#include <memory>

#include "core/plan/history/history.h"
#include "core/plan/rewrites/partitioning.h"
#include "core/plan/tree/tree.h"

namespace feedline {

// Turns a tree into runtime nodes.
class Builder {
 public:
  // `spare_id` is the id for the nodes that the builder adds, which have no TreeNode.
  Builder(std::shared_ptr<const DataRoots> roots, std::shared_ptr<const PythonAccess> python,
          std::shared_ptr<MemoryBudget> memory, Rules rules, const History& history,
          Partitioning partitioning, int spare_id)
      : roots_(std::move(roots)),
        python_(std::move(python)),
        memory_(std::move(memory)),
        rules_(rules),
        history_(history),
        partitioning_(partitioning),
        spare_id_(spare_id) {}

  // Checks the tree as the spec gave it, and fills in its signatures.
  Status Check(TreeNode& tree);
  // Builds the tree again after rewrites. Sources are kept, so globs are expanded only once.
  StatusOr<StateLayout> Rebuild(TreeNode& tree);

 private:
  // Builds the inputs and then the node itself, and stops at the first error.
  Status Build(TreeNode& tree, CallScope* call);
  Status BuildInputs(TreeNode& tree, CallScope* call);
  Status BuildOne(TreeNode& tree, CallScope* call);
  Status CheckBuilt(TreeNode& tree);

  std::shared_ptr<const DataRoots> roots_;
  std::shared_ptr<const PythonAccess> python_;
  std::shared_ptr<MemoryBudget> memory_;
  Rules rules_;
  const History& history_;
  Partitioning partitioning_;
  int spare_id_;
  bool is_checked_ = false;
  StateClaims claims_;
  std::map<std::tuple<const v1::Node*, Failures, int64_t>,
           std::pair<NodePtr, std::vector<EarlierSpec>>>
      shared_sources_;
  size_t leaves_ = 0;
};

}  // namespace feedline
