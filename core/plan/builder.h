#pragma once

#include <memory>

#include "core/plan/tree.h"

namespace feedline {

// Turns a tree into runtime nodes.
class Builder {
 public:
  explicit Builder(std::shared_ptr<const DataRoots> roots) : roots_(std::move(roots)) {}

  // Checks the tree as the spec gave it, and fills in its signatures.
  Status Check(TreeNode& tree);
  // Builds the tree again after rewrites. Sources are kept, so globs are expanded only once.
  StatusOr<StateLayout> Rebuild(TreeNode& tree);

 private:
  Status BuildOne(TreeNode& tree, StateClaims& claims);

  std::shared_ptr<const DataRoots> roots_;
};

}  // namespace feedline
