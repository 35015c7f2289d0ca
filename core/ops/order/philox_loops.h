#pragma once

#include <cstdint>
#include <span>

#include "core/base/philox.h"

namespace feedline {

// Sets `blocks` to what BlockAt gives from `first` on, several at a time.
void FillBlocks(const Philox& random, uint64_t first, std::span<Philox::Block> blocks);

}  // namespace feedline
