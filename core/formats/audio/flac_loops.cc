// Highway compiles this file once for each target, by including it.
#include <algorithm>
#include <cstring>

#include "core/formats/audio/flac_frame.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/formats/audio/flac_loops.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace feedline::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A sum has at most 45 bits, so doubles hold it exactly, whether or not a multiplication is fused.
bool RestoreLanes(const FlacLanes& lanes) {
  constexpr hn::CappedTag<double, 4> kReals;
  constexpr hn::Rebind<int32_t, decltype(kReals)> kIntegers;
  constexpr hn::RebindToUnsigned<decltype(kIntegers)> kWords;
  constexpr int64_t kWidth = hn::MaxLanes(kReals);
  constexpr int64_t kVectors = kAudioLanes / kWidth;
  constexpr int64_t kPiece = 128;
  using Row = std::array<double, kAudioLanes>;

  const auto order = static_cast<int64_t>(*std::ranges::max_element(lanes.orders));
  const auto count = static_cast<int64_t>(*std::ranges::max_element(lanes.counts));
  const auto shortest = static_cast<int64_t>(*std::ranges::min_element(lanes.counts));
  // The samples before the piece, and those of the piece.
  HWY_ALIGN std::array<Row, kMaxFlacOrder + kPiece> history = {};
  using Vectors = std::array<hn::Vec<decltype(kReals)>, kVectors>;
  Vectors newest;
  newest.fill(hn::Zero(kReals));
  auto is_over = hn::FirstN(kReals, 0);
  for (int64_t first = 0; first < count; first += kPiece) {
    for (int64_t i = first; i < std::min(count, first + kPiece); ++i) {
      Row* const row = &history[kMaxFlacOrder + i - first];
      uint32_t* const values = lanes.values + i * kAudioLanes;
      Vectors residuals;
      Vectors sums;
#pragma GCC unroll 8
      for (int64_t v = 0; v < kVectors; ++v) {
        const auto folded = hn::LoadU(kWords, values + v * kWidth);
        const auto sign = hn::Zero(kWords) - (folded & hn::Set(kWords, 1));
        sums[v] = residuals[v] =
            hn::PromoteTo(kReals, hn::BitCast(kIntegers, hn::ShiftRight<1>(folded) ^ sign));
      }
      // The oldest sample comes first, so that little is left to do once the newest is known.
      for (int64_t j = order - 1; j > 0; --j) {
#pragma GCC unroll 8
        for (int64_t v = 0; v < kVectors; ++v) {
          sums[v] = hn::MulAdd(hn::LoadU(kReals, &lanes.weights[j][v * kWidth]),
                               hn::Load(kReals, &row[-1 - j][v * kWidth]), sums[v]);
        }
      }
#pragma GCC unroll 8
      for (int64_t v = 0; v < kVectors; ++v) {
        const int64_t lane = v * kWidth;
        auto sample =
            hn::Floor(hn::MulAdd(hn::LoadU(kReals, &lanes.weights[0][lane]), newest[v], sums[v]));
        if (HWY_UNLIKELY(i < order || i >= shortest)) {
          const auto place = hn::Set(kReals, static_cast<double>(i));
          sample =
              hn::IfThenElse(place < hn::LoadU(kReals, &lanes.orders[lane]), residuals[v], sample);
          sample = hn::IfThenElseZero(place < hn::LoadU(kReals, &lanes.counts[lane]), sample);
        }
        newest[v] = sample;
        hn::Store(sample, kReals, &(*row)[lane]);
        is_over = hn::Or(is_over, hn::Abs(sample) > hn::LoadU(kReals, &lanes.limits[lane]));
        hn::StoreU(hn::BitCast(kWords, hn::DemoteTo(kIntegers, sample)), kWords, values + lane);
      }
    }
    std::memcpy(history.data(), &history[kPiece], kMaxFlacOrder * sizeof(Row));
  }
  return hn::AllFalse(kReals, is_over);
}

}  // namespace
}  // namespace feedline::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline {

HWY_EXPORT(RestoreLanes);

bool RestoreFlacSamples(const FlacLanes& lanes) {
  return HWY_DYNAMIC_DISPATCH(RestoreLanes)(lanes);
}

}  // namespace feedline
#endif
