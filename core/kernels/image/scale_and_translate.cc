// TensorFlow's resampling with a filter, with its float arithmetic: lines first, then columns.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/base/arithmetic.h"
#include "core/kernels/image/resize.h"
#include "feedline/v1/function.pb.h"

namespace feedline {
namespace {

struct ScaleFilter {
  float radius;
  // The weight of a pixel at this distance, which is at most the radius.
  float (*weight)(float distance);
};

template <int kLobes>
float Lanczos(float x) {
  constexpr float kPi = std::numbers::pi_v<float>;
  if (x <= 1e-3F) return 1;
  return kLobes * std::sin(kPi * x) * std::sin(kPi * x / kLobes) / (kPi * kPi * x * x);
}

float Triangle(float x) { return 1 - x; }
float BoxWeight(float x) { return x < 0.5F ? 1.0F : x == 0.5F ? 0.5F : 0.0F; }
float Gaussian(float x) { return x < 1.5F ? static_cast<float>(std::exp(-2.0 * (x * x))) : 0; }

float KeysCubic(float x) {
  return x < 1 ? (1.5F * x - 2.5F) * x * x + 1 : ((-0.5F * x + 2.5F) * x - 4) * x + 2;
}

float MitchellCubic(float x) {
  if (x >= 2) return 0;
  return x < 1 ? (7.0F / 6 * x - 2) * x * x + 8.0F / 9
               : ((-7.0F / 18 * x + 2) * x - 10.0F / 3) * x + 16.0F / 9;
}

// In the order of v1::ScaleAndTranslate::Filter.
constexpr std::array<ScaleFilter, v1::ScaleAndTranslate::Filter_ARRAYSIZE> kFilters = {{
    {1, Triangle},
    {1, BoxWeight},
    {1.5, Gaussian},
    {2, KeysCubic},
    {2, MitchellCubic},
    {1, Lanczos<1>},
    {3, Lanczos<3>},
    {5, Lanczos<5>},
}};

// For each line or column of the result, the source lines or columns that it is blended from.
struct Spans {
  struct Span {
    int64_t first = 0;
    int64_t count = 0;
  };
  // About how much memory a Spans takes for each line of the image and of the result, with the
  // widest filter.
  static constexpr int64_t kBytesPerLine = 128;

  std::vector<Span> spans;
  // The weights of all spans, back to back.
  std::vector<float> weights;
};

Spans SpansOf(const v1::ScaleAndTranslate& spec, int64_t from, int64_t to, float scale,
              float translation) {
  const auto [radius, weight_at] = kFilters[spec.filter()];
  const float step = 1 / scale;
  const float width = spec.antialias() ? std::max(step, 1.0F) : 1;
  const auto inside = [&](float place) {
    return static_cast<int64_t>(std::clamp<double>(place, 0, static_cast<double>(from - 1)));
  };
  Spans result = {.spans = std::vector<Spans::Span>(to)};
  for (int64_t i = 0; i < to; ++i) {
    const float center = (static_cast<float>(i) + 0.5F) * step - step * translation;
    if (std::isnan(center) || center < 0 || center > static_cast<float>(from)) continue;
    const int64_t first = inside(std::ceil(center - radius * width - 0.5F));
    const int64_t count = inside(std::floor(center + radius * width - 0.5F)) + 1 - first;
    result.spans[i] = {first, count};
    float total = 0;
    for (int64_t at = first; at < first + count; ++at) {
      const float distance = std::abs((static_cast<float>(at) + 0.5F - center) * (1 / width));
      total += result.weights.emplace_back(distance <= radius ? weight_at(distance) : 0);
    }
    const float share = std::abs(total) < 1000 * std::numeric_limits<float>::min() ? 0 : 1 / total;
    for (float& weight : std::span(result.weights).last(count)) weight *= share;
  }
  return result;
}

template <typename T>
void BlendLines(const Spans& lines, const T* image, int64_t length, float* out) {
  const float* weights = lines.weights.data();
  for (const auto [first, count] : lines.spans) {
    std::fill_n(out, length, 0.0F);
    for (int64_t line = first; line < first + count; ++line) {
      const float weight = *weights++;
      const T* const values = image + line * length;
      for (int64_t i = 0; i < length; ++i) out[i] += weight * Convert<float>(values[i]);
    }
    out += length;
  }
}

// Sums `kTogether` channels at a time, which must divide `channels`, so that they stay in
// registers.
template <int kTogether>
float* BlendColumns(const Spans& columns, const float* line, int64_t channels, float* out) {
  const float* weights = columns.weights.data();
  for (const auto [first, count] : columns.spans) {
    for (int64_t channel = 0; channel < channels; channel += kTogether) {
      std::array<float, kTogether> sums = {};
      for (int64_t i = 0; i < count; ++i) {
        const float* const pixel = line + (first + i) * channels + channel;
        for (int k = 0; k < kTogether; ++k) sums[k] += weights[i] * pixel[k];
      }
      for (const float sum : sums) *out++ = sum;
    }
    weights += count;
  }
  return out;
}

template <typename T>
const T* RowOf(const Column& column, int64_t row) {
  return column.data<T>(column.RowFor(row));
}

Status Resample(const v1::ScaleAndTranslate& spec, const Call& call, const Geometry& given,
                const Column& output) {
  const Column& input = call.inputs[0];
  const Shape& shape = given.shapes[0];
  const Shape& size = given.settings[0];
  const int64_t height = shape.end()[-3];
  const int64_t width = shape.end()[-2];
  const int64_t channels = shape.back();
  const int64_t length = width * channels;
  FL_ASSIGN_OR_RETURN(
      const Buffer claim,
      call.memory.Allocate((height + width + size[0] + size[1]) * Spans::kBytesPerLine));
  FL_ASSIGN_OR_RETURN(const Buffer halfway, call.memory.Allocate(SaturatingMultiply(
                                                length, size[0] * SizeOf(DType::kFloat32))));
  auto* const blended = reinterpret_cast<float*>(halfway.get());
  const auto blend_columns = channels % 3 == 0 ? BlendColumns<3> : BlendColumns<1>;
  auto* out = output.data<float>();
  for (int64_t row = 0; row < output.rows(); ++row) {
    const auto* const scale = RowOf<float>(call.inputs[1], row);
    const auto* const translation = RowOf<float>(call.inputs[2], row);
    if (!(scale[0] > 0 && scale[1] > 0))
      return BadData("scale must be above 0, not {} and {}", scale[0], scale[1]);
    const Spans lines = SpansOf(spec, height, size[0], scale[0], translation[0]);
    const Spans columns = SpansOf(spec, width, size[1], scale[1], translation[1]);
    for (int64_t image = 0; image < NumValues(shape); image += height * length) {
      VisitDType(input.dtype(), [&]<typename T>(T) {
        BlendLines(lines, RowOf<T>(input, row) + image, length, blended);
      });
      for (int64_t line = 0; line < size[0]; ++line)
        out = blend_columns(columns, blended + line * length, channels, out);
    }
  }
  return OkStatus();
}

StatusOr<Shape> ResampledShape(const Geometry& given) {
  for (const Shape& pair : {given.shapes[1], given.shapes[2]}) {
    if (pair.size() != 1 || (pair[0] != 2 && pair[0] != kUnknownSize))
      return BadData("scale and translation need the shape [2], not {}", ToString(pair));
  }
  return ResizedShape(given);
}

StatusOr<Kernel> BuildScaleAndTranslate(const v1::ScaleAndTranslate& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(4));
  const Operand& input = context.operands[0];
  if (!IsNumber(input.dtype)) return BadSpec("images must be numbers, not {}", NameOf(input.dtype));
  if (context.operands[1].dtype != DType::kFloat32 || context.operands[2].dtype != DType::kFloat32)
    return BadSpec("scale and translation must be float32");
  if (!v1::ScaleAndTranslate::Filter_IsValid(spec.filter())) return BadSpec("filter is unknown");
  return MakeResizingKernel({.shape = ResampledShape,
                             .fill = std::bind_front(Resample, spec),
                             .otherwise = RankOf(input.shape),
                             .dtype = DType::kFloat32},
                            context);
}

FL_REGISTER(Kernels::Add(BuildScaleAndTranslate));

}  // namespace
}  // namespace feedline
