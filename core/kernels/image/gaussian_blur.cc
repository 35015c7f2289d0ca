#include <algorithm>
#include <cmath>

#include "core/kernels/image/images.h"
#include "core/kernels/image/padding.h"

namespace feedline {
namespace {

StatusOr<LineFilter> MakeBlur(int64_t size, int64_t kernel_size, double sigma, DType dtype,
                              Allocator& memory) {
  // Beyond this many deviations, the weights are too small to change a pixel of that type.
  const double reach = dtype == DType::kUInt8 ? 4 : 9;
  const int64_t radius = std::min(kernel_size / 2, static_cast<int64_t>(std::ceil(reach * sigma)));
  std::vector<double> bell;
  for (int64_t i = -radius; i <= radius; ++i)
    bell.push_back(std::exp(-0.5 * std::pow(static_cast<double>(i) / sigma, 2)));

  const int64_t count = std::min(2 * radius + 1, size);
  FL_ASSIGN_OR_RETURN(LineFilter filter,
                      LineFilter::Allocate(size, count, dtype != DType::kUInt8, memory));
  std::vector<double> weights(count);
  for (int64_t i = 0; i < size; ++i) {
    const int64_t first = std::clamp<int64_t>(i - radius, 0, size - count);
    std::fill(weights.begin(), weights.end(), 0);
    for (int64_t offset = -radius; offset <= radius; ++offset)
      weights[Shown(i + offset, size, v1::PadAndCrop::REFLECT) - first] += bell[offset + radius];
    filter.Set(i, first, 0, count, [&](int64_t tap) { return weights[tap]; });
  }
  return filter;
}

StatusOr<Kernel> BuildGaussianBlur(const v1::GaussianBlur& spec, KernelContext& context) {
  const Size kernel = {spec.height(), spec.width()};
  for (const int64_t size : {kernel.height, kernel.width}) {
    if (size < 1 || size > 1001 || size % 2 == 0)
      return BadSpec("the kernel's size is {}; use an odd number up to 1001", size);
  }
  FL_ASSIGN_OR_RETURN(const Interval sigmas,
                      IntervalFromProto("sigma", spec.sigma(), {0.1, 2}, {1e-6, 1e6}));
  const Seed seed = SeedOf(spec);
  const auto fill = [=](const Column& in, const Column& out, const ImageCall& call) -> Status {
    const double sigma = Draws(call, seed).Uniform(sigmas);
    const Shape& shape = in.shape(0);
    const DType dtype = in.dtype();
    FL_ASSIGN_OR_RETURN(const LineFilter down,
                        MakeBlur(shape[0], kernel.height, sigma, dtype, call.memory));
    FL_ASSIGN_OR_RETURN(const LineFilter across,
                        MakeBlur(shape[1], kernel.width, sigma, dtype, call.memory));
    const int64_t stride = shape[1] * shape[2] * SizeOf(dtype);
    return SeparableFilter{down, across, /*down_first=*/true}.Apply(
        {in.data<uint8_t>(), stride}, shape, dtype, {out.data<uint8_t>(), stride}, call.memory);
  };
  ImageMap map = {.pixels = Pixels::kUInt16Too, .fill = fill};
  return sigmas.low < sigmas.high ? MakeRandomImageKernel(std::move(map), seed, context)
                                  : MakeImageKernel(std::move(map), context);
}

FL_REGISTER(Kernels::Add(BuildGaussianBlur));

}  // namespace
}  // namespace feedline
