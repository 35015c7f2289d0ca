#include "core/kernels/image/separable.h"

#include <algorithm>
#include <array>

#include <absl/functional/function_ref.h>

#include "core/base/arithmetic.h"

namespace feedline {
namespace {

// Filters 8-bit pixels in bands of a few lines, which stay in the processor's cache. A band is
// transposed, so that its columns can be blended as lines and every SIMD lane has work.
class BandFilter {
 public:
  // Gives `count` input lines from `first` on. They need last only until the next call.
  using Read = absl::FunctionRef<Plane(int64_t first, int64_t count)>;

  // In an input line, each channel's values lie together, and `channel_bytes` after the channel
  // before. If that is 0, each pixel's values lie together.
  BandFilter(const SeparableFilter& filter, const Shape& shape, int64_t channel_bytes)
      : down_(filter.down.taps()),
        across_(filter.across.taps()),
        down_first_(filter.down_first),
        width_(shape[1]),
        channels_(shape[2]),
        channel_bytes_(channel_bytes),
        height_(down_first_ ? down_.outputs : shape[0]),
        band_(std::min(height_, kTransposedLines)) {}

  // The most that Run reads at once.
  int64_t CountLines() const {
    int64_t most = 0;
    for (int64_t next = 0; next < height_; next += band_)
      most = std::max(most, InputsOf(std::min(next, height_ - band_)).second);
    return most;
  }

  Status Run(Read read, Plane out, Allocator& memory) const {
    const int64_t column_bytes = band_ * channels_;
    const int64_t in_bytes = width_ + (channels_ - 1) * std::max(channel_bytes_, width_);
    const int64_t out_bytes = across_.outputs * channels_;
    // Between the passes lies one band of the first's result, or else all of it.
    const int64_t stride = DivideRoundingUp(down_first_ ? in_bytes : out_bytes, 64) * 64;
    FL_ASSIGN_OR_RETURN(const Buffer lines,
                        memory.Allocate(SaturatingMultiply(down_first_ ? band_ : height_, stride)));
    FL_ASSIGN_OR_RETURN(const Buffer columns, memory.Allocate(SaturatingMultiply(
                                                  width_ + across_.outputs, column_bytes)));
    const Plane between = {reinterpret_cast<uint8_t*>(lines.get()), stride};
    const Plane before = {reinterpret_cast<uint8_t*>(columns.get()), column_bytes};
    const Plane after = before.From(width_, 0);
    for (int64_t next = 0; next < height_; next += band_) {
      // The last band overlaps the one before.
      const int64_t y = std::min(next, height_ - band_);
      const auto [first, count] = InputsOf(y);
      const Plane in = read(first, count);
      if (down_first_) BlendBand(in, first, y, in_bytes, between);
      ToColumns(down_first_ ? between : in, before);
      BlendLines(before, across_, column_bytes, after);
      Transpose({after.first, band_}, out_bytes, band_, (down_first_ ? out : between).From(y, 0));
    }
    if (!down_first_) BlendLines(between, down_, out_bytes, out);
    return OkStatus();
  }

 private:
  // The first input line of the band at `y`, and how many it has.
  std::pair<int64_t, int64_t> InputsOf(int64_t y) const {
    if (!down_first_) return {y, band_};
    const auto [least, most] = std::minmax_element(down_.firsts + y, down_.firsts + y + band_);
    return {*least, *most - *least + down_.count};
  }

  // `in` begins with the input's line `first`.
  void BlendBand(Plane in, int64_t first, int64_t y, int64_t bytes, Plane out) const {
    std::array<int64_t, kTransposedLines> firsts;
    for (int64_t i = 0; i < band_; ++i) firsts[i] = down_.firsts[y + i] - first;
    BlendLines(in, {band_, down_.count, firsts.data(), down_.weights + y * down_.weights_stride()},
               bytes, out);
  }

  // Each line of `out` gets a column's values, one channel after another.
  void ToColumns(Plane in, Plane out) const {
    if (channel_bytes_ == 0) return Transpose(in, band_, width_ * channels_, {out.first, band_});
    for (int64_t i = 0; i < channels_; ++i)
      Transpose(in.From(0, i * channel_bytes_), band_, width_, out.From(0, i * band_));
  }

  const Taps& down_;
  const Taps& across_;
  const bool down_first_;
  const int64_t width_;
  const int64_t channels_;
  const int64_t channel_bytes_;
  // The lines that are filtered across, and how many at a time.
  const int64_t height_;
  const int64_t band_;
};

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
  if (dtype == DType::kUInt8) {
    const auto read = [in](int64_t first, int64_t) { return in.From(first, 0); };
    return BandFilter(*this, shape, /*channel_bytes=*/0).Run(read, out, memory);
  }
  const int64_t channels = shape[2];
  const int64_t height = down_first ? down.taps().outputs : shape[0];
  const int64_t values = (down_first ? shape[1] : across.taps().outputs) * channels;
  const int64_t line_bytes = values * SizeOf(dtype);
  FL_ASSIGN_OR_RETURN(const Buffer scratch,
                      memory.Allocate(SaturatingMultiply(height, line_bytes)));
  const Plane between = {reinterpret_cast<uint8_t*>(scratch.get()), line_bytes};
  const Plane from = down_first ? between : in;
  const Plane to = down_first ? out : between;
  VisitPixelType(dtype, [&]<typename T>(T) {
    if (down_first) BlendDeepLines<T>(in, down, values, between);
    BlendDeepColumns<T>(from, height, channels, across, to);
    if (!down_first) BlendDeepLines<T>(between, down, values, out);
  });
  return OkStatus();
}

Status SeparableFilter::Apply(const jpeg::Planes& in, const Box& box, Plane out,
                              Allocator& memory) const {
  const BandFilter filter(*this, {box.height, box.width, in.channels()}, in.channel_bytes());
  const int64_t stride = in.channels() * in.channel_bytes();
  FL_ASSIGN_OR_RETURN(const Buffer scratch, memory.Allocate(filter.CountLines() * stride));
  const Plane lines = {reinterpret_cast<uint8_t*>(scratch.get()), stride};
  const auto convert = [&](int64_t first, int64_t count) {
    for (int64_t i = 0; i < count; ++i) in.ToChannels(box.top + first + i, lines.line(i));
    return lines.From(0, box.left - in.box().left);
  };
  return filter.Run(convert, out, memory);
}

}  // namespace feedline
