// color_jitter and photometric_distort, which change brightness, contrast, saturation and hue.
#include <algorithm>
#include <array>

#include "core/kernels/image/colour.h"
#include "core/kernels/image/images.h"

namespace feedline {
namespace {

constexpr Interval kFactors = {0, 256};
constexpr Interval kTurns = {-0.5, 0.5};

struct Adjustment {
  void (*apply)(const Column&, double);
  Interval amounts;
  // The amount that changes nothing.
  double neutral;
};

using Amounts = google::protobuf::RepeatedField<double>;

StatusOr<Adjustment> ByFactor(void (*apply)(const Column&, double), std::string_view field,
                              const Amounts& range, double spread = 0) {
  FL_RETURN_IF_ERROR(CheckWithin(field, spread, kByteValues));
  FL_ASSIGN_OR_RETURN(
      const Interval factors,
      IntervalFromProto(field, range, {std::max(1 - spread, 0.0), 1 + spread}, kFactors));
  return Adjustment{apply, factors, 1};
}

StatusOr<Adjustment> ByTurn(const Amounts& range, double spread = 0) {
  FL_RETURN_IF_ERROR(CheckWithin("hue", spread, {0, 0.5}));
  FL_ASSIGN_OR_RETURN(const Interval turns,
                      IntervalFromProto("hue", range, {-spread, spread}, kTurns));
  return Adjustment{AdjustHue, turns, 0};
}

void Adjust(const Adjustment& adjustment, Draws& draws, const Column& image) {
  const auto [low, high] = adjustment.amounts;
  if (low < high || low != adjustment.neutral) adjustment.apply(image, draws.Uniform({low, high}));
}

StatusOr<Kernel> BuildColorJitter(const v1::ColorJitter& spec, KernelContext& context) {
  std::array<Adjustment, 4> adjustments;
  FL_ASSIGN_OR_RETURN(adjustments[0], ByFactor(AdjustBrightness, "brightness",
                                               spec.brightness_range(), spec.brightness()));
  FL_ASSIGN_OR_RETURN(adjustments[1],
                      ByFactor(AdjustContrast, "contrast", spec.contrast_range(), spec.contrast()));
  FL_ASSIGN_OR_RETURN(adjustments[2], ByFactor(AdjustSaturation, "saturation",
                                               spec.saturation_range(), spec.saturation()));
  FL_ASSIGN_OR_RETURN(adjustments[3], ByTurn(spec.hue_range(), spec.hue()));
  const Seed seed = SeedOf(spec);
  const auto fill = [=](const Column& in, const Column& out, const ImageCall& call) {
    Draws draws(call, seed);
    std::copy(in.bytes(), in.bytes(1), out.bytes());
    std::array<Adjustment, 4> waiting = adjustments;
    for (int64_t left = std::ssize(waiting); left > 0; --left)
      Adjust(std::exchange(waiting[draws.Below(left)], waiting[left - 1]), draws, out);
    return OkStatus();
  };
  return MakeRandomImageKernel({.shape = GreyOrRgb, .fill = fill}, seed, context);
}

void ShuffleChannels(Draws& draws, const Column& image) {
  std::array<int, 3> order = {0, 1, 2};
  std::swap(order[2], order[draws.Below(3)]);
  std::swap(order[1], order[draws.Below(2)]);
  const std::span<uint8_t> values = image.all_values<uint8_t>();
  for (size_t i = 0; i < values.size(); i += 3) {
    const std::array pixel = {values[i + order[0]], values[i + order[1]], values[i + order[2]]};
    std::copy(pixel.begin(), pixel.end(), &values[i]);
  }
}

StatusOr<Kernel> BuildDistort(const v1::PhotometricDistort& spec, KernelContext& context) {
  std::array<Adjustment, 4> adjustments;
  FL_ASSIGN_OR_RETURN(adjustments[0], ByFactor(AdjustBrightness, "brightness", spec.brightness()));
  FL_ASSIGN_OR_RETURN(adjustments[1], ByFactor(AdjustContrast, "contrast", spec.contrast()));
  FL_ASSIGN_OR_RETURN(adjustments[2], ByFactor(AdjustSaturation, "saturation", spec.saturation()));
  FL_ASSIGN_OR_RETURN(adjustments[3], ByTurn(spec.hue()));
  const double probability = spec.probability();
  FL_RETURN_IF_ERROR(CheckWithin("probability", probability, kFractions));
  const Seed seed = SeedOf(spec);
  const auto fill = [=](const Column& in, const Column& out, const ImageCall& call) {
    Draws draws(call, seed);
    std::copy(in.bytes(), in.bytes(1), out.bytes());
    // The contrast comes second or last.
    for (const int i : draws.Chance(0.5) ? std::array{0, 1, 2, 3} : std::array{0, 2, 3, 1}) {
      if (draws.Chance(probability)) Adjust(adjustments[i], draws, out);
    }
    if (draws.Chance(probability) && out.shape(0)[2] == 3) ShuffleChannels(draws, out);
    return OkStatus();
  };
  return MakeRandomImageKernel({.shape = GreyOrRgb, .fill = fill}, seed, context);
}

FL_REGISTER(Kernels::Add(BuildColorJitter) && Kernels::Add(BuildDistort));

}  // namespace
}  // namespace feedline
