// Highway compiles this file once for each target, by including it.
#include <algorithm>

#include "core/formats/jpeg/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/formats/jpeg/sample_loops.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace feedline::jpeg::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR

size_t CountStrips() { return 0; }
bool TransformAll(std::span<const Strip>, bool) { return false; }
void Convert(const Line&, int64_t, uint8_t*) {}
void ConvertToChannels(const Line&, int64_t, uint8_t*, int64_t) {}

#else

namespace hn = hwy::HWY_NAMESPACE;

using Words = hn::ScalableTag<int16_t>;
using Sums = hn::Repartition<int32_t, Words>;
using Bytes = hn::Repartition<uint8_t, Words>;
using WordVector = hn::Vec<Words>;
using SumVector = hn::Vec<Sums>;

HWY_INLINE WordVector All(int value) { return hn::Set(Words(), static_cast<int16_t>(value)); }

// For interleaved words: a * first + b * second.
HWY_INLINE SumVector Weigh(WordVector pairs, int a, int b) {
  const auto weights = hn::Set(Sums(), b * 65536 + (a & 0xffff));
  auto rest = hn::Zero(Sums());
  const auto sum = hn::ReorderWidenMulAccumulate(Sums(), pairs, hn::BitCast(Words(), weights),
                                                 hn::Zero(Sums()), rest);
  return hn::RearrangeToOddPlusEven(sum, rest);
}

template <bool kIsUpper>
HWY_INLINE WordVector Interleave(WordVector a, WordVector b) {
  return kIsUpper ? hn::InterleaveUpper(Words(), a, b) : hn::InterleaveLower(Words(), a, b);
}

HWY_INLINE WordVector HighBytes(WordVector words) {
  const hn::RebindToUnsigned<Words> unsigned_words;
  return hn::BitCast(Words(), hn::ShiftRight<8>(hn::BitCast(unsigned_words, words)));
}

// Interleaves the first half of the vectors with the second. Doing that log2(kCount) times
// transposes them, in each 128 bits.
template <size_t kCount>
HWY_INLINE void Transpose(WordVector (&vectors)[kCount]) {
#pragma GCC unroll 3
  for (size_t round = 1; round < kCount; round *= 2) {
    WordVector mixed[kCount];
#pragma GCC unroll 4
    for (size_t i = 0; i < kCount / 2; ++i) {
      mixed[2 * i] = Interleave<false>(vectors[i], vectors[i + kCount / 2]);
      mixed[2 * i + 1] = Interleave<true>(vectors[i], vectors[i + kCount / 2]);
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < kCount; ++i) vectors[i] = mixed[i];
  }
}

// Each word of a vector belongs to another block, and each 128 bits to another strip. So the
// transform needs no shuffle, and undoing the zigzag is only a choice of vectors.
constexpr size_t kStripsAtOnce = hn::MaxLanes(Words()) / 8;
static_assert(kStripsAtOnce <= kMostStripsAtOnce);

size_t CountStrips() { return kStripsAtOnce; }

// Loads 128 bits from `place(strip)` for each strip.
template <typename Tag = Words, typename Place>
HWY_INLINE hn::Vec<Tag> LoadFromEach(const Strip* strips, const Place& place) {
  constexpr size_t kCount = hn::MaxLanes(Tag()) / 8;
  if constexpr (kCount == 1) {
    return hn::LoadU(Tag(), place(*strips));
  } else {
    return hn::Combine(Tag(), LoadFromEach<hn::Half<Tag> >(strips + kCount / 2, place),
                       LoadFromEach<hn::Half<Tag> >(strips, place));
  }
}

template <typename Tag = Bytes, typename Place>
HWY_INLINE void StoreToEach(hn::Vec<Tag> bytes, const Strip* strips, const Place& place) {
  constexpr size_t kCount = hn::MaxLanes(Tag()) / 16;
  if constexpr (kCount == 1) {
    hn::StoreU(bytes, Tag(), place(*strips));
  } else {
    const hn::Half<Tag> half;
    StoreToEach<hn::Half<Tag> >(hn::LowerHalf(half, bytes), strips, place);
    StoreToEach<hn::Half<Tag> >(hn::UpperHalf(half, bytes), strips + kCount / 2, place);
  }
}

// libjpeg's one-dimensional transform rounds only at its end, so it is a product with this matrix
// of integers. Outputs i and 7 - i are the sum and the difference of what the even and the odd
// inputs give.
template <bool kIsUpper, int kShift>
HWY_INLINE void TransformHalf(const WordVector* in, size_t step, int rounding,
                              SumVector (&out)[8]) {
  constexpr int kOdd[4][4] = {{11363, 9633, 6437, 2260},
                              {9633, -2259, -11362, -6436},
                              {6437, -11362, 2261, 9633},
                              {2260, -6436, 9633, -11363}};
  const auto in04 = Interleave<kIsUpper>(in[0], in[4 * step]);
  const auto in26 = Interleave<kIsUpper>(in[2 * step], in[6 * step]);
  const auto in13 = Interleave<kIsUpper>(in[step], in[3 * step]);
  const auto in57 = Interleave<kIsUpper>(in[5 * step], in[7 * step]);
  const auto sum = Weigh(in04, 8192, 8192) + hn::Set(Sums(), rounding);
  const auto difference = Weigh(in04, 8192, -8192) + hn::Set(Sums(), rounding);
  const auto outer = Weigh(in26, 10703, 4433);
  const auto inner = Weigh(in26, 4433, -10704);
  const SumVector even[4] = {sum + outer, difference + inner, difference - inner, sum - outer};
#pragma GCC unroll 4
  for (size_t i = 0; i < 4; ++i) {
    const auto odd = Weigh(in13, kOdd[i][0], kOdd[i][1]) + Weigh(in57, kOdd[i][2], kOdd[i][3]);
    out[i] = hn::ShiftRight<kShift>(even[i] + odd);
    out[7 - i] = hn::ShiftRight<kShift>(even[i] - odd);
  }
}

// The results saturate.
template <int kShift>
HWY_INLINE void Transform(const WordVector* in, size_t step, int rounding, WordVector (&out)[8]) {
  SumVector lower[8];
  SumVector upper[8];
  TransformHalf<false, kShift>(in, step, rounding, lower);
  TransformHalf<true, kShift>(in, step, rounding, upper);
#pragma GCC unroll 8
  for (size_t i = 0; i < 8; ++i) out[i] = hn::ReorderDemote2To(Words(), lower[i], upper[i]);
}

// The algorithm of Arai, Agui and Nakajima, in 16 bits that may wrap. The factors have 8 bits.
HWY_INLINE void TransformFast(const WordVector* in, size_t step, WordVector (&out)[8]) {
  const auto times = [](WordVector value, int factor) HWY_ATTR {
    return hn::MulHigh(hn::ShiftLeft<2>(value), All(factor * 64));
  };
  const auto sum04 = in[0] + in[4 * step];
  const auto difference04 = in[0] - in[4 * step];
  const auto outer = in[2 * step] + in[6 * step];
  const auto inner = times(in[2 * step] - in[6 * step], 362) - outer;
  const WordVector even[4] = {sum04 + outer, difference04 + inner, difference04 - inner,
                              sum04 - outer};

  const auto sum17 = in[step] + in[7 * step];
  const auto sum53 = in[5 * step] + in[3 * step];
  const auto difference17 = in[step] - in[7 * step];
  const auto difference53 = in[5 * step] - in[3 * step];
  const auto both = times(difference17 + difference53, 473);
  WordVector odd[4];
  odd[0] = sum17 + sum53;
  odd[1] = times(difference53, -413) - difference53 + both - odd[0];
  odd[2] = times(sum17 - sum53, 362) - odd[1];
  odd[3] = both - times(difference17, 277) - odd[2];
#pragma GCC unroll 4
  for (size_t i = 0; i < 4; ++i) {
    out[i] = even[i] + odd[i];
    out[7 - i] = even[i] - odd[i];
  }
}

HWY_INLINE void Dequantize(const Strip* strips, WordVector (&block)[kBlockSize]) {
  for (size_t at = 0; at < kBlockSize; at += 8) {
    const auto quantizers =
        LoadFromEach(strips, [at](const Strip& strip) { return strip.quantizers + at; });
    WordVector eight[8];
#pragma GCC unroll 8
    for (int64_t i = 0; i < 8; ++i) {
      eight[i] = quantizers * LoadFromEach(strips, [at, i](const Strip& strip) {
                   return strip.coefficients + at + i / 2 * strip.pair_step + i % 2 * strip.step;
                 });
    }
    Transpose(eight);
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) block[kZigZag[at + i]] = eight[i];
  }
}

template <bool kIsFast>
bool TransformWith(std::span<const Strip> strips) {
  auto too_large = hn::Zero(Words());
  for (size_t next = 0; next < strips.size(); next += kStripsAtOnce) {
    // A copy, which the stores of samples can't change.
    std::array<Strip, kStripsAtOnce> own;
    std::copy_n(&strips[next], kStripsAtOnce, own.begin());
    WordVector block[kBlockSize];
    Dequantize(own.data(), block);
    WordVector line[8];
    for (size_t x = 0; x < 8; ++x) {
      kIsFast ? TransformFast(block + x, 8, line) : Transform<11>(block + x, 8, 1 << 10, line);
#pragma GCC unroll 8
      for (size_t y = 0; y < 8; ++y) {
        block[8 * y + x] = line[y];
        // Within 15 bits no sum of two overflows, here or among the coefficients that gave these.
        if (!kIsFast) too_large = hn::Or(too_large, line[y] + All(1 << 14));
      }
    }
    for (int64_t y = 0; y < 8; ++y) {
      // Each word's high byte is to be the clamped sample.
      if constexpr (kIsFast) {
        TransformFast(block + 8 * y, 1, line);
#pragma GCC unroll 8
        for (WordVector& word : line)
          word = hn::ShiftLeft<3>(hn::Clamp(word, All(-4096), All(4095)));
      } else {
        Transform<10>(block + 8 * y, 1, 1 << 17, line);
      }
      WordVector pairs[4];
#pragma GCC unroll 4
      for (size_t i = 0; i < 4; ++i) {
        const auto both = hn::Or(HighBytes(line[2 * i]), hn::And(line[2 * i + 1], All(0xff00)));
        pairs[i] = hn::Xor(both, All(0x8080));
      }
      Transpose(pairs);
#pragma GCC unroll 4
      for (size_t i = 0; i < 4; ++i) {
        StoreToEach(hn::BitCast(Bytes(), pairs[i]), own.data(), [y, i](const Strip& strip) {
          return strip.samples + y * strip.stride + 16 * i;
        });
      }
    }
  }
  return hn::AllFalse(Words(), too_large < hn::Zero(Words()));
}

bool TransformAll(std::span<const Strip> strips, bool is_fast) {
  return is_fast ? TransformWith<true>(strips) : TransformWith<false>(strips);
}

// The samples of the pixels with even numbers, and of those between them.
struct Samples {
  WordVector even;
  WordVector odd;
};

HWY_INLINE Samples LoadSamples(const uint8_t* from) {
  const auto words = hn::BitCast(Words(), hn::LoadU(Bytes(), from));
  return {hn::And(words, All(0xff)), HighBytes(words)};
}

// Each pixel has three parts of the nearest sample and one of the next, along each halved axis.
template <bool kIsHalvedDown>
HWY_INLINE Samples Upsample(const uint8_t* near, const uint8_t* far) {
  const auto column = [&](int64_t x) HWY_ATTR {
    const hn::Rebind<uint8_t, Words> narrow;
    const auto own = hn::PromoteTo(Words(), hn::LoadU(narrow, near + x));
    return kIsHalvedDown ? own * All(3) + hn::PromoteTo(Words(), hn::LoadU(narrow, far + x)) : own;
  };
  constexpr int kShift = kIsHalvedDown ? 4 : 2;
  const auto thrice = column(0) * All(3);
  return {hn::ShiftRight<kShift>(thrice + column(-1) + All(kIsHalvedDown ? 8 : 1)),
          hn::ShiftRight<kShift>(thrice + column(1) + All(kIsHalvedDown ? 7 : 2))};
}

// libjpeg's weights have 16 bits. Halved, those for red and blue round alike for every sample.
HWY_INLINE void ToRgb(WordVector luma, WordVector cb, WordVector cr, WordVector (&rgb)[3]) {
  cb = cb - All(128);
  cr = cr - All(128);
  const auto green = [](WordVector pairs) HWY_ATTR {
    return hn::ShiftRight<16>(Weigh(pairs, -22554, 18734) + hn::Set(Sums(), 1 << 15));
  };
  rgb[0] = luma + cr + hn::MulFixedPoint15(cr, All(13173));
  rgb[1] = luma - cr +
           hn::ReorderDemote2To(Words(), green(Interleave<false>(cb, cr)),
                                green(Interleave<true>(cb, cr)));
  rgb[2] = luma + cb + cb + hn::MulFixedPoint15(cb, All(-7471));
}

HWY_INLINE hn::Vec<Bytes> Join(WordVector even, WordVector odd) {
  const auto clamp = [](WordVector words) HWY_ATTR { return hn::Clamp(words, All(0), All(255)); };
  return hn::BitCast(Bytes(), hn::Or(clamp(even), hn::ShiftLeft<8>(clamp(odd))));
}

// Calls `store` with each vector's column, reds, greens and blues.
template <bool kIsHalved, bool kIsHalvedDown, typename Store>
void ConvertColours(const Line line, int64_t width, const Store store) {
  for (int64_t x = 0; x < width; x += hn::MaxLanes(Bytes())) {
    const auto chroma = [&](size_t i) HWY_ATTR {
      if (!kIsHalved) return LoadSamples(line.chroma[i] + x);
      return Upsample<kIsHalvedDown>(line.chroma[i] + x / 2,
                                     kIsHalvedDown ? line.far_chroma[i] + x / 2 : nullptr);
    };
    const Samples luma = LoadSamples(line.luma + x);
    const Samples cb = chroma(0);
    const Samples cr = chroma(1);
    WordVector even[3];
    WordVector odd[3];
    ToRgb(luma.even, cb.even, cr.even, even);
    ToRgb(luma.odd, cb.odd, cr.odd, odd);
    store(x, Join(even[0], odd[0]), Join(even[1], odd[1]), Join(even[2], odd[2]));
  }
}

template <typename Store>
void ConvertWith(const Line& line, int64_t width, const Store& store) {
  if (line.far_chroma[0] != nullptr) return ConvertColours<true, true>(line, width, store);
  if (line.is_halved) return ConvertColours<true, false>(line, width, store);
  ConvertColours<false, false>(line, width, store);
}

using ByteVector = hn::Vec<Bytes>;

void ConvertToChannels(const Line& line, int64_t width, uint8_t* reds, int64_t step) {
  ConvertWith(line, width,
              [=](int64_t x, ByteVector red, ByteVector green, ByteVector blue) HWY_ATTR {
                hn::StoreU(red, Bytes(), reds + x);
                hn::StoreU(green, Bytes(), reds + step + x);
                hn::StoreU(blue, Bytes(), reds + 2 * step + x);
              });
}

void Convert(const Line& line, int64_t width, uint8_t* rgb) {
  const auto store = [rgb](int64_t x, ByteVector red, ByteVector green, ByteVector blue) HWY_ATTR {
    hn::StoreInterleaved3(red, green, blue, Bytes(), rgb + 3 * x);
  };
  if (line.chroma[0] != nullptr) return ConvertWith(line, width, store);
  for (int64_t x = 0; x < width; x += hn::MaxLanes(Bytes())) {
    const auto grey = hn::LoadU(Bytes(), line.luma + x);
    store(x, grey, grey, grey);
  }
}

#endif

}  // namespace
}  // namespace feedline::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline::jpeg {

HWY_EXPORT(CountStrips);
HWY_EXPORT(TransformAll);
HWY_EXPORT(Convert);
HWY_EXPORT(ConvertToChannels);

size_t StripsAtOnce() { return HWY_DYNAMIC_DISPATCH(CountStrips)(); }

bool TransformStrips(std::span<const Strip> strips, bool is_fast) {
  return HWY_DYNAMIC_DISPATCH(TransformAll)(strips, is_fast);
}

void ConvertLine(const Line& line, int64_t width, uint8_t* rgb) {
  HWY_DYNAMIC_DISPATCH(Convert)(line, width, rgb);
}

void ConvertLineToChannels(const Line& line, int64_t width, uint8_t* reds, int64_t step) {
  HWY_DYNAMIC_DISPATCH(ConvertToChannels)(line, width, reds, step);
}

}  // namespace feedline::jpeg
#endif
