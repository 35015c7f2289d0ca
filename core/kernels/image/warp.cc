#include "core/kernels/image/warp.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/kernels/image/separable.h"

namespace feedline {
namespace {

// Coordinates are in fixed point, and their fractions are cut to kPhaseBits for looking up weights.
constexpr int kPlaceBits = 24;
constexpr int kPhaseBits = 8;
constexpr int kWeightBits = 10;

int64_t Fixed(double place) { return std::llrint(std::ldexp(place, kPlaceBits)); }

template <int kTaps>
using Weights = std::array<std::array<int32_t, kTaps>, 1 << kPhaseBits>;

template <int kTaps>
Weights<kTaps> MakeWeights(Filter filter) {
  Weights<kTaps> table;
  for (int phase = 0; phase < std::ssize(table); ++phase) {
    std::array<double, kTaps + 1> totals = {};
    for (int tap = 0; tap < kTaps; ++tap) {
      const int place = tap - (kTaps - 1) / 2;
      totals[tap + 1] = totals[tap] + Weight(filter, place - std::ldexp(phase, -kPhaseBits));
    }
    const double scale = (1 << kWeightBits) / totals.back();
    for (int tap = 0; tap < kTaps; ++tap)
      table[phase][tap] = std::lrint(totals[tap + 1] * scale) - std::lrint(totals[tap] * scale);
  }
  return table;
}

template <int kChannels>
struct Source {
  const uint8_t* At(int64_t y, int64_t x) const {
    return y < 0 || x < 0 || y >= height || x >= width ? fill.data()
                                                       : pixels + (y * width + x) * kChannels;
  }

  // `y` and `x` are in fixed point.
  template <int kTaps>
  void Interpolate(int64_t y, int64_t x, const Weights<kTaps>& weights, uint8_t* out) const {
    // Moves back to the centre of the first tap, and then forward by half a phase so that the phase
    // is rounded.
    constexpr int64_t kBack =
        (int64_t{kTaps - 1} << (kPlaceBits - 1)) - (1 << (kPlaceBits - kPhaseBits - 1));
    const auto phase = [](int64_t place) {
      return static_cast<uint8_t>(place >> (kPlaceBits - kPhaseBits));
    };
    y -= kBack;
    x -= kBack;
    std::array<int32_t, kChannels> sums;
    sums.fill(1 << (2 * kWeightBits - 1));
    for (int line = 0; line < kTaps; ++line) {
      for (int column = 0; column < kTaps; ++column) {
        const int32_t weight = weights[phase(y)][line] * weights[phase(x)][column];
        const uint8_t* const pixel = At((y >> kPlaceBits) + line, (x >> kPlaceBits) + column);
        for (int channel = 0; channel < kChannels; ++channel)
          sums[channel] += weight * pixel[channel];
      }
    }
    for (const int32_t sum : sums) *out++ = std::clamp(sum >> 2 * kWeightBits, 0, 255);
  }

  const uint8_t* pixels;
  int64_t height;
  int64_t width;
  std::array<uint8_t, 3> fill;
};

// Calls `visit` for each pixel of the result, with the y and x in the source, in fixed point.
template <typename Visit>
void ForEachPlace(const Affine& map, const Shape& result, Visit visit) {
  const int64_t height = result[0];
  const int64_t width = result[1];
  const int64_t x_step = Fixed(map.x_per_x);
  const int64_t y_step = Fixed(map.y_per_x);
  for (int64_t line = 0; line < height; ++line) {
    const double centre = static_cast<double>(line) + 0.5;
    int64_t x = Fixed(map.X(0.5, centre));
    int64_t y = Fixed(map.Y(0.5, centre));
    for (int64_t i = 0; i < width; ++i, x += x_step, y += y_step) visit(y, x);
  }
}

template <int kChannels, int kTaps>
void WarpWith(const Source<kChannels> source, const Affine& map, Filter filter, const Column& out) {
  // One table for each kTaps is enough, since no two filters have the same number of taps.
  static const Weights<kTaps> weights = kTaps > 1 ? MakeWeights<kTaps>(filter) : Weights<kTaps>();
  ForEachPlace(map, out.shape(0), [source, to = out.data<uint8_t>()](int64_t y, int64_t x) mutable {
    if constexpr (kTaps == 1) {
      std::copy_n(source.At(y >> kPlaceBits, x >> kPlaceBits), kChannels, to);
    } else {
      source.template Interpolate<kTaps>(y, x, weights, to);
    }
    to += kChannels;
  });
}

template <int kChannels>
void WarpBytes(const Column& in, const Affine& map, Filter filter, std::string_view fill,
               const Column& out) {
  const auto warp = filter == Filter::kNearest    ? WarpWith<kChannels, 1>
                    : filter == Filter::kBilinear ? WarpWith<kChannels, 2>
                    : filter == Filter::kBicubic  ? WarpWith<kChannels, 4>
                                                  : WarpWith<kChannels, 6>;
  Source<kChannels> source = {in.data<uint8_t>(), in.shape(0)[0], in.shape(0)[1]};
  std::copy_n(fill.begin(), kChannels, source.fill.begin());
  warp(source, map, filter, out);
}

// An image of any type and any number of channels.
struct AnySource {
  const char* At(int64_t y, int64_t x) const {
    return y < 0 || x < 0 || y >= height || x >= width
               ? fill.data()
               : pixels + (y * width + x) * std::ssize(fill);
  }

  const char* pixels;
  int64_t height;
  int64_t width;
  std::string_view fill;
};

// The weights of the pixels around a place on one axis, which is in fixed point.
struct Neighbours {
  Neighbours(int64_t place, Filter filter) : count(2 * int64_t{Reach(filter)}) {
    const double centred = std::ldexp(static_cast<double>(place), -kPlaceBits) - 0.5;
    first = static_cast<int64_t>(std::floor(centred)) - Reach(filter) + 1;
    double total = 0;
    for (int64_t i = 0; i < count; ++i)
      total += weights[i] = Weight(filter, static_cast<double>(first + i) - centred);
    for (double& weight : weights) weight /= total;
  }

  int64_t count;
  int64_t first = 0;
  std::array<double, 6> weights = {};
};

template <typename T>
void WarpBlending(const AnySource& source, const Affine& map, Filter filter, const Column& out) {
  T* to = out.data<T>();
  ForEachPlace(map, out.shape(0), [&](int64_t y, int64_t x) {
    const Neighbours lines(y, filter);
    const Neighbours columns(x, filter);
    for (size_t byte = 0; byte < source.fill.size(); byte += sizeof(T)) {
      double sum = 0;
      for (int64_t line = 0; line < lines.count; ++line) {
        for (int64_t column = 0; column < columns.count; ++column) {
          const double weight = lines.weights[line] * columns.weights[column];
          if (weight == 0) continue;
          T value;
          std::memcpy(static_cast<void*>(&value),
                      source.At(lines.first + line, columns.first + column) + byte, sizeof value);
          sum += weight * Convert<double>(value);
        }
      }
      *to++ = ToPixel<T>(sum);
    }
  });
}

}  // namespace

Affine Affine::Inverse() const {
  const double determinant = x_per_x * y_per_y - x_per_y * y_per_x;
  Affine inverse = {y_per_y / determinant,  -x_per_y / determinant, 0,
                    -y_per_x / determinant, x_per_x / determinant,  0};
  const double x = inverse.X(x_shift, y_shift);
  inverse.y_shift = -inverse.Y(x_shift, y_shift);
  inverse.x_shift = -x;
  return inverse;
}

void Warp(const Column& in, const Affine& map, Filter filter, std::string_view fill,
          const Column& out) {
  if (in.dtype() == DType::kUInt8 && (fill.size() == 1 || fill.size() == 3))
    return (fill.size() == 1 ? WarpBytes<1> : WarpBytes<3>)(in, map, filter, fill, out);
  const AnySource source = {in.bytes(), in.shape(0)[0], in.shape(0)[1], fill};
  if (filter != Filter::kNearest) {
    return VisitPixelType(in.dtype(),
                          [&]<typename T>(T) { WarpBlending<T>(source, map, filter, out); });
  }
  ForEachPlace(map, out.shape(0), [&, to = out.bytes()](int64_t y, int64_t x) mutable {
    to = std::copy_n(source.At(y >> kPlaceBits, x >> kPlaceBits), fill.size(), to);
  });
}

}  // namespace feedline
