// What an operator's file needs: it checks its spec, infers its signature and registers itself.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/io/data_roots.h"
#include "core/runtime/node.h"
#include "core/runtime/registry.h"
#include "feedline/v1/pipeline.pb.h"

namespace feedline {

inline constexpr int64_t kAutotune = -1;

// The stream state that a plan's nodes have asked for so far.
struct StateClaims {
  StateLayout layout;
  std::map<std::string, int> named_generators;
};

// What, beside the spec, a node's output depends on.
struct Dependencies {
  std::vector<std::string> files;
  bool random = false;
  bool needs_stream_seed = false;
};

struct OpContext {
  // Of the first input.
  const ElementSpec& element() const { return inputs[0].element; }
  int64_t cardinality() const { return inputs[0].cardinality; }

  NodeHeader Header(Signature signature) const {
    NodeHeader complete = header;
    complete.signature = std::move(signature);
    return complete;
  }

  // Lacks only the signature. The number of inputs suits the operator's role.
  NodeHeader header;
  // As the spec gave them; a rewrite may have left the input nodes with other nesting.
  std::vector<Signature> inputs;
  // Sets the node's randomness apart from that of others.
  uint64_t salt = 0;
  std::shared_ptr<const DataRoots> roots;
  StateClaims& claims;
  // For the operator to fill.
  Dependencies dependencies;
};

using Ops = Registry<StatusOr<NodePtr>, OpContext>;

// A node that only changes the order of its input's rows.
// `open(node, context, pass)` makes its iterator.
template <typename Opener>
NodePtr MakeOrderNode(NodeHeader header, Opener open) {
  class OrderNode final : public Node {
   public:
    OrderNode(NodeHeader header, Opener open) : Node(std::move(header)), open_(std::move(open)) {}
    std::unique_ptr<Iterator> Open(OrderContext& context, uint64_t pass) const override {
      return open_(*this, context, pass);
    }

   private:
    const Opener open_;
  };
  return std::make_shared<OrderNode>(std::move(header), std::move(open));
}

// Checks the tuning fields that batch and map share.
template <typename Spec>
Status CheckParallelism(const Spec& spec) {
  if (spec.has_num_parallel_calls() && spec.num_parallel_calls() < 1 &&
      spec.num_parallel_calls() != kAutotune) {
    return InvalidArgument("num_parallel_calls is {}; use 1 or more, or -1 for AUTOTUNE",
                           spec.num_parallel_calls());
  }
  const std::string& order = spec.deterministic();
  if (order.empty() || order == "true" || order == "false" || order == "default") return OkStatus();
  return InvalidArgument(R"(deterministic is "{}"; use "true", "false" or "default")", order);
}

}  // namespace feedline
