#pragma once

#include "core/plan/plan.h"

namespace feedline {

// Checks what a request asks of its plan: epochs, ranks, stride, seed and cursor. Samples the data
// for its fingerprint, so it may block. Adjusts the plan's description to the rank.
StatusOr<StreamSpec> ResolveRequest(const v1::StreamRequest& request, const DataRoots& roots,
                                    Plan& plan);

}  // namespace feedline
