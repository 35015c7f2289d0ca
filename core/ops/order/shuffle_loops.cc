// Highway compiles this file once for each target, by including it.
#include "core/ops/order/shuffle_loops.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/ops/order/shuffle_loops.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace feedline::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void FillAllBlocks(const Philox& random, uint64_t first, std::span<Philox::Block> blocks) {
  size_t at = 0;
#if HWY_TARGET != HWY_SCALAR
  // A lane has one of a block's words in its low half. Its high half is ignored.
  const hn::ScalableTag<uint64_t> d;
  const hn::Repartition<uint32_t, decltype(d)> halves;
  const auto [seed, seed2] = random.seeds();
  for (; at + hn::Lanes(d) <= blocks.size(); at += hn::Lanes(d)) {
    auto word0 = hn::Add(hn::Iota(d, 0), hn::Set(d, first + at));
    auto word1 = hn::ShiftRight<32>(word0);
    auto word2 = hn::Set(d, seed2);
    auto word3 = hn::Set(d, seed2 >> 32);
#pragma GCC unroll 10
    for (uint64_t round = 0; round < Philox::kRounds; ++round) {
      const auto p = hn::MulEven(hn::BitCast(halves, word0), hn::Set(halves, Philox::kFactors[0]));
      const auto q = hn::MulEven(hn::BitCast(halves, word2), hn::Set(halves, Philox::kFactors[1]));
      word0 = hn::ShiftRight<32>(q) ^ word1 ^ hn::Set(d, seed + round * Philox::kKeySteps[0]);
      word2 =
          hn::ShiftRight<32>(p) ^ word3 ^ hn::Set(d, (seed >> 32) + round * Philox::kKeySteps[1]);
      word1 = q;
      word3 = p;
    }
    const auto low = hn::Set(d, UINT32_MAX);
    hn::StoreInterleaved2((word0 & low) | hn::ShiftLeft<32>(word1),
                          (word2 & low) | hn::ShiftLeft<32>(word3), d,
                          reinterpret_cast<uint64_t*>(&blocks[at]));
  }
#endif
  for (; at < blocks.size(); ++at) blocks[at] = random.BlockAt(first + at);
}

uint32_t FindLeastDistance(std::span<const uint32_t> numbers, uint32_t base) {
  const hn::ScalableTag<uint32_t> d;
  auto leasts = hn::Set(d, UINT32_MAX);
  for (; numbers.size() >= hn::Lanes(d); numbers = numbers.subspan(hn::Lanes(d)))
    leasts = hn::Min(leasts, hn::Sub(hn::LoadU(d, numbers.data()), hn::Set(d, base)));
  uint32_t least = hn::GetLane(hn::MinOfLanes(d, leasts));
  for (const uint32_t number : numbers) least = std::min(least, number - base);
  return least;
}

}  // namespace
}  // namespace feedline::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline {

HWY_EXPORT(FillAllBlocks);
HWY_EXPORT(FindLeastDistance);

void FillBlocks(const Philox& random, uint64_t first, std::span<Philox::Block> blocks) {
  HWY_DYNAMIC_DISPATCH(FillAllBlocks)(random, first, blocks);
}

uint32_t LeastDistance(std::span<const uint32_t> numbers, uint32_t base) {
  return HWY_DYNAMIC_DISPATCH(FindLeastDistance)(numbers, base);
}

}  // namespace feedline
#endif
