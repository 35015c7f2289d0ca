#include "core/ops/order/shuffle_loops.h"

#include <random>
#include <vector>

#include <gtest/gtest.h>
#include <hwy/targets.h>

namespace feedline {
namespace {

TEST(ShuffleLoops, GiveTheSameBlocksOnEverySimdTarget) {
  std::mt19937_64 seeds(1);
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (size_t count = 0; count < 40; ++count) {
      const Philox random({seeds(), seeds()});
      // Some of these cross from one high word of the counter to the next.
      const uint64_t first = (seeds() << 32) - seeds() % 20;
      std::vector<Philox::Block> blocks(count);
      FillBlocks(random, first, blocks);
      for (size_t i = 0; i < count; ++i)
        EXPECT_EQ(blocks[i], random.BlockAt(first + i)) << hwy::TargetName(target);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(ShuffleLoops, FindTheLeastDistanceAnywhereAndAcrossAWrap) {
  constexpr uint32_t kBase = UINT32_MAX - 50;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (size_t place = 0; place < 37; ++place) {
      std::vector<uint32_t> numbers(37, kBase + 100);
      numbers[(place + 1) % 37] = kBase + 3'000'000'000U;
      numbers[place] = kBase + 7;
      EXPECT_EQ(LeastDistance(numbers, kBase), 7U) << hwy::TargetName(target);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace feedline
