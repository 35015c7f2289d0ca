#include <algorithm>

#include "core/plan/rewrites.h"

namespace feedline {
namespace {

// One that only nests its leaves differently counts too, as in TensorFlow.
bool IsIdentity(const v1::Function& function) {
  return std::equal(function.parameters().begin(), function.parameters().end(),
                    function.outputs().begin(), function.outputs().end());
}

bool DoesNothing(const v1::Node& spec) {
  return (spec.has_take() && spec.take().count() < 0) ||
         (spec.has_skip() && spec.skip().count() == 0) ||
         (spec.has_repeat() && spec.repeat().count() == 1) ||
         (spec.has_shard() && spec.shard().num_shards() == 1) ||
         (spec.has_map() && IsIdentity(spec.map().function()));
}

}  // namespace

bool EliminateNoop(TreeNode& node) {
  if (!DoesNothing(*node.spec)) return false;
  ReplaceWithInput(node);
  return true;
}

}  // namespace feedline
