// Fourier transforms of real frames, in lanes (lanes.h). The bits are the same on every processor,
// and in every lane.
//
// A frame is [size][lane]. A spectrum is [bin][2][lane], with the real parts before the imaginary.
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

#include "core/formats/audio/lanes.h"

namespace feedline {

// The floats of one bin.
inline constexpr int64_t kBinSize = 2 * kAudioLanes;

// Immutable, and so thread-safe.
struct FourierPlan {
  explicit FourierPlan(int64_t frame_size);

  // Whether the size is even, and has no prime factor above 7.
  static bool IsSmooth(int64_t frame_size);
  int64_t bins() const { return size / 2 + 1; }
  // How many floats each array of a transform needs room for.
  int64_t array_size() const { return bins() * kBinSize; }

  int64_t size;
  // The factors of size / 2, if the size is smooth.
  std::vector<int> radices;
  // exp(-2 pi i k / size), for each k.
  std::vector<std::complex<float>> turns;
};

// Each of these takes its input in `values`, and overwrites both arrays. It returns the one that
// has the result.

float* TransformFrames(const FourierPlan& plan, float* values, float* scratch);
// The same, for a smooth size.
float* TransformSmoothFrames(const FourierPlan& plan, float* values, float* scratch);
// For a smooth size. Gives `size` times the frames whose spectra these are.
float* TransformSpectra(const FourierPlan& plan, float* values, float* scratch);

}  // namespace feedline
