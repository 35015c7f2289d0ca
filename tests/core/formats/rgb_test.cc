#include "core/formats/video/rgb.h"

#include <random>
#include <vector>

#include <gtest/gtest.h>
#include <hwy/targets.h>

namespace feedline {
namespace {

// A line of two pixels is too short for any vector, so it is converted in plain C++.
TEST(VideoRgb, EveryInstructionSetGivesTheSamePixels) {
  constexpr int64_t kWidth = 50'002;
  std::mt19937 random(1);
  std::vector<uint8_t> samples(2 * kWidth);
  for (uint8_t& sample : samples) sample = random();
  const uint8_t* const y = samples.data();
  const uint8_t* const u = y + kWidth;
  const uint8_t* const v = u + kWidth / 2;
  // Those of BT.2020 in the limited range, which are the largest.
  const YuvGains gains = {16, 9539, 13752, -1535, -5328, 17545};
  std::vector<uint8_t> plain(3 * kWidth);
  for (int64_t x = 0; x < kWidth; x += 2)
    ConvertSharedChroma(y + x, u + x / 2, v + x / 2, 2, gains, &plain[3 * x]);

  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    std::vector<uint8_t> rgb(3 * kWidth);
    ConvertSharedChroma(y, u, v, kWidth, gains, rgb.data());
    EXPECT_TRUE(rgb == plain) << hwy::TargetName(target);
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace feedline
