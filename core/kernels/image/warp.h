#pragma once

#include <cstdint>

#include "core/kernels/image/resample.h"

namespace feedline {

// Maps points to points. The first pixel covers (0, 0) to (1, 1).
struct Affine {
  double X(double x, double y) const { return x_per_x * x + x_per_y * y + x_shift; }
  double Y(double x, double y) const { return y_per_x * x + y_per_y * y + y_shift; }
  Affine Inverse() const;

  double x_per_x = 1;
  double x_per_y = 0;
  double x_shift = 0;
  double y_per_x = 0;
  double y_per_y = 1;
  double y_shift = 0;
};

// Warp can't reach points whose coordinates are larger.
inline constexpr double kMaxWarpedPlace = 1e11;

// Each column is one image, and `map` goes from the result to the source. Points outside the source
// have the pixel `fill`. Only uint8, uint16 and float pixels can be blended.
void Warp(const Column& in, const Affine& map, Filter filter, std::string_view fill,
          const Column& out);

}  // namespace feedline
