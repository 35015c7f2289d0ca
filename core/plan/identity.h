// Which stream a plan gives, and whether a cursor belongs to it.
#pragma once

#include "core/plan/plan.h"

namespace feedline {

// All but the seed. Samples the files, and so may block, or fail if their store is down.
StatusOr<StreamIdentity> Identify(const Plan& plan, const DataRoots& roots);

// For StreamHeader.data_fingerprint.
uint64_t SummarizeData(const Plan& plan, const StreamIdentity& identity);

// For StreamSpec::location.
uint64_t LocationOf(const Plan& plan);

// The error says what has changed. May block.
Status CheckSameStream(const Cursor& cursor, const StreamIdentity& now, const Plan& plan,
                       const DataRoots& roots);

}  // namespace feedline
