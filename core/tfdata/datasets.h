// A tf.data graph as the nodes of a spec.
#pragma once

#include <string>

#include "core/tfdata/graph.h"
#include "feedline/v1/pipeline.pb.h"

namespace feedline::tfdata {

// Appends the nodes, with `prefix` before their names, and returns how many leaves the last yields.
// The elements are flat tuples. If ops can't run, one error lists them all.
StatusOr<size_t> TranslateGraph(const tfcompat::Graph& graph, const std::string& prefix,
                                v1::Pipeline& pipeline);

}  // namespace feedline::tfdata
