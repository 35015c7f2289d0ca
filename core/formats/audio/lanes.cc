#include "core/formats/audio/lanes.h"

#include <cstring>

namespace feedline {
namespace {

using FloatTile = std::array<FourFloats, 4>;

FloatTile Transposed(const FloatTile& in) {
  const FourFloats a = __builtin_shufflevector(in[0], in[1], 0, 4, 1, 5);
  const FourFloats b = __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5);
  const FourFloats c = __builtin_shufflevector(in[0], in[1], 2, 6, 3, 7);
  const FourFloats d = __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7);
  return {__builtin_shufflevector(a, b, 0, 1, 4, 5), __builtin_shufflevector(a, b, 2, 3, 6, 7),
          __builtin_shufflevector(c, d, 0, 1, 4, 5), __builtin_shufflevector(c, d, 2, 3, 6, 7)};
}

}  // namespace

void JoinLanes(const std::array<const float*, kAudioLanes>& runs, int64_t count,
               const float* factors, float* lanes) {
  // A copy, which the stores can't change.
  const std::array<const float*, kAudioLanes> own = runs;
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    const FourFloats scale = factors != nullptr ? LoadFour(factors, i) : FourFloats{1, 1, 1, 1};
    for (int64_t lane = 0; lane < kAudioLanes; lane += 4) {
      FloatTile tile;
      for (int64_t k = 0; k < 4; ++k) tile[k] = LoadFour(own[lane + k], i) * scale;
      tile = Transposed(tile);
      for (int64_t k = 0; k < 4; ++k) StoreFour(tile[k], lanes, (i + k) * kAudioLanes + lane);
    }
  }
  for (; i < count; ++i) {
    for (int64_t lane = 0; lane < kAudioLanes; ++lane)
      lanes[i * kAudioLanes + lane] = own[lane][i] * (factors != nullptr ? factors[i] : 1);
  }
}

void SplitLanes(const void* lanes, int64_t count, const std::array<void*, kAudioLanes>& runs) {
  const std::array<void*, kAudioLanes> own = runs;
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (int64_t lane = 0; lane < kAudioLanes; lane += 4) {
      FloatTile tile;
      for (int64_t k = 0; k < 4; ++k) tile[k] = LoadFour(lanes, (i + k) * kAudioLanes + lane);
      tile = Transposed(tile);
      for (int64_t k = 0; k < 4; ++k) StoreFour(tile[k], own[lane + k], i);
    }
  }
  for (; i < count; ++i) {
    for (int64_t lane = 0; lane < kAudioLanes; ++lane) {
      std::memcpy(static_cast<float*>(own[lane]) + i,
                  static_cast<const float*>(lanes) + i * kAudioLanes + lane, sizeof(float));
    }
  }
}

}  // namespace feedline
