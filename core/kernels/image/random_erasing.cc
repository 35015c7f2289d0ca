#include <algorithm>
#include <cmath>

#include "core/kernels/image/images.h"

namespace feedline {
namespace {

struct RandomErasing {
  Status operator()(const Column& in, const Column& out, const ImageCall& call) const {
    std::copy(in.bytes(), in.bytes(1), out.bytes());
    Draws draws(call, seed);
    if (!draws.Chance(probability)) return OkStatus();
    const ImageAxes axes(in.shape(0), channels_first);
    const Box box = DrawBox(axes, draws);
    if (values.size() > 1 && std::ssize(values) != axes.planes * axes.depth) {
      return BadSpec("value has {} numbers for {} channels; give one, or one for each",
                     values.size(), axes.planes * axes.depth);
    }
    VisitPixelType(out.dtype(), [&]<typename T>(T) {
      axes.ForEachRun(box, [&](int64_t first, int64_t count) {
        const int64_t plane = first / (axes.height * axes.width * axes.depth);
        int64_t depth = 0;
        std::generate_n(out.data<T>() + first, count, [&] {
          if (depth == axes.depth) depth = 0;
          return NextValue<T>(plane + depth++, draws);
        });
      });
    });
    return OkStatus();
  }

  // Returns an empty box if ten tries give none that is both shorter and narrower than the image.
  Box DrawBox(const ImageAxes& image, Draws& draws) const {
    for (int attempt = 0; attempt < 10; ++attempt) {
      const double area = static_cast<double>(image.height * image.width) * draws.Uniform(scale);
      const double aspect = draws.LogUniform(ratio);
      Box box = {.height = std::llrint(std::sqrt(area * aspect)),
                 .width = std::llrint(std::sqrt(area / aspect))};
      if (box.height >= image.height || box.width >= image.width) continue;
      box.top = draws.Below(image.height - box.height + 1);
      box.left = draws.Below(image.width - box.width + 1);
      return box;
    }
    return {};
  }

  template <typename T>
  T NextValue(int64_t channel, Draws& draws) const {
    if (!values.empty()) return Convert<T>(values[values.size() == 1 ? 0 : channel]);
    return std::is_integral_v<T> ? Convert<T>(draws.Word()) : Convert<T>(draws.Normal());
  }

  double probability;
  Interval scale;
  Interval ratio;
  // What to fill with, for all channels or for each. Empty for noise.
  std::vector<double> values;
  bool channels_first;
  Seed seed;
};

StatusOr<Kernel> BuildRandomErasing(const v1::RandomErasing& spec, KernelContext& context) {
  RandomErasing erasing = {.probability = spec.has_probability() ? spec.probability() : 0.5,
                           .channels_first = spec.channels_first(),
                           .seed = SeedOf(spec)};
  FL_RETURN_IF_ERROR(CheckWithin("probability", erasing.probability, kFractions));
  FL_ASSIGN_OR_RETURN(erasing.scale,
                      IntervalFromProto("scale", spec.scale(), {0.02, 0.33}, kFractions));
  FL_ASSIGN_OR_RETURN(erasing.ratio,
                      IntervalFromProto("ratio", spec.ratio(), {0.3, 3.3}, kAspectRatios));
  erasing.values = {spec.values().begin(), spec.values().end()};
  if (erasing.values.empty()) erasing.values = {spec.value()};
  for (size_t i = 0; i < context.operands.size(); ++i) {
    if (!IsImage(context, i) || context.operands[i].dtype != DType::kUInt8) continue;
    for (const double value : erasing.values)
      FL_RETURN_IF_ERROR(CheckWithin("value", value, kByteValues));
  }
  if (spec.random_value()) erasing.values.clear();
  const Channels channels = ChannelsFor(spec.channels_first());
  return MakeRandomImageKernel(
      {.pixels = Pixels::kUInt8OrFloat, .fill = erasing, .takes = channels, .gives = channels},
      erasing.seed, context);
}

FL_REGISTER(Kernels::Add(BuildRandomErasing));

}  // namespace
}  // namespace feedline
