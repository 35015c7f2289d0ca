// What an operator's file needs: it checks its spec, infers its signature, states its traits
// and registers itself.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>

#include "core/base/registry.h"
#include "core/base/rules.h"
#include "core/io/data_roots.h"
#include "core/ops/framework/setting.h"
#include "core/ops/framework/traits.h"
#include "core/runtime/cursor/cursor.h"
#include "core/runtime/order/node.h"
#include "core/runtime/order/seen_era.h"
#include "feedline/v1/pipeline.pb.h"

namespace feedline {

struct Manifest;
struct PythonAccess;

inline constexpr int64_t kAutotune = -1;

// Part `index` of `count` parts, such as the files that one lane reads.
struct Partition {
  bool is_whole() const { return count == 1; }

  int64_t index = 0;
  int64_t count = 1;
};

// The per-stream state, such as seed generators, that a plan's nodes have reserved so far.
struct StateClaims {
  StateLayout layout;
  std::map<std::string, int> named_generators;
  // That of the node which is being built.
  Lifetime lifetime;
};

// What, beside the spec, a node's output depends on.
struct Dependencies {
  // The source's files for all lanes and ranks, so that each of them notices a change in any file.
  std::vector<std::string> files;
  // The manifest of `files`. The sizes of remote objects are filled in before a stream starts.
  std::shared_ptr<Manifest> manifest;
  // A hash of the annotations that go with `files`, or 0. It counts as part of their content.
  uint64_t annotations_hash = 0;
  // The names that the source's labels stand for.
  std::vector<std::string> classes;
  // For a source that notes its files in the ReadLog: its key there, and a check that returns
  // ABORTED if the files' rows no longer lie where a cursor says. The check may block.
  uint32_t read_log_key = 0;
  std::function<Status(const SourceLayout&, StreamResources&)> check_layout;
  // A hash of the settings that decide the node's rows but lie outside the spec's fingerprint, or
  // 0. A cursor of version 2 lacks this hash, so the node itself checks those settings against its
  // Rules.
  uint64_t variant = 0;
  // A hash of the Python code that the node runs, or 0.
  uint64_t code_fingerprint = 0;
  // One of the node's functions is random.
  bool random = false;
  // The node's output depends on the stream's seed.
  bool needs_stream_seed = false;
  bool calls_python = false;
  // True for a source that has no state and uses no argument, so that all its uses can be one node.
  bool is_shareable = true;
  // The node's iterator can't be saved, so a resume replays its pass from the start.
  bool replays_its_pass = false;
  // The source follows OpContext::earlier, so files may be appended to it.
  bool can_grow = false;
};

// What becomes of the failures that reach a node.
enum class Failures : uint8_t {
  kEndTheStream,
  // The node is an ignore_errors, or is upstream of one.
  kAreIgnored,
  // As kAreIgnored, but each failure also counts as one element of a batch or of an interleave's
  // block. A batch that contains a failure fails as a whole.
  kCountAsElements,
};

// What the plan knows of one argument of a dataset function.
struct ArgumentSpec {
  LeafSpec leaf;
  std::optional<WindowSource> window;
};

// Checks the arguments of one call of a dataset function.
using CallCheck = std::function<Status(const Arguments*)>;

// What the nodes of a dataset function can see.
struct CallScope {
  std::vector<ArgumentSpec> arguments;
  // The inputs of the node that calls the function.
  std::vector<NodePtr> inputs;
  std::vector<Signature> signatures;
  // A dataset that the function captures has a seed generator, which outlives each call.
  bool draws_outside = false;
  // The function's nodes add to these. Each call must pass them before anything is opened.
  std::vector<CallCheck> checks;
};

// What a node was until an era began. See core/runtime/order/eras.h.
struct EarlierSpec {
  int64_t end_era = 0;
  // Has only the fields that are marked `carried_over`. Null for a source, and for a mix that the
  // spec did not have yet.
  std::shared_ptr<const v1::Node> spec;
  // For a source: how many files it had, in all lanes.
  int64_t files = 0;
};

// The paths of the fields that a function takes with all that they hold, as `chat` takes messages.
// For each, whether its JSON text would do, because nothing looks at its parts.
using WholeFields = std::map<std::string, bool>;

// What the nodes downstream want of a source's elements. The source may leave out the rest.
struct Demand {
  // The keys that they read. Absent if they may read any.
  std::optional<std::set<std::string>> fields;
  // The predicates of the filters that directly follow the source. They name their leaves.
  std::vector<std::shared_ptr<const v1::Function>> filters;
};

// The last node of a dataset function.
struct Body {
  NodePtr node;
  Signature signature;
};

// What an operator's builder is given, and where it reports what its node depends on.
struct OpContext {
  // The element and the cardinality of the first input.
  const ElementSpec& element() const { return inputs[0].element; }
  int64_t cardinality() const { return inputs[0].cardinality; }

  // The header for the node that is being built. If any field is bound to an argument, the
  // cardinality becomes unknown, since it may differ from call to call.
  NodeHeader Header(Signature signature) const {
    NodeHeader complete = header;
    complete.signature = std::move(signature);
    // A pass that a change falls into has the length of neither era.
    if (has_bindings || (!earlier.empty() && complete.signature.cardinality >= 0))
      complete.signature.cardinality = kUnknownCardinality;
    for (const EarlierSpec& version : earlier) complete.changes.push_back(version.end_era);
    return complete;
  }

  // Whether rows that were made under the node's earlier settings will be evaluated.
  bool GivesEarlierSizes() const {
    return !earlier.empty() && earlier.back().end_era > first_era_given;
  }

  // Reads a field that is marked `carried_over`. `read` takes the operator's message as it was in
  // some era, and returns a StatusOr.
  template <typename Spec, typename Read>
  auto ReadByEra(const Spec& latest, const Read& read) const
      -> StatusOr<ByEra<typename decltype(read(latest))::value_type>> {
    ByEra<typename decltype(read(latest))::value_type> values;
    for (const EarlierSpec& version : earlier) {
      if (version.spec == nullptr) return DamagedCursor();
      FL_ASSIGN_OR_RETURN(
          auto value, read(static_cast<const Spec&>(*OneofMemberOf(*version.spec, "op").message)));
      values.Add(std::move(value), version.end_era);
    }
    FL_ASSIGN_OR_RETURN(auto value, read(latest));
    values.Add(std::move(value));
    return values;
  }

  // Argument `number` of the enclosing dataset function. Fails if there is no such argument.
  StatusOr<const ArgumentSpec*> Argument(int number);
  // A field is bound if it takes its value from an argument of the enclosing dataset function.
  // Returns nothing if `field` is not bound, and fails if `takes` refuses the argument's dtype.
  StatusOr<std::optional<Setting>> Bound(const std::string& field,
                                         absl::FunctionRef<bool(DType)> takes);
  // Reads an integer or bool field, which may be bound, and checks that it is at least `least`.
  // `constant` is its value in the spec.
  StatusOr<Setting> Integer(const std::string& field, int64_t constant,
                            int64_t least = std::numeric_limits<int64_t>::min());
  // With `at_each_call`, has `check` run for each call of the enclosing dataset function. Otherwise
  // runs it now, with null arguments.
  Status Require(bool at_each_call, CallCheck check);
  // Reserves a counter that lives across epochs and is saved in the cursor, such as the draws of a
  // seed generator. Returns its number among the stream's seed generators.
  int ClaimCounter(const SeedSource& source = {});
  // For a node that first changes as that era begins. With 0, it never has.
  SeenEra ClaimSeenEra(int64_t first_change);

  // Complete but for the signature. The planner has checked that the number of inputs suits the
  // operator's role.
  NodeHeader header;
  // The inputs' signatures as the spec gave them. After a rewrite, the input nodes' own elements
  // may be nested differently.
  std::vector<Signature> inputs;
  // The operator's own message. Ops::Build sets it.
  const google::protobuf::Message* spec = nullptr;
  // Sets the node's randomness apart from that of others.
  uint64_t salt = 0;
  std::shared_ptr<const DataRoots> roots;
  // Null if the pipeline may not call Python functions.
  std::shared_ptr<const PythonAccess> python;
  // For what a source keeps for as long as the plan exists. Its limit is that of one stream.
  std::shared_ptr<MemoryBudget> memory;
  // Which of a source's files this lane or rank reads: every `count`-th, from number `index`.
  Partition own_files;
  // Which lane, or which rank's own stream, the node belongs to, so that each can make different
  // random choices.
  Partition own_draws;
  Rules rules;
  // Oldest first. Empty unless a resume has changed the node.
  std::vector<EarlierSpec> earlier;
  // For a mix that a resume has changed: one for each input.
  std::vector<Lifetime> input_lifetimes;
  // No iterator will be in an era before this one.
  int64_t oldest_era = 0;
  // The era of the stream's first batch.
  int64_t first_era_given = 0;
  // No map is downstream of the node, so the trainer gets every field of its elements.
  bool reaches_the_trainer = false;
  // A node downstream skips or replaces this node's damaged rows, and no filter comes between them.
  bool damage_is_skipped = false;
  // Of the nearest map downstream.
  WholeFields whole_fields;
  Demand demand;
  // The tf.train.Example features that the nearest map downstream parses from each row. May be
  // null.
  std::shared_ptr<const v1::ParseExample> parsed_as;
  StateClaims& claims;
  Failures failures = Failures::kEndTheStream;
  // Null outside a dataset function.
  CallScope* call = nullptr;
  // Maps each bound field to its argument's number. Bound() removes the entry, and any entry that
  // the builder leaves is an error.
  std::map<std::string, int> unused_bindings;
  bool has_bindings = false;
  // Builds the nodes of one of the operator's own dataset functions.
  std::function<StatusOr<Body>(size_t number, CallScope& scope)> build_body;
  // The builder fills these in.
  Dependencies dependencies;
};

// The registry of operators and sources, keyed by the type of their message in pipeline.proto.
class Ops {
 public:
  // `traits` are Traits, or SourceTraits for a source, or a function from the spec to either.
  template <typename Spec, typename Stated>
  static bool Add(StatusOr<NodePtr> (*build)(const Spec&, OpContext&), Stated traits) noexcept {
    return Builders::Add(build) && AllTraits::AddFor<Spec>([traits](const Spec& spec) {
             if constexpr (std::is_invocable_v<Stated, const Spec&>) {
               return ToTraits(traits(spec));
             } else {
               return ToTraits(traits);
             }
           });
  }

  // For both of these, the `op` of `node` must be set.
  static StatusOr<NodePtr> Build(const v1::Node& node, OpContext& context);
  static Traits TraitsOf(const v1::Node& node);

 private:
  using Builders = Registry<StatusOr<NodePtr>, OpContext>;
  using AllTraits = Registry<Traits>;
};

// For a node whose values are those of its first input.
inline NodeHeader WithValuesOfInput(NodeHeader header) {
  if (!header.inputs.empty()) header.values_key = header.inputs[0]->header().values_key;
  return header;
}

// Makes a node that only chooses or reorders its input's rows, and leaves their values alone.
// `open(node, permit, pass)` makes its iterator.
template <typename Opener>
NodePtr MakeOrderNode(NodeHeader header, Opener open) {
  class Opened final : public OrderNode {
   public:
    Opened(NodeHeader header, Opener open) : OrderNode(std::move(header)), open_(std::move(open)) {}
    std::unique_ptr<Iterator> Open(const Permit& permit, uint64_t pass) const override {
      return open_(*this, permit, pass);
    }

   private:
    const Opener open_;
  };
  return std::make_shared<Opened>(WithValuesOfInput(std::move(header)), std::move(open));
}

// Checks the tuning fields that batch and map share.
template <typename Spec>
Status CheckParallelism(const Spec& spec) {
  if (spec.has_num_parallel_calls() && spec.num_parallel_calls() < 1 &&
      spec.num_parallel_calls() != kAutotune) {
    return BadSpec("num_parallel_calls is {}; use 1 or more, or -1 for AUTOTUNE",
                   spec.num_parallel_calls());
  }
  const std::string& order = spec.deterministic();
  if (order.empty() || order == "true" || order == "false" || order == "default") return OkStatus();
  return BadSpec(R"(deterministic is "{}"; use "true", "false" or "default")", order);
}

}  // namespace feedline
