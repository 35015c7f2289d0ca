// Highway compiles this file once for each target, by including it.
#include "core/kernels/image/pixel_loops.h"

#include <algorithm>

#include "core/base/endian.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/image/pixel_loops.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace feedline::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int32_t kHalf = 1 << (Taps::kBits - 1);

void BlendByteByByte(Plane in, const Taps& taps, int64_t bytes, Plane out) {
  for (int64_t line = 0; line < taps.outputs; ++line) {
    const int16_t* const weights = taps.weights + line * taps.weights_stride();
    for (int64_t x = 0; x < bytes; ++x) {
      int32_t sum = kHalf;
      for (int64_t tap = 0; tap < taps.count; ++tap)
        sum += in.line(taps.firsts[line] + tap)[x] * weights[tap];
      out.line(line)[x] = std::clamp(sum >> Taps::kBits, 0, 255);
    }
  }
}

void TransposeByteByByte(Plane in, int64_t lines, int64_t bytes, Plane out) {
  for (int64_t y = 0; y < lines; ++y) {
    for (int64_t x = 0; x < bytes; ++x) out.line(x)[y] = in.line(y)[x];
  }
}

#if HWY_TARGET == HWY_SCALAR

void Blend(Plane in, const Taps& taps, int64_t bytes, Plane out) {
  BlendByteByByte(in, taps, bytes, out);
}

void TransposeTiles(Plane in, int64_t lines, int64_t bytes, Plane out) {
  TransposeByteByByte(in, lines, bytes, out);
}

#else

// Takes two lines at a time, for the instruction that multiplies pairs and adds them. Unless
// `kCount` is 0, it is taps.count as a compile-time constant.
template <typename Words, int64_t kCount>
void BlendVectors(Plane in, const Taps taps, int64_t bytes, Plane out) {
  constexpr int64_t kWords = hn::MaxLanes(Words());
  const Words words;
  const hn::Rebind<uint8_t, Words> narrow;
  const hn::Repartition<int32_t, Words> wide;
  const int64_t count = kCount != 0 ? kCount : taps.count;
  for (int64_t line = 0; line < taps.outputs; ++line) {
    const int16_t* const HWY_RESTRICT weights = taps.weights + line * taps.weights_stride();
    const Plane from = in.From(taps.firsts[line], 0);
    uint8_t* const HWY_RESTRICT to = out.line(line);
    for (int64_t next = 0; next < bytes; next += kWords) {
      // The last vector overlaps the one before.
      const int64_t x = std::min(next, bytes - kWords);
      auto low = hn::Zero(wide);
      auto low_rest = low;
      auto high = low;
      auto high_rest = low;
      for (int64_t tap = 0; tap < count; tap += 2) {
        const auto pair =
            hn::BitCast(words, hn::Set(wide, LoadLittleEndian<int32_t>(weights + tap)));
        const auto a = hn::PromoteTo(words, hn::LoadU(narrow, from.line(tap) + x));
        const auto b =
            tap + 1 < count ? hn::PromoteTo(words, hn::LoadU(narrow, from.line(tap + 1) + x)) : a;
        low = hn::ReorderWidenMulAccumulate(wide, hn::InterleaveLower(words, a, b), pair, low,
                                            low_rest);
        high = hn::ReorderWidenMulAccumulate(wide, hn::InterleaveUpper(words, a, b), pair, high,
                                             high_rest);
      }
      const auto half = hn::Set(wide, kHalf);
      low = hn::ShiftRight<Taps::kBits>(hn::RearrangeToOddPlusEven(low, low_rest) + half);
      high = hn::ShiftRight<Taps::kBits>(hn::RearrangeToOddPlusEven(high, high_rest) + half);
      // The demotion reorders in just the way that undoes the interleaving.
      hn::StoreU(hn::DemoteTo(narrow, hn::ReorderDemote2To(words, low, high)), narrow, to + x);
    }
  }
}

template <typename Words>
void BlendWith(Plane in, const Taps& taps, int64_t bytes, Plane out) {
  if (taps.count == 2) return BlendVectors<Words, 2>(in, taps, bytes, out);
  if (taps.count == 3) return BlendVectors<Words, 3>(in, taps, bytes, out);
  if (taps.count == 4) return BlendVectors<Words, 4>(in, taps, bytes, out);
  BlendVectors<Words, 0>(in, taps, bytes, out);
}

void Blend(Plane in, const Taps& taps, int64_t bytes, Plane out) {
  using Widest = hn::ScalableTag<int16_t>;
  if (bytes >= int64_t{hn::MaxLanes(Widest())}) return BlendWith<Widest>(in, taps, bytes, out);
  if (bytes >= 16) return BlendWith<hn::CappedTag<int16_t, 16> >(in, taps, bytes, out);
  BlendByteByByte(in, taps, bytes, out);
}

// Each 128 bits of a tile's vectors belong to another square of 16 by 16 bytes. A second square
// lies below the first, and two more lie to their right.
constexpr int64_t kSquare = 16;
template <typename Bytes>
constexpr int64_t kTileLines = std::min<int64_t>(hn::MaxLanes(Bytes()), 2 * kSquare);
template <typename Bytes>
constexpr int64_t kTileBytes = hn::MaxLanes(Bytes()) * kSquare / kTileLines<Bytes>;

template <typename Bytes>
HWY_INLINE hn::Vec<Bytes> LoadTileLine(Plane in, int64_t line) {
  if constexpr (kTileLines<Bytes> == kSquare) {
    return hn::LoadU(Bytes(), in.line(line));
  } else {
    const hn::Half<Bytes> half;
    return hn::Combine(Bytes(), hn::LoadU(half, in.line(line + kSquare)),
                       hn::LoadU(half, in.line(line)));
  }
}

template <typename Bytes>
HWY_INLINE void StoreTileLine(hn::Vec<Bytes> bytes, Plane out, int64_t line) {
  if constexpr (kTileBytes<Bytes> == kSquare) {
    hn::StoreU(bytes, Bytes(), out.line(line));
  } else {
    // The squares were loaded in the order of reading, and are stored column by column.
    static constexpr uint64_t kOrder[] = {0, 1, 4, 5, 2, 3, 6, 7};
    const hn::Repartition<uint64_t, Bytes> wide;
    bytes = hn::BitCast(
        Bytes(), hn::TableLookupLanes(hn::BitCast(wide, bytes), hn::SetTableIndices(wide, kOrder)));
    const hn::Half<Bytes> half;
    hn::StoreU(hn::LowerHalf(half, bytes), half, out.line(line));
    hn::StoreU(hn::UpperHalf(half, bytes), half, out.line(line + kSquare));
  }
}

// Interleaving the first half of the lines with the second, four times over, transposes a square.
template <typename Bytes>
HWY_INLINE void TransposeTile(Plane in, Plane out) {
  hn::Vec<Bytes> lines[kSquare];
#pragma GCC unroll 16
  for (int64_t i = 0; i < kSquare; ++i) lines[i] = LoadTileLine<Bytes>(in, i);
#pragma GCC unroll 4
  for (int round = 0; round < 4; ++round) {
    hn::Vec<Bytes> mixed[kSquare];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kSquare / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(Bytes(), lines[i], lines[i + kSquare / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(Bytes(), lines[i], lines[i + kSquare / 2]);
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < kSquare; ++i) lines[i] = mixed[i];
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < kSquare; ++i) StoreTileLine<Bytes>(lines[i], out, i);
}

// The last tiles overlap those before. Returns false if not even one fits.
template <typename Bytes>
bool TransposeWith(Plane in, int64_t lines, int64_t bytes, Plane out) {
  if (lines < kTileLines<Bytes> || bytes < kTileBytes<Bytes>) return false;
  for (int64_t next_y = 0; next_y < lines; next_y += kTileLines<Bytes>) {
    const int64_t y = std::min(next_y, lines - kTileLines<Bytes>);
    for (int64_t next_x = 0; next_x < bytes; next_x += kTileBytes<Bytes>) {
      const int64_t x = std::min(next_x, bytes - kTileBytes<Bytes>);
      TransposeTile<Bytes>(in.From(y, x), out.From(x, y));
    }
  }
  return true;
}

void TransposeTiles(Plane in, int64_t lines, int64_t bytes, Plane out) {
  if (TransposeWith<hn::ScalableTag<uint8_t> >(in, lines, bytes, out)) return;
  if (TransposeWith<hn::CappedTag<uint8_t, kSquare> >(in, lines, bytes, out)) return;
  TransposeByteByByte(in, lines, bytes, out);
}

#endif

using Floats = hn::ScalableTag<float>;
using Integers = hn::Rebind<int32_t, Floats>;
using Samples = hn::Rebind<uint8_t, Floats>;
using Channel = hn::Vec<Floats>;
constexpr size_t kVectorBytes = 3 * hn::MaxLanes(Floats());

struct Colours {
  Channel red;
  Channel green;
  Channel blue;
};

HWY_INLINE Channel All(float value) { return hn::Set(Floats(), value); }

HWY_INLINE Channel Widen(hn::Vec<Samples> samples) {
  return hn::ConvertTo(Floats(), hn::PromoteTo(Integers(), samples));
}

// Truncates and clamps.
HWY_INLINE hn::Vec<Samples> Narrow(Channel channel) {
  return hn::DemoteTo(Samples(), hn::ConvertTo(Integers(), channel));
}

HWY_INLINE Colours LoadColours(const uint8_t* rgb) {
  hn::Vec<Samples> red;
  hn::Vec<Samples> green;
  hn::Vec<Samples> blue;
  hn::LoadInterleaved3(Samples(), rgb, red, green, blue);
  return {Widen(red), Widen(green), Widen(blue)};
}

HWY_INLINE void StoreColours(const Colours& colours, uint8_t* rgb) {
  hn::StoreInterleaved3(Narrow(colours.red), Narrow(colours.green), Narrow(colours.blue), Samples(),
                        rgb);
}

// Calls `visit` for each vector of pixels. The last pixels are visited in a copy that is padded
// with black.
template <typename Visit>
HWY_INLINE void ForEachVector(std::span<uint8_t> rgb, const Visit& visit) {
  for (; rgb.size() >= kVectorBytes; rgb = rgb.subspan(kVectorBytes)) visit(rgb.data());
  uint8_t last[kVectorBytes] = {};
  std::copy(rgb.begin(), rgb.end(), last);
  visit(last);
  std::copy_n(last, rgb.size(), rgb.begin());
}

HWY_INLINE hn::Vec<Integers> Grey(const Colours& colours) {
  return hn::ConvertTo(Integers(), colours.red * All(0.2989F) + colours.green * All(0.587F) +
                                       colours.blue * All(0.114F));
}

int64_t SumGreyVectors(std::span<uint8_t> rgb) {
  int64_t sum = 0;
  ForEachVector(rgb, [&](const uint8_t* pixels) HWY_ATTR {
    sum += hn::GetLane(hn::SumOfLanes(Integers(), Grey(LoadColours(pixels))));
  });
  return sum;
}

void SaturateVectors(std::span<uint8_t> rgb, float factor) {
  ForEachVector(rgb, [factor](uint8_t* pixels) HWY_ATTR {
    const Colours old = LoadColours(pixels);
    const Channel grey = hn::ConvertTo(Floats(), Grey(old)) * All(1 - factor);
    StoreColours({old.red * All(factor) + grey, old.green * All(factor) + grey,
                  old.blue * All(factor) + grey},
                 pixels);
  });
}

// A channel's value at a hue. `sixths`, from 0 to 18, is how many sixths of the circle the hue lies
// past the point where the channel begins to fall.
HWY_INLINE Channel AtHue(Channel sixths, Channel most, Channel chroma) {
  sixths = sixths - hn::IfThenElseZero(sixths >= All(12), All(6));
  sixths = sixths - hn::IfThenElseZero(sixths >= All(6), All(6));
  const Channel fall = hn::Clamp(hn::Min(sixths, All(4) - sixths), All(0), All(1));
  return (most - chroma * fall) * All(255.999F / 255);
}

void TurnHueVectors(std::span<uint8_t> rgb, float turn) {
  ForEachVector(rgb, [turn](uint8_t* pixels) HWY_ATTR {
    const auto [red, green, blue] = LoadColours(pixels);
    const Channel most = hn::Max(red, hn::Max(green, blue));
    const Channel chroma = most - hn::Min(red, hn::Min(green, blue));
    const Channel lead = hn::IfThenElse(most == red, green - blue,
                                        hn::IfThenElse(most == green, blue - red, red - green));
    const Channel primary =
        hn::IfThenElse(most == red, All(6), hn::IfThenElse(most == green, All(8), All(4)));
    const Channel hue = primary + lead / hn::Max(chroma, All(1)) + All(6 * turn);
    StoreColours({AtHue(hue + All(5), most, chroma), AtHue(hue + All(3), most, chroma),
                  AtHue(hue + All(1), most, chroma)},
                 pixels);
  });
}

}  // namespace
}  // namespace feedline::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline {

HWY_EXPORT(Blend);
HWY_EXPORT(TransposeTiles);
HWY_EXPORT(SumGreyVectors);
HWY_EXPORT(SaturateVectors);
HWY_EXPORT(TurnHueVectors);

void BlendLines(Plane in, const Taps& taps, int64_t bytes, Plane out) {
  HWY_DYNAMIC_DISPATCH(Blend)(in, taps, bytes, out);
}

void Transpose(Plane in, int64_t lines, int64_t bytes, Plane out) {
  HWY_DYNAMIC_DISPATCH(TransposeTiles)(in, lines, bytes, out);
}

int64_t SumOfGreys(std::span<uint8_t> rgb) { return HWY_DYNAMIC_DISPATCH(SumGreyVectors)(rgb); }

void Saturate(std::span<uint8_t> rgb, float factor) {
  HWY_DYNAMIC_DISPATCH(SaturateVectors)(rgb, factor);
}

void TurnHue(std::span<uint8_t> rgb, float turn) {
  HWY_DYNAMIC_DISPATCH(TurnHueVectors)(rgb, turn);
}

}  // namespace feedline
#endif
