// torchvision's adjustments of a uint8 image, in place. Each takes one row of [height, width, 1 or
// 3]. A factor of 1 changes nothing.
#pragma once

#include "core/tensor/column.h"

namespace feedline {

void AdjustBrightness(const Column& image, double factor);
void AdjustContrast(const Column& image, double factor);
void AdjustSaturation(const Column& image, double factor);
// `turn` is a fraction of the colour circle, from -0.5 to 0.5.
void AdjustHue(const Column& image, double turn);

// Blends `in` with a blurred copy. `out` must hold the same pixels, and keeps its border.
void Sharpen(const Column& in, double factor, const Column& out);
// `out` has the same size, and 1 or 3 channels.
void MakeGrey(const Column& in, const Column& out);

// Keeps the highest `bits`.
void Posterize(const Column& image, int bits);
// Inverts the values from `threshold` up.
void Solarize(const Column& image, double threshold);
// These two treat each channel separately.
void AutoContrast(const Column& image);
void Equalize(const Column& image);

}  // namespace feedline
