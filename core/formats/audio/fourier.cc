#include "core/formats/audio/fourier.h"

#include <numbers>

#include <kissfft.hh>

namespace feedline {
namespace {

// Empty unless the size is smooth, and more than 2.
std::vector<int> RadicesOf(int64_t size) {
  std::vector<int> radices;
  int64_t rest = size / 2;
  for (const int radix : {4, 2, 3, 5, 7}) {
    for (; rest > 0 && rest % radix == 0; rest /= radix) radices.push_back(radix);
  }
  return rest == 1 && size % 2 == 0 ? radices : std::vector<int>();
}

}  // namespace

FourierPlan::FourierPlan(int64_t frame_size) : size(frame_size), radices(RadicesOf(size)) {
  const double step = -2 * std::numbers::pi / static_cast<double>(size);
  for (int64_t k = 0; k < size; ++k)
    turns.emplace_back(std::polar(1.0, step * static_cast<double>(k)));
}

bool FourierPlan::IsSmooth(int64_t frame_size) { return !RadicesOf(frame_size).empty(); }

// KISS FFT takes any size, but only one frame at a time.
float* TransformFrames(const FourierPlan& plan, float* values, float* scratch) {
  if (!plan.radices.empty()) return TransformSmoothFrames(plan, values, scratch);
  // It has a buffer of its own, so threads can't share it.
  thread_local kissfft<double> fft(1, /*inverse=*/false);
  fft.assign(plan.size, /*inverse=*/false);
  std::vector<std::complex<double>> in(plan.size);
  std::vector<std::complex<double>> out(plan.size);
  for (int64_t lane = 0; lane < kAudioLanes; ++lane) {
    for (int64_t i = 0; i < plan.size; ++i) in[i] = values[i * kAudioLanes + lane];
    fft.transform(in.data(), out.data());
    for (int64_t bin = 0; bin < plan.bins(); ++bin) {
      scratch[bin * kBinSize + lane] = static_cast<float>(out[bin].real());
      scratch[bin * kBinSize + kAudioLanes + lane] = static_cast<float>(out[bin].imag());
    }
  }
  return scratch;
}

}  // namespace feedline
