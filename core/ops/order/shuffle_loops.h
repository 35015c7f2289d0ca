// The loops of a shuffle that SIMD speeds up. Only one thread at a time can run them for a stream.
#pragma once

#include <cstdint>
#include <span>

#include "core/base/philox.h"

namespace feedline {

// Sets `blocks` to what BlockAt gives from `first` on, several at a time.
void FillBlocks(const Philox& random, uint64_t first, std::span<Philox::Block> blocks);

// The least of `number - base`, modulo 2^32.
uint32_t LeastDistance(std::span<const uint32_t> numbers, uint32_t base);

}  // namespace feedline
