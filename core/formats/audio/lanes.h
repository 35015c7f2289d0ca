// Several runs of values side by side, so that one instruction does the same step for all of them.
// Each run is a *lane*, and an array in lanes is [value][lane].
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

namespace feedline {

inline constexpr int64_t kAudioLanes = 8;

// Every processor has vectors of this size.
using FourFloats = float __attribute__((vector_size(4 * sizeof(float))));

inline FourFloats LoadFour(const void* values, int64_t index) {
  FourFloats four;
  std::memcpy(&four, static_cast<const float*>(values) + index, sizeof four);
  return four;
}

inline void StoreFour(FourFloats four, void* values, int64_t index) {
  std::memcpy(static_cast<float*>(values) + index, &four, sizeof four);
}

// Puts `count` values of each run in lanes. If there are `factors`, value i is multiplied by the
// i-th.
void JoinLanes(const std::array<const float*, kAudioLanes>& runs, int64_t count,
               const float* factors, float* lanes);
// The reverse, for values of any type that has four bytes.
void SplitLanes(const void* lanes, int64_t count, const std::array<void*, kAudioLanes>& runs);

}  // namespace feedline
