#include <bit>
#include <random>
#include <span>

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "core/formats/audio/flac_frame.h"
#include "core/formats/audio/fourier.h"

namespace feedline {
namespace {

void AddTransforms(std::mt19937& random, std::vector<uint32_t>& results) {
  for (const int64_t size : {4, 400, 2 * 4 * 3 * 5 * 7, 1024}) {
    const FourierPlan plan(size);
    std::vector<float> values(2 * plan.array_size());
    for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
    float* const scratch = &values[plan.array_size()];
    float* const spectra = TransformFrames(plan, values.data(), scratch);
    const float* const frames =
        TransformSpectra(plan, spectra, spectra == scratch ? values.data() : scratch);
    for (const float value : std::span(frames, size * kAudioLanes))
      results.push_back(std::bit_cast<uint32_t>(value));
  }
}

void AddPredictions(std::mt19937& random, std::vector<uint32_t>& results) {
  constexpr int kSamples = 300;
  std::vector<uint32_t> values(kSamples * kAudioLanes);
  for (uint32_t& value : values) value = random() % (1 << 20);
  FlacLanes lanes = {values.data()};
  for (int lane = 0; lane < kAudioLanes; ++lane) {
    lanes.orders[lane] = 4 * lane + 1;
    lanes.counts[lane] = kSamples - lane;
    lanes.limits[lane] = 1 << 24;
    for (int j = 0; j <= 4 * lane; ++j)
      lanes.weights[j][lane] = (static_cast<double>(random() % 2000) - 1000) / (1 << 15);
  }
  EXPECT_TRUE(RestoreFlacSamples(lanes));
  results.insert(results.end(), values.begin(), values.end());
}

std::vector<uint32_t> ResultsOfAudioLoops() {
  std::mt19937 random(1);
  std::vector<uint32_t> results;
  AddTransforms(random, results);
  AddPredictions(random, results);
  return results;
}

TEST(AudioLoops, EverySimdTargetGivesTheSameBits) {
  const std::vector<uint32_t> best = ResultsOfAudioLoops();
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    EXPECT_TRUE(ResultsOfAudioLoops() == best) << hwy::TargetName(target);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(FlacChecksum, AgreesWithTheDefinition) {
  std::mt19937 random(1);
  for (const size_t size : {1, 6, 7, 14, 117, 118, 119, 2045, 2046, 2047, 5000}) {
    std::string bytes(size, 0);
    uint32_t crc = 0;
    for (char& byte : bytes) {
      byte = static_cast<char>(random());
      crc ^= static_cast<uint8_t>(byte) << 8;
      for (int bit = 0; bit < 8; ++bit) crc = crc << 1 ^ (crc >> 15) * 0x18005;
    }
    // The polynomial's two factors must not pass for it.
    for (const uint32_t error : {0, 1, 3, 0x8003}) {
      const std::string end = {static_cast<char>((crc ^ error) >> 8),
                               static_cast<char>(crc ^ error)};
      EXPECT_EQ(EndsWithFlacChecksum(bytes + end), error == 0) << size;
    }
  }
}

}  // namespace
}  // namespace feedline
