#pragma once

#include <optional>
#include <span>

#include "core/base/status.h"
#include "feedline/v1/audio.pb.h"

namespace feedline {

// Turns energies into the spec's `scale`.
class EnergyScale {
 public:
  static StatusOr<EnergyScale> Of(const v1::MelSpectrogram& spec);

  // Takes all of one waveform's energies, since `top_db` counts from their greatest.
  void Apply(std::span<float> energies) const;

 private:
  bool is_linear_ = false;
  float offset_ = 0;
  float floor_ = 0;
  // The least share of the greatest energy.
  std::optional<float> least_share_;
  // The result is the natural logarithm times `factor_`, plus `shift_`.
  float factor_ = 1;
  float shift_ = 0;
};

}  // namespace feedline
