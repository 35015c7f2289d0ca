// A spec as a tree, which the planner checks, rewrites and builds.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/ops/op.h"

namespace feedline {

// A node that the spec uses twice stands here twice, with state of its own each time.
struct TreeNode {
  v1::Role role() const;
  Status Blame(const Status& status) const;

  // Points into the spec, unless a rewrite made it.
  std::shared_ptr<const v1::Node> spec;
  std::string name;
  // All uses of a shuffle have one salt, and so one order even if it is unseeded.
  uint64_t salt = 0;
  int id = 0;
  std::vector<TreeNode> inputs;

  // From the first build. Rewrites keep them.
  Signature signature;
  Dependencies dependencies;
  NodePtr node;
};

// `number` is the node's place in the spec.
std::string NameOf(const v1::Node& node, size_t number);

// Ignoring a field from a newer client would silently change what the spec means.
Status RefuseUnknownFields(const google::protobuf::Message& message);

// Resolves names and checks the graph's form. `pipeline` must outlive the tree.
StatusOr<TreeNode> ExpandSpec(const v1::Pipeline& pipeline);

// Inputs first. `Tree` is TreeNode, const or not.
template <typename Tree, typename Visitor>
void VisitTree(Tree& tree, const Visitor& visit) {
  for (Tree& input : tree.inputs) VisitTree(input, visit);
  visit(tree);
}

}  // namespace feedline
