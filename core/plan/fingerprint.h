#pragma once

#include <cstdint>

#include "core/plan/tree.h"

namespace feedline {

// Hashes what the order and values depend on. Names, tuning and file paths are left out.
uint64_t FingerprintSpec(const TreeNode& tree);

}  // namespace feedline
