#pragma once

#include "core/formats/audio/resampling.h"

namespace feedline {

// How far soxr's filter reaches to each side, in samples at the lower rate, with some to spare.
inline constexpr int64_t kFilterReach = 112;

// Resamples by any ratio, with soxr. Its rounding depends on where it was started. So the result is
// cut into fixed blocks, and soxr starts afresh for each, as much earlier as its filter reaches.
class SoxrResampler {
 public:
  explicit SoxrResampler(RateRatio ratio);

  // These are as in Resampler.
  int64_t FirstInput(int64_t sample) const;
  Status Run(SampleSource source, SampleSink sink, Allocator& memory) const;

 private:
  RateRatio ratio_;
  int64_t block_periods_;
  int64_t margin_periods_;
};

}  // namespace feedline
