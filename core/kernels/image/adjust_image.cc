#include <algorithm>

#include "core/kernels/image/colour.h"
#include "core/kernels/image/images.h"

namespace feedline {
namespace {

using Adjustments = v1::AdjustImage;

Status CheckAmount(const v1::AdjustImage& spec, double probability) {
  const double amount = spec.amount();
  switch (spec.op()) {
    case Adjustments::GRAYSCALE:
      if (amount == 0 || (probability == 1 && (amount == 1 || amount == 3))) return OkStatus();
      return BadSpec("the number of channels is {}; use 1 or 3, or leave it out with a probability",
                     amount);
    case Adjustments::SOLARIZE:
      return CheckWithin("the threshold", amount, {0, 256});
    case Adjustments::POSTERIZE:
      return CheckWithin("bits", amount, {0, 8});
    case Adjustments::SHARPNESS:
      return CheckWithin("the factor", amount, kByteValues);
    default:
      return Adjustments::Op_IsValid(spec.op()) ? OkStatus() : BadSpec("op is unknown");
  }
}

void ApplyAdjustment(const v1::AdjustImage& spec, const Column& in, const Column& out) {
  if (spec.op() == Adjustments::GRAYSCALE) return MakeGrey(in, out);
  std::copy(in.bytes(), in.bytes(1), out.bytes());
  switch (spec.op()) {
    case Adjustments::SOLARIZE:
      return Solarize(out, spec.amount());
    case Adjustments::POSTERIZE:
      return Posterize(out, static_cast<int>(spec.amount()));
    case Adjustments::SHARPNESS:
      return Sharpen(in, spec.amount(), out);
    case Adjustments::INVERT:
      return Solarize(out, 0);
    case Adjustments::AUTOCONTRAST:
      return AutoContrast(out);
    default:
      return Equalize(out);
  }
}

StatusOr<Kernel> BuildAdjustImage(const v1::AdjustImage& spec, KernelContext& context) {
  const double probability = spec.has_probability() ? spec.probability() : 1;
  FL_RETURN_IF_ERROR(CheckWithin("probability", probability, kFractions));
  FL_RETURN_IF_ERROR(CheckAmount(spec, probability));
  const auto channels =
      spec.op() == Adjustments::GRAYSCALE ? static_cast<int64_t>(spec.amount()) : 0;
  const auto shape = [channels](const Shape& image) -> StatusOr<Shape> {
    FL_RETURN_IF_ERROR(GreyOrRgb(image).status());
    return Shape{image[0], image[1], channels == 0 ? image[2] : channels};
  };
  const auto fill = [=](const Column& in, const Column& out, const ImageCall& call) {
    if (Draws(call, SeedOf(spec)).Chance(probability)) {
      ApplyAdjustment(spec, in, out);
    } else {
      std::copy(in.bytes(), in.bytes(1), out.bytes());
    }
    return OkStatus();
  };
  ImageMap map = {.shape = shape, .fill = fill};
  return probability < 1 ? MakeRandomImageKernel(std::move(map), SeedOf(spec), context)
                         : MakeImageKernel(std::move(map), context);
}

FL_REGISTER(Kernels::Add(BuildAdjustImage));

}  // namespace
}  // namespace feedline
