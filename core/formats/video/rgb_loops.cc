// Highway compiles this file once for each target, by including it.
#include <algorithm>

#include "core/formats/video/rgb.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/formats/video/rgb_loops.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace feedline::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Each product is rounded down by itself, as a 16-bit multiplication does.
void ConvertPairs(const uint8_t* y, const uint8_t* u, const uint8_t* v, int64_t width,
                  const YuvGains& given, uint8_t* rgb) {
  const YuvGains gains = given;  // A copy, which no store to `rgb` can change.
  int64_t x = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<int16_t> words;
  const hn::RebindToUnsigned<decltype(words)> pairs;
  const hn::Repartition<uint8_t, decltype(words)> bytes;
  const hn::Rebind<uint8_t, decltype(words)> half_bytes;
  using Words = hn::Vec<decltype(words)>;
  const auto splat = [&](int32_t value) { return hn::Set(words, static_cast<int16_t>(value)); };
  const auto scale = [&](Words samples, int32_t offset, int32_t gain) {
    return hn::MulHigh(hn::ShiftLeft<3>(hn::Sub(samples, splat(offset))), splat(gain));
  };
  const auto clamp = [&](Words sum) { return hn::Min(hn::Max(sum, splat(0)), splat(255)); };
  const auto step = static_cast<int64_t>(hn::Lanes(bytes));
  for (; x + step <= width; x += step) {
    // A lane has two neighbouring pixels, and the chroma that they share.
    const auto both = hn::BitCast(pairs, hn::LoadU(bytes, y + x));
    const Words even =
        scale(hn::And(hn::BitCast(words, both), splat(255)), gains.luma_offset, gains.luma);
    const Words odd =
        scale(hn::BitCast(words, hn::ShiftRight<8>(both)), gains.luma_offset, gains.luma);
    const Words us = hn::PromoteTo(words, hn::LoadU(half_bytes, u + x / 2));
    const Words vs = hn::PromoteTo(words, hn::LoadU(half_bytes, v + x / 2));
    const auto channel = [&](Words chroma) {
      const auto high = hn::ShiftLeft<8>(hn::BitCast(pairs, clamp(hn::Add(odd, chroma))));
      return hn::BitCast(bytes, hn::Or(hn::BitCast(pairs, clamp(hn::Add(even, chroma))), high));
    };
    const Words green = hn::Add(scale(us, 128, gains.green_u), scale(vs, 128, gains.green_v));
    hn::StoreInterleaved3(channel(scale(vs, 128, gains.red_v)), channel(green),
                          channel(scale(us, 128, gains.blue_u)), bytes, rgb + 3 * x);
  }
#endif
  for (; x < width; ++x) {
    const int32_t luma = (y[x] - gains.luma_offset) * gains.luma >> 13;
    const int32_t blue = u[x / 2] - 128;
    const int32_t red = v[x / 2] - 128;
    const int32_t green = (blue * gains.green_u >> 13) + (red * gains.green_v >> 13);
    rgb[3 * x] = std::clamp(luma + (red * gains.red_v >> 13), 0, 255);
    rgb[3 * x + 1] = std::clamp(luma + green, 0, 255);
    rgb[3 * x + 2] = std::clamp(luma + (blue * gains.blue_u >> 13), 0, 255);
  }
}

}  // namespace
}  // namespace feedline::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline {

HWY_EXPORT(ConvertPairs);

void ConvertSharedChroma(const uint8_t* y, const uint8_t* u, const uint8_t* v, int64_t width,
                         const YuvGains& gains, uint8_t* rgb) {
  HWY_DYNAMIC_DISPATCH(ConvertPairs)(y, u, v, width, gains, rgb);
}

}  // namespace feedline
#endif
