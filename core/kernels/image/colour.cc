#include "core/kernels/image/colour.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/kernels/image/pixel_loops.h"

namespace feedline {
namespace {

using Histogram = std::array<int64_t, 256>;

int64_t CountChannels(const Column& image) { return image.shape(0)[2]; }
int64_t CountPixels(const Column& image) { return image.shape(0)[0] * image.shape(0)[1]; }

// Changes every `step`-th value, beginning with `first`. The results are clamped and truncated.
template <typename Curve>
void ApplyCurve(const Column& image, const Curve& curve, int64_t first = 0, int64_t step = 1) {
  std::array<uint8_t, 256> table;
  for (int value = 0; value < 256; ++value)
    table[value] = static_cast<uint8_t>(std::clamp<double>(curve(value), 0, 255));
  const std::span<uint8_t> values = image.all_values<uint8_t>();
  for (int64_t i = first; i < std::ssize(values); i += step) values[i] = table[values[i]];
}

Histogram CountValues(const Column& image, int64_t channel) {
  Histogram counts = {};
  const std::span<uint8_t> values = image.all_values<uint8_t>();
  for (int64_t i = channel, step = CountChannels(image); i < std::ssize(values); i += step)
    ++counts[values[i]];
  return counts;
}

// The least and the greatest value that occur.
std::pair<int, int> Extremes(const Histogram& counts) {
  const auto occurs = [](int64_t count) { return count > 0; };
  return {std::find_if(counts.begin(), counts.end(), occurs) - counts.begin(),
          counts.rend() - std::find_if(counts.rbegin(), counts.rend(), occurs) - 1};
}

void BlendWithGrey(const Column& image, double factor, float grey) {
  ApplyCurve(image, [&](int value) {
    return static_cast<float>(value) * static_cast<float>(factor) +
           grey * static_cast<float>(1 - factor);
  });
}

}  // namespace

void AdjustBrightness(const Column& image, double factor) { BlendWithGrey(image, factor, 0); }

void AdjustContrast(const Column& image, double factor) {
  const std::span<uint8_t> values = image.all_values<uint8_t>();
  const int64_t sum = CountChannels(image) == 3
                          ? SumOfGreys(values)
                          : std::accumulate(values.begin(), values.end(), int64_t{0});
  BlendWithGrey(image, factor, static_cast<float>(sum) / static_cast<float>(CountPixels(image)));
}

void AdjustSaturation(const Column& image, double factor) {
  if (CountChannels(image) == 3) Saturate(image.all_values<uint8_t>(), static_cast<float>(factor));
}

void AdjustHue(const Column& image, double turn) {
  if (CountChannels(image) == 3) TurnHue(image.all_values<uint8_t>(), static_cast<float>(turn));
}

// The blur weighs a pixel five times as much as each neighbour.
void Sharpen(const Column& in, double factor, const Column& out) {
  const int64_t channels = in.shape(0)[2];
  const int64_t stride = in.shape(0)[1] * channels;
  const auto blur = static_cast<float>(1 - factor);
  for (int64_t y = 1; y + 1 < in.shape(0)[0]; ++y) {
    const uint8_t* const line = in.data<uint8_t>() + y * stride;
    uint8_t* __restrict const result = out.data<uint8_t>() + y * stride;
    const auto column = [&](int64_t x) { return line[x - stride] + line[x] + line[x + stride]; };
    for (int64_t x = channels; x < stride - channels; ++x) {
      const uint16_t sum =
          column(x - channels) + column(x) + column(x + channels) + 4 * line[x] + 6;
      const float value =
          static_cast<float>(line[x]) +
          static_cast<float>(sum / 13 - line[x]) * blur;  // NOLINT(bugprone-integer-division)
      result[x] = std::clamp(static_cast<int>(value), 0, 255);
    }
  }
}

void MakeGrey(const Column& in, const Column& out) {
  if (CountChannels(in) == 3 && CountChannels(out) == 3) {
    std::copy(in.bytes(), in.bytes(1), out.bytes());
    return AdjustSaturation(out, 0);
  }
  const int64_t from_step = CountChannels(in);
  const int64_t to_step = CountChannels(out);
  const uint8_t* from = in.data<uint8_t>();
  uint8_t* to = out.data<uint8_t>();
  for (int64_t left = CountPixels(in); left > 0; --left, from += from_step) {
    const uint8_t grey = from_step == 1
                             ? *from
                             : static_cast<uint8_t>(static_cast<float>(from[0]) * 0.2989F +
                                                    static_cast<float>(from[1]) * 0.587F +
                                                    static_cast<float>(from[2]) * 0.114F);
    to = std::fill_n(to, to_step, grey);
  }
}

void Posterize(const Column& image, int bits) {
  ApplyCurve(image, [&](int value) { return value >> (8 - bits) << (8 - bits); });
}

void Solarize(const Column& image, double threshold) {
  ApplyCurve(image, [&](int value) { return value >= threshold ? 255 - value : value; });
}

void AutoContrast(const Column& image) {
  for (int64_t channel = 0; channel < CountChannels(image); ++channel) {
    const auto [least, most] = Extremes(CountValues(image, channel));
    if (least == most) continue;
    const float share = static_cast<float>(most - least) * (1.0F / 255);
    const auto stretch = [&, least = least](int value) {
      return static_cast<float>(value - least) / share;
    };
    ApplyCurve(image, stretch, channel, CountChannels(image));
  }
}

void Equalize(const Column& image) {
  for (int64_t channel = 0; channel < CountChannels(image); ++channel) {
    const Histogram counts = CountValues(image, channel);
    const int64_t step = (CountPixels(image) - counts[Extremes(counts).second]) / 255;
    if (step == 0) continue;
    Histogram below;
    std::exclusive_scan(counts.begin(), counts.end(), below.begin(), step / 2);
    ApplyCurve(
        image, [&](int value) { return below[value] / step; }, channel, CountChannels(image));
  }
}

}  // namespace feedline
