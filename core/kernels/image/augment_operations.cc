#include "core/kernels/image/augment_operations.h"

#include <cmath>
#include <numbers>

#include "core/kernels/image/colour.h"
#include "core/kernels/image/images.h"
#include "core/kernels/image/warp.h"

namespace feedline {
namespace {

Affine Rotation(double degrees, double height, double width) {
  const double cos = std::cos(degrees * std::numbers::pi / 180);
  const double sin = std::sin(degrees * std::numbers::pi / 180);
  return {cos, -sin, (width - cos * width + sin * height) / 2,
          sin, cos,  (height - sin * width - cos * height) / 2};
}

}  // namespace

Status Augmenter::Apply(v1::AutoAugment::Op op, double amount, const Column& image,
                        Allocator& memory) const {
  using Ops = v1::AutoAugment;
  const auto height = static_cast<double>(image.shape(0)[0]);
  const auto width = static_cast<double>(image.shape(0)[1]);
  const auto shift = [&](double size) {
    const double pixels = amount * strengths.shift;
    return std::trunc(strengths.shift_parts == 0 ? pixels : pixels / strengths.shift_parts * size);
  };
  const double factor = 1 + strengths.colour * amount;
  const auto warp = [&](const Affine& map) -> Status {
    FL_ASSIGN_OR_RETURN(const std::string pixel, FillPixel(fill, DType::kUInt8, image.shape(0)[2]));
    FL_ASSIGN_OR_RETURN(const Column before, DeepCopy(image, memory));
    Warp(before, map, filter, pixel, image);
    return OkStatus();
  };
  switch (op) {
    case Ops::SHEAR_X:
      return warp({.x_per_y = strengths.shear * amount});
    case Ops::SHEAR_Y:
      return warp({.y_per_x = strengths.shear * amount});
    case Ops::TRANSLATE_X:
      return warp({.x_shift = shift(width)});
    case Ops::TRANSLATE_Y:
      return warp({.y_shift = shift(height)});
    case Ops::ROTATE:
      return warp(Rotation(strengths.degrees * amount, height, width));
    case Ops::BRIGHTNESS:
      AdjustBrightness(image, factor);
      break;
    case Ops::COLOR:
      AdjustSaturation(image, factor);
      break;
    case Ops::CONTRAST:
      AdjustContrast(image, factor);
      break;
    case Ops::SHARPNESS: {
      FL_ASSIGN_OR_RETURN(const Column before, DeepCopy(image, memory));
      Sharpen(before, factor, image);
      break;
    }
    case Ops::POSTERIZE:
      Posterize(image, static_cast<int>(
                           std::lrint(strengths.bits - strengths.dropped_bits * std::abs(amount))));
      break;
    case Ops::SOLARIZE:
      Solarize(image, 255 * (1 - std::abs(amount)));
      break;
    case Ops::AUTO_CONTRAST:
      AutoContrast(image);
      break;
    case Ops::EQUALIZE:
      Equalize(image);
      break;
    case Ops::INVERT:
      Solarize(image, 0);
      break;
    default:
      break;
  }
  return OkStatus();
}

}  // namespace feedline
