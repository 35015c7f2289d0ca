#include "core/kernels/audio/mel_bands.h"

#include <algorithm>
#include <cmath>

namespace feedline {
namespace {

// Slaney's scale is linear up to 1,000 Hz, which is 15 mels. Above, 27 mels are a factor of 6.4.
constexpr double kKneeHertz = 1000;
constexpr double kKneeMels = 15;

double MelsOf(double hertz, bool is_htk) {
  if (is_htk) return 2595 * std::log10(1 + hertz / 700);
  if (hertz < kKneeHertz) return hertz * kKneeMels / kKneeHertz;
  return kKneeMels + 27 * std::log(hertz / kKneeHertz) / std::log(6.4);
}

double HertzOf(double mels, bool is_htk) {
  if (is_htk) return 700 * (std::pow(10, mels / 2595) - 1);
  if (mels < kKneeMels) return mels * kKneeHertz / kKneeMels;
  return kKneeHertz * std::pow(6.4, (mels - kKneeMels) / 27);
}

}  // namespace

std::vector<MelBand> MakeMelBands(const v1::MelSpectrogram& spec) {
  const double lowest = MelsOf(spec.f_min(), spec.htk_scale());
  const double highest = MelsOf(spec.f_max(), spec.htk_scale());
  // The ends are exact, or the last digit would decide whether a band has a tiny weight there.
  const auto corner = [&](int number) {
    if (number == 0) return spec.f_min();
    if (number > spec.n_mels()) return spec.f_max();
    return HertzOf(lowest + (highest - lowest) * number / (spec.n_mels() + 1), spec.htk_scale());
  };
  const int last_bin = spec.n_fft() / 2;
  const int last_hertz = spec.sample_rate() / 2;
  std::vector<MelBand> bands(spec.n_mels());
  for (int number = 0; MelBand & band : bands) {
    const double left = corner(number);
    const double peak = corner(++number);
    const double right = corner(number + 1);
    const double height = spec.slaney_norm() ? 2 / (right - left) : 1;
    for (int bin = 0; bin <= last_bin; ++bin) {
      const double hertz = static_cast<double>(bin) * last_hertz / last_bin;
      if (hertz <= left || hertz >= right) continue;
      if (band.weights.empty()) band.first_bin = bin;
      band.weights.push_back(static_cast<float>(
          height * std::min((hertz - left) / (peak - left), (right - hertz) / (right - peak))));
    }
  }
  return bands;
}

}  // namespace feedline
