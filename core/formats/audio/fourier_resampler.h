#pragma once

#include <optional>

#include "core/formats/audio/resampling.h"

namespace feedline {

// Applies soxr's filter to the ratios between the usual rates, several times faster than soxr.
//
// It transforms a *frame* of whole periods, filters the spectrum, and transforms that back at the
// new size. The frames overlap, since the filter wraps around their ends, which are dropped.
class FourierResampler {
 public:
  // Absent unless the ratio suits.
  static std::optional<FourierResampler> For(RateRatio ratio);

  // These are as in Resampler.
  int64_t FirstInput(int64_t sample) const;
  Status Run(SampleSource source, SampleSink sink, Allocator& memory) const;

 private:
  FourierResampler(RateRatio ratio, int64_t periods, int64_t overlap)
      : ratio_(ratio), periods_(periods), overlap_(overlap) {}

  int64_t InputStart(int64_t frame) const;
  // How many results are dropped at the start of each frame.
  int64_t dropped() const { return overlap_ * ratio_.to / 2; }
  SampleRange ResultsOf(int64_t frame) const;
  int64_t FrameWith(int64_t result) const;

  RateRatio ratio_;
  // Those of a frame, and those that it shares with the next.
  int64_t periods_;
  int64_t overlap_;
};

}  // namespace feedline
