#include "core/kernels/audio/mel_scales.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/kernels/audio/signals.h"

namespace feedline {
namespace {

// The natural logarithm of a normal float above 0. The C library's can't be vectorized, and chooses
// its code by the processor.
float Logarithm(float x) {
  constexpr int kFractionBits = 23;
  constexpr auto kRootOfHalf = std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2);
  // x is m times 2 to the `exponent`, where m is within the root of 2 of 1.
  const int32_t exponent = ((std::bit_cast<int32_t>(x) & INT32_MAX) - kRootOfHalf) >> kFractionBits;
  const auto m = std::bit_cast<float>(std::bit_cast<uint32_t>(x) -
                                      (static_cast<uint32_t>(exponent) << kFractionBits));
  // ln m is 2 artanh s.
  const float s = (m - 1) / (m + 1);
  const float t = s * s;
  const float series = 2 + t * (2.0F / 3 + t * (2.0F / 5 + t * (2.0F / 7 + t * (2.0F / 9))));
  // The last term is 0, unless x is infinite or not a number.
  return static_cast<float>(exponent) * std::numbers::ln2_v<float> + s * series + x * 0;
}

// Floats that are not negative are in the order of their bits, whose maximum can be vectorized.
float GreatestOf(std::span<const float> energies) {
  int32_t greatest = 0;
  for (const float energy : energies) greatest = std::max(greatest, std::bit_cast<int32_t>(energy));
  return std::bit_cast<float>(greatest);
}

}  // namespace

StatusOr<EnergyScale> EnergyScale::Of(const v1::MelSpectrogram& spec) {
  using Spec = v1::MelSpectrogram;
  constexpr double kLeastEnergy = 1e-37;
  if (!Spec::Scale_IsValid(spec.scale())) return BadSpec("scale is unknown");
  FL_RETURN_IF_ERROR(CheckField("log_offset", spec.log_offset(), 0, 1e30));
  FL_RETURN_IF_ERROR(CheckField("log_floor", spec.log_floor(), 0, 1e30));
  FL_RETURN_IF_ERROR(CheckField("top_db", spec.top_db(), 0, 1000));
  EnergyScale scale;
  scale.is_linear_ = spec.scale() == Spec::LINEAR;
  if (scale.is_linear_) {
    if (spec.has_top_db()) return BadSpec("top_db needs a logarithmic scale");
    return scale;
  }
  if (std::max(spec.log_offset(), spec.log_floor()) < kLeastEnergy)
    return BadSpec("log_floor or log_offset must be at least {}, for silence", kLeastEnergy);
  scale.offset_ = static_cast<float>(spec.log_offset());
  scale.floor_ = static_cast<float>(spec.log_floor());
  const double decibels_per_decade = spec.power() == 1 ? 20 : 10;
  if (spec.has_top_db())
    scale.least_share_ = static_cast<float>(std::pow(10, -spec.top_db() / decibels_per_decade));
  const double per_decade = spec.scale() == Spec::DECIBELS  ? decibels_per_decade
                            : spec.scale() == Spec::WHISPER ? 0.25
                            : spec.scale() == Spec::LOG10   ? 1
                                                            : std::numbers::ln10;
  scale.factor_ = static_cast<float>(per_decade / std::numbers::ln10);
  scale.shift_ = spec.scale() == Spec::WHISPER ? 1 : 0;
  return scale;
}

void EnergyScale::Apply(std::span<float> energies) const {
  if (is_linear_) return;
  // Copies, since a store to `energies` might otherwise change them.
  const float offset = offset_;
  const float factor = factor_;
  const float shift = shift_;
  const float floor =
      least_share_ ? std::max(floor_, (GreatestOf(energies) + offset) * *least_share_) : floor_;
  for (float& energy : energies) energy = std::max(energy + offset, floor);
  for (float& energy : energies) energy = Logarithm(energy) * factor + shift;
}

}  // namespace feedline
