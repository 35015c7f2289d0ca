// The operations that RandAugment, AutoAugment, TrivialAugment and AugMix choose from.
#pragma once

#include <string>

#include "core/kernels/image/resample.h"
#include "feedline/v1/image.pb.h"

namespace feedline {

// What the operations do at the greatest magnitude. The defaults are RandAugment's.
struct Strengths {
  double shear = 0.3;
  // A shift is `shift / shift_parts` of the image's size, or `shift` pixels if there are no parts.
  double shift = 150;
  double shift_parts = 331;
  double degrees = 30;
  double colour = 0.9;
  // The bits that posterizing keeps at the least magnitude, and how many of them it can drop.
  double bits = 8;
  double dropped_bits = 4;
};

struct Augmenter {
  // Changes one grey or RGB uint8 image in place. `amount` is from -1 to 1.
  Status Apply(v1::AutoAugment::Op op, double amount, const Column& image, Allocator& memory) const;

  Strengths strengths;
  Filter filter;
  std::vector<double> fill;
};

}  // namespace feedline
