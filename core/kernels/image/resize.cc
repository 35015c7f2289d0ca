// TensorFlow's bilinear and nearest resizing, with its float arithmetic.
#include "core/kernels/image/resize.h"

#include <algorithm>
#include <cmath>

#include "core/kernels/image/images.h"
#include "feedline/v1/function.pb.h"

namespace feedline {
namespace {

// Where an output line or column comes from.
struct Tap {
  int64_t low;
  int64_t high;
  // The weight of `high` in the blend.
  float weight;
};

std::vector<Tap> FindTaps(const v1::Resize& spec, int64_t from, int64_t to) {
  const bool corners = spec.grid() == v1::Resize::ALIGN_CORNERS;
  const bool centers = spec.grid() == v1::Resize::HALF_PIXEL_CENTERS;
  const float scale = corners && to > 1 ? static_cast<float>(from - 1) / static_cast<float>(to - 1)
                                        : static_cast<float>(from) / static_cast<float>(to);
  const auto inside = [&](float place) {
    return std::clamp<int64_t>(static_cast<int64_t>(place), 0, from - 1);
  };
  std::vector<Tap> taps(to);
  for (int64_t i = 0; i < to; ++i) {
    float place = (static_cast<float>(i) + (centers ? 0.5F : 0.0F)) * scale;
    if (spec.method() == v1::Resize::NEAREST) {
      taps[i].low = inside(corners ? std::round(place) : std::floor(place));
      continue;
    }
    if (centers) place -= 0.5F;
    taps[i] = {inside(std::floor(place)), inside(std::ceil(place)), place - std::floor(place)};
  }
  return taps;
}

template <typename T>
float* BlendLine(const T* top, const T* bottom, float weight, std::span<const Tap> columns,
                 int64_t channels, float* out) {
  const auto blend = [](float a, float b, float share) { return a + (b - a) * share; };
  for (const Tap& column : columns) {
    for (int64_t left = column.low * channels, right = column.high * channels,
                 end = left + channels;
         left < end; ++left, ++right) {
      *out++ =
          blend(blend(Convert<float>(top[left]), Convert<float>(top[right]), column.weight),
                blend(Convert<float>(bottom[left]), Convert<float>(bottom[right]), column.weight),
                weight);
    }
  }
  return out;
}

Status Resize(const v1::Resize& spec, const Call& call, const Geometry& given,
              const Column& output) {
  const Column& input = call.inputs[0];
  const auto [height, width, channels] =
      std::tuple(given.shapes[0].end()[-3], given.shapes[0].end()[-2], given.shapes[0].back());
  // Counts the two tables of taps against the memory budget, since they can be larger than a thin
  // image.
  FL_ASSIGN_OR_RETURN(const Buffer claim,
                      call.memory.Allocate((given.settings[0][0] + given.settings[0][1]) *
                                           static_cast<int64_t>(sizeof(Tap))));
  const std::vector<Tap> lines = FindTaps(spec, height, given.settings[0][0]);
  const std::vector<Tap> columns = FindTaps(spec, width, given.settings[0][1]);
  const int64_t pixel_bytes = channels * SizeOf(input.dtype());
  char* out = output.bytes();
  for (const char* image = input.bytes(); image < input.bytes(input.rows());
       image += height * width * pixel_bytes) {
    for (const Tap& line : lines) {
      const char* const top = image + line.low * width * pixel_bytes;
      if (spec.method() == v1::Resize::NEAREST) {
        for (const Tap& column : columns)
          out = std::copy_n(top + column.low * pixel_bytes, pixel_bytes, out);
        continue;
      }
      const char* const bottom = image + line.high * width * pixel_bytes;
      out = VisitDType(input.dtype(), [&, channels = channels]<typename T>(T) {
        return reinterpret_cast<char*>(BlendLine(reinterpret_cast<const T*>(top),
                                                 reinterpret_cast<const T*>(bottom), line.weight,
                                                 columns, channels, reinterpret_cast<float*>(out)));
      });
    }
  }
  return OkStatus();
}

StatusOr<Kernel> BuildResize(const v1::Resize& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(2));
  const Operand& input = context.operands[0];
  if (!IsNumber(input.dtype)) return BadSpec("images must be numbers, not {}", NameOf(input.dtype));
  if (!v1::Resize::Method_IsValid(spec.method()) || !v1::Resize::Grid_IsValid(spec.grid()))
    return BadSpec("method or grid is unknown");
  return MakeResizingKernel(
      {.shape = ResizedShape,
       .fill = std::bind_front(Resize, spec),
       .keeps_first_axis = [](const Geometry& given) { return given.shapes[0].size() > 3; },
       .otherwise = RankOf(input.shape),
       .dtype = spec.method() == v1::Resize::NEAREST ? input.dtype : DType::kFloat32},
      context);
}

FL_REGISTER(Kernels::Add(BuildResize));

}  // namespace

StatusOr<Kernel> MakeResizingKernel(Shaped shaped, const KernelContext& context) {
  const Channels channels = context.rules.is_imported ? Channels::kAnywhere : Channels::kLast;
  FL_RETURN_IF_ERROR(CheckChannels(channels, context.operands[0]));
  shaped.shape = [channels, shape = shaped.shape](const Geometry& given) -> StatusOr<Shape> {
    FL_RETURN_IF_ERROR(CheckChannels(channels, given.shapes[0]));
    return shape(given);
  };
  FL_ASSIGN_OR_RETURN(Kernel kernel, MakeKernel(std::move(shaped), context));
  kernel.costly = true;
  return kernel;
}

StatusOr<Shape> ResizedShape(const Geometry& given) {
  // A float can't represent every coordinate beyond this.
  constexpr int64_t kMaxSide = 1 << 24;
  Shape shape = given.shapes[0];
  const Shape& size = given.settings[0];
  if (shape.size() < 3 || std::count(shape.end() - 3, shape.end(), 0) > 0)
    return BadData("the shape {} is not that of images with pixels", ToString(shape));
  if (size.size() != 2 || std::min(size[0], size[1]) < 1 || std::max(size[0], size[1]) > kMaxSide) {
    return BadData("size must be a height and a width from 1 to {}", kMaxSide);
  }
  std::copy(size.begin(), size.end(), shape.end() - 3);
  return shape;
}

}  // namespace feedline
