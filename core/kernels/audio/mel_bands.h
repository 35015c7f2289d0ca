#pragma once

#include <cstdint>
#include <vector>

#include "feedline/v1/audio.pb.h"

namespace feedline {

// One triangular filter, without its zeros.
struct MelBand {
  int64_t first_bin = 0;
  std::vector<float> weights;
};

// The filters of torchaudio's melscale_fbanks, for a spec that has been checked.
std::vector<MelBand> MakeMelBands(const v1::MelSpectrogram& spec);

}  // namespace feedline
