#pragma once

#include "core/formats/audio/fourier_resampler.h"
#include "core/formats/audio/soxr_resampler.h"

namespace feedline {

// Changes the sample rate, with the filter of soxr's high quality. Any range of the result can be
// computed alone, with the bits that it has in the whole. Thread-safe.
class Resampler {
 public:
  // Only the ratio of the rates matters. If they are equal, the samples are copied.
  Resampler(int64_t from, int64_t to);

  // Rounds up, as torchaudio and librosa do.
  int64_t ResultSize(int64_t input_size) const;
  // Where the source must start for Run to give the result from `sample` on.
  int64_t FirstInput(int64_t sample) const;
  // The sink must want at least one sample.
  Status Run(SampleSource source, SampleSink sink, Allocator& memory) const;

 private:
  RateRatio ratio_;
  std::optional<FourierResampler> fourier_;
};

}  // namespace feedline
