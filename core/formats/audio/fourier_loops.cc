// Stockham's FFT. A real frame is transformed as a complex one of half its size, whose parts are
// the even and the odd samples. Highway compiles this file once for each target, by including it.
#include <algorithm>
#include <array>
#include <utility>

#include "core/formats/audio/fourier.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/formats/audio/fourier_loops.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace feedline::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, kAudioLanes> kFloats;
constexpr int64_t kWidth = hn::MaxLanes(kFloats);

struct Complex {
  hn::Vec<decltype(kFloats)> re;
  hn::Vec<decltype(kFloats)> im;
};

HWY_INLINE Complex LoadComplex(const float* at) {
  return {hn::LoadU(kFloats, at), hn::LoadU(kFloats, at + kAudioLanes)};
}
HWY_INLINE void StoreComplex(Complex z, float* at) {
  hn::StoreU(z.re, kFloats, at);
  hn::StoreU(z.im, kFloats, at + kAudioLanes);
}
HWY_INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
HWY_INLINE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
HWY_INLINE Complex operator*(Complex a, float factor) {
  return {a.re * hn::Set(kFloats, factor), a.im * hn::Set(kFloats, factor)};
}
// Not with MulAdd, which only some targets fuse.
HWY_INLINE Complex operator*(Complex a, const std::complex<float>& b) {
  const auto re = hn::Set(kFloats, b.real());
  const auto im = hn::Set(kFloats, b.imag());
  return {a.re * re - a.im * im, a.re * im + a.im * re};
}
// a + ib, and a - ib.
HWY_INLINE Complex PlusI(Complex a, Complex b) { return {a.re - b.im, a.im + b.re}; }
HWY_INLINE Complex MinusI(Complex a, Complex b) { return {a.re + b.im, a.im - b.re}; }

HWY_INLINE Complex Conjugate(Complex a) { return {a.re, hn::Neg(a.im)}; }

// The transforms of a few numbers.
HWY_INLINE std::array<Complex, 2> Butterfly(const std::array<Complex, 2>& a) {
  return {a[0] + a[1], a[0] - a[1]};
}

HWY_INLINE std::array<Complex, 4> Butterfly(const std::array<Complex, 4>& a) {
  const Complex even_sum = a[0] + a[2];
  const Complex odd_sum = a[1] + a[3];
  const Complex even = a[0] - a[2];
  const Complex odd = a[1] - a[3];
  return {even_sum + odd_sum, MinusI(even, odd), even_sum - odd_sum, PlusI(even, odd)};
}

// For an odd count. `roots` are the plan's turns for that size.
template <size_t kCount>
HWY_INLINE std::array<Complex, kCount> Butterfly(
    const std::array<Complex, kCount>& a, const std::array<std::complex<float>, kCount>& roots) {
  std::array<Complex, kCount> results;
  results[0] = a[0];
#pragma GCC unroll 3
  for (size_t k = 1; 2 * k < kCount; ++k) {
    Complex even = a[0] + (a[1] + a[kCount - 1]) * roots[k].real();
    Complex odd = (a[1] - a[kCount - 1]) * roots[k].imag();
#pragma GCC unroll 3
    for (size_t j = 2; 2 * j < kCount; ++j) {
      even = even + (a[j] + a[kCount - j]) * roots[j * k % kCount].real();
      odd = odd + (a[j] - a[kCount - j]) * roots[j * k % kCount].imag();
    }
    results[0] = results[0] + (a[k] + a[kCount - k]);
    results[k] = PlusI(even, odd);
    results[kCount - k] = MinusI(even, odd);
  }
  return results;
}

// Splits each of `count` interleaved transforms into kRadix smaller ones.
template <int kRadix>
void SplitTransforms(const FourierPlan& plan, int64_t count, const float* HWY_RESTRICT in,
                     float* HWY_RESTRICT out) {
  const int64_t size = plan.size / 2 / count / kRadix;
  const int64_t step = count * kBinSize;
  const std::complex<float>* const turns = plan.turns.data();
  std::array<std::complex<float>, kRadix> roots;
  for (int k = 0; k < kRadix; ++k) roots[k] = turns[k * plan.size / kRadix];
  for (int64_t p = 0; p < size; ++p) {
    for (int64_t own = 0; own < step; own += kBinSize) {
      for (int64_t at = own; at < own + kAudioLanes; at += kWidth) {
        std::array<Complex, kRadix> values;
#pragma GCC unroll 7
        for (int k = 0; k < kRadix; ++k) values[k] = LoadComplex(in + (p + k * size) * step + at);
        std::array<Complex, kRadix> results;
        if constexpr (kRadix % 2 == 0) {
          results = Butterfly(values);
        } else {
          results = Butterfly(values, roots);
        }
#pragma GCC unroll 7
        for (int k = 0; k < kRadix; ++k) {
          StoreComplex(k == 0 || p == 0 ? results[k] : results[k] * turns[2 * count * p * k],
                       out + (kRadix * p + k) * step + at);
        }
      }
    }
  }
}

// The transform of size / 2 complex numbers.
float* TransformComplex(const FourierPlan& plan, float* values, float* scratch) {
  int64_t count = 1;
  for (const int radix : plan.radices) {
    if (radix == 2) SplitTransforms<2>(plan, count, values, scratch);
    if (radix == 3) SplitTransforms<3>(plan, count, values, scratch);
    if (radix == 4) SplitTransforms<4>(plan, count, values, scratch);
    if (radix == 5) SplitTransforms<5>(plan, count, values, scratch);
    if (radix == 7) SplitTransforms<7>(plan, count, values, scratch);
    std::swap(values, scratch);
    count *= radix;
  }
  return values;
}

float* TransformForward(const FourierPlan& plan, float* values, float* scratch) {
  float* const spectra = TransformComplex(plan, values, scratch);
  const int64_t half = plan.size / 2;
  std::copy_n(spectra, kBinSize, spectra + half * kBinSize);
  for (int64_t bin = 0; 2 * bin <= half; ++bin) {
    for (int64_t lane = 0; lane < kAudioLanes; lane += kWidth) {
      float* const low = spectra + bin * kBinSize + lane;
      float* const high = spectra + (half - bin) * kBinSize + lane;
      const Complex a = LoadComplex(low) * 0.5F;
      const Complex b = Conjugate(LoadComplex(high)) * 0.5F;
      // The even samples' part of the bin, and i times the odd samples' part.
      const Complex even = a + b;
      const Complex odd = (a - b) * plan.turns[bin];
      StoreComplex(Conjugate(PlusI(even, odd)), high);
      StoreComplex(MinusI(even, odd), low);
    }
  }
  return spectra;
}

// Undoes the steps above. The bins are put in reverse order, which makes the transform its inverse.
float* TransformBack(const FourierPlan& plan, float* values, float* scratch) {
  const int64_t half = plan.size / 2;
  for (int64_t bin = 0; 2 * bin <= half; ++bin) {
    for (int64_t lane = 0; lane < kAudioLanes; lane += kWidth) {
      float* const low = values + bin * kBinSize + lane;
      float* const high = values + (half - bin) * kBinSize + lane;
      const Complex a = LoadComplex(low);
      const Complex b = Conjugate(LoadComplex(high));
      const Complex even = a + b;
      const Complex odd = (a - b) * std::conj(plan.turns[bin]);
      StoreComplex(PlusI(even, odd), high);
      StoreComplex(Conjugate(MinusI(even, odd)), low);
    }
  }
  return TransformComplex(plan, values, scratch);
}

}  // namespace
}  // namespace feedline::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline {

HWY_EXPORT(TransformForward);
HWY_EXPORT(TransformBack);

float* TransformSmoothFrames(const FourierPlan& plan, float* values, float* scratch) {
  return HWY_DYNAMIC_DISPATCH(TransformForward)(plan, values, scratch);
}

float* TransformSpectra(const FourierPlan& plan, float* values, float* scratch) {
  return HWY_DYNAMIC_DISPATCH(TransformBack)(plan, values, scratch);
}

}  // namespace feedline
#endif
