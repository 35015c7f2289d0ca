#include "core/tfdata/import.h"

#include <algorithm>

#include "core/plan/tree.h"
#include "core/tensor/spec_proto.h"
#include "core/tfdata/datasets.h"
#include "core/tfdata/element_spec.h"

namespace feedline::tfdata {
namespace {

// Appends the graph's nodes, then `node` as a map that gives the flat components their nesting.
Status Import(v1::Node node, v1::Pipeline& pipeline) {
  FL_RETURN_IF_ERROR(RefuseUnknownFields(node));
  if (!node.inputs().empty()) return InvalidArgument("it is a source, and takes no inputs");
  tfcompat::Graph graph;
  if (!graph.ParseFromString(node.tf_graph().graph()))
    return InvalidArgument("graph is not a tensorflow.GraphDef");
  FL_ASSIGN_OR_RETURN(const size_t leaves, TranslateGraph(graph, node.name() + "/", pipeline));

  v1::Function nesting;
  for (size_t i = 0; i < leaves; ++i) nesting.add_parameters(std::to_string(i));
  *nesting.mutable_outputs() = nesting.parameters();
  if (!node.tf_graph().element_spec().empty()) {
    FL_ASSIGN_OR_RETURN(const ElementSpec element, ReadElementSpec(node.tf_graph().element_spec()));
    if (element.leaves.size() != leaves)
      return InvalidArgument("element_spec has {} leaves, but the graph yields {}",
                             element.leaves.size(), leaves);
    const v1::ElementSpec declared = ToProto(element);
    *nesting.mutable_structure() = declared.structure();
    if (node.output_types().empty() && node.output_shapes().empty()) {
      for (const v1::LeafSpec& leaf : declared.leaves()) {
        node.add_output_types(leaf.dtype());
        *node.add_output_shapes() = leaf.shape();
      }
    }
  }
  *node.mutable_map()->mutable_function() = std::move(nesting);
  *pipeline.add_nodes() = std::move(node);
  return OkStatus();
}

}  // namespace

StatusOr<Plan> ImportAndPlan(const v1::Pipeline& pipeline,
                             const std::shared_ptr<const DataRoots>& roots,
                             const RuntimeSettings& daemon) {
  const auto& nodes = pipeline.nodes();
  if (std::none_of(nodes.begin(), nodes.end(),
                   [](const v1::Node& node) { return node.has_tf_graph(); }))
    return MakePlan(pipeline, roots, daemon);

  v1::Pipeline plain = pipeline;
  plain.clear_nodes();
  for (int number = 0; number < nodes.size(); ++number) {
    v1::Node node = nodes[number];
    // Now, since the new nodes change every later node's number.
    const std::string name = NameOf(node, number);
    node.set_name(name);
    if (node.has_tf_graph()) {
      FL_RETURN_IF_ERROR(BlameNode(name, "tf_graph", Import(std::move(node), plain)));
    } else {
      *plain.add_nodes() = std::move(node);
    }
  }
  return MakePlan(plain, roots, daemon);
}

}  // namespace feedline::tfdata
