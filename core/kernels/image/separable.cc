#include "core/kernels/image/separable.h"

#include <algorithm>

#include "core/base/arithmetic.h"

namespace feedline {
namespace {

// Transposes one strip at a time, so that its columns can be blended as lines and every SIMD lane
// has work.
Status BlendColumns(Plane in, int64_t height, int64_t width, int64_t channels, const Taps& taps,
                    Plane out, Allocator& memory) {
  const int64_t strip = std::min(height, kTransposedLines);
  const int64_t column_bytes = strip * channels;
  FL_ASSIGN_OR_RETURN(const Buffer scratch,
                      memory.Allocate(SaturatingMultiply(width + taps.outputs, column_bytes)));
  auto* const before = reinterpret_cast<uint8_t*>(scratch.get());
  uint8_t* const after = before + width * column_bytes;
  for (int64_t next = 0; next < height; next += strip) {
    const int64_t y = std::min(next, height - strip);
    Transpose(in.From(y, 0), strip, width * channels, {before, strip});
    BlendLines({before, column_bytes}, taps, column_bytes, {after, column_bytes});
    Transpose({after, strip}, taps.outputs * channels, strip, out.From(y, 0));
  }
  return OkStatus();
}

// Blends lines of `values` deep pixels. A pixel that has no weight is not read, since it may be
// NaN.
template <typename T>
void BlendDeepLines(Plane in, const LineFilter& filter, int64_t values, Plane out) {
  constexpr int64_t kRun = 256;
  std::array<double, kRun> sums;
  const Taps& taps = filter.taps();
  for (int64_t line = 0; line < taps.outputs; ++line) {
    for (int64_t begin = 0; begin < values; begin += kRun) {
      const int64_t run = std::min(kRun, values - begin);
      std::fill_n(sums.begin(), run, 0);
      for (int64_t tap = 0; tap < taps.count; ++tap) {
        const double weight = filter.fractions(line)[tap];
        if (weight == 0) continue;
        const T* const from = reinterpret_cast<T*>(in.line(taps.firsts[line] + tap)) + begin;
        for (int64_t i = 0; i < run; ++i) sums[i] += Convert<double>(from[i]) * weight;
      }
      std::transform(sums.begin(), sums.begin() + run, reinterpret_cast<T*>(out.line(line)) + begin,
                     ToPixel<T>);
    }
  }
}

template <typename T>
void BlendDeepColumns(Plane in, int64_t height, int64_t channels, const LineFilter& filter,
                      Plane out) {
  const Taps& taps = filter.taps();
  for (int64_t line = 0; line < height; ++line) {
    T* to = reinterpret_cast<T*>(out.line(line));
    for (int64_t x = 0; x < taps.outputs; ++x) {
      const T* const from = reinterpret_cast<T*>(in.line(line)) + taps.firsts[x] * channels;
      const double* const weights = filter.fractions(x);
      for (int64_t channel = 0; channel < channels; ++channel) {
        double sum = 0;
        for (int64_t tap = 0; tap < taps.count; ++tap) {
          if (weights[tap] != 0)
            sum += Convert<double>(from[tap * channels + channel]) * weights[tap];
        }
        *to++ = ToPixel<T>(sum);
      }
    }
  }
}

}  // namespace

StatusOr<LineFilter> LineFilter::Allocate(int64_t outputs, int64_t count, bool keeps_fractions,
                                          Allocator& memory) {
  LineFilter filter;
  filter.taps_ = {.outputs = outputs, .count = count};
  const int64_t fractions = keeps_fractions ? outputs * count : 0;
  const int64_t weights = outputs * filter.taps_.weights_stride();
  FL_ASSIGN_OR_RETURN(filter.storage_,
                      memory.Allocate((outputs + count + fractions) * 8 + weights * 2));
  filter.taps_.firsts = filter.firsts_ = reinterpret_cast<int64_t*>(filter.storage_.get());
  filter.totals_ = reinterpret_cast<double*>(filter.firsts_ + outputs);
  if (keeps_fractions) filter.fractions_ = filter.totals_ + count;
  filter.taps_.weights = filter.weights_ =
      reinterpret_cast<int16_t*>(filter.totals_ + count + fractions);
  std::fill_n(filter.totals_ + count, fractions, 0);
  std::fill_n(filter.weights_, weights, 0);
  return filter;
}

Status SeparableFilter::Apply(Plane in, const Shape& shape, DType dtype, Plane out,
                              Allocator& memory) const {
  const int64_t channels = shape[2];
  const int64_t height = down_first ? down.taps().outputs : shape[0];
  const int64_t values = (down_first ? shape[1] : across.taps().outputs) * channels;
  const int64_t line_bytes = values * SizeOf(dtype);
  FL_ASSIGN_OR_RETURN(const Buffer scratch,
                      memory.Allocate(SaturatingMultiply(height, line_bytes)));
  const Plane between = {reinterpret_cast<uint8_t*>(scratch.get()), line_bytes};
  const Plane from = down_first ? between : in;
  const Plane to = down_first ? out : between;
  Status status;
  VisitPixelType(dtype, [&]<typename T>(T) {
    if constexpr (std::is_same_v<T, uint8_t>) {
      if (down_first) BlendLines(in, down.taps(), values, between);
      status = BlendColumns(from, height, shape[1], channels, across.taps(), to, memory);
      if (!down_first && status.ok()) BlendLines(between, down.taps(), values, out);
    } else {
      if (down_first) BlendDeepLines<T>(in, down, values, between);
      BlendDeepColumns<T>(from, height, channels, across, to);
      if (!down_first) BlendDeepLines<T>(between, down, values, out);
    }
  });
  return status;
}

}  // namespace feedline
