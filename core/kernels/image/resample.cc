#include "core/kernels/image/resample.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "core/kernels/image/separable.h"

namespace feedline {
namespace {

// The resampling of one axis. It covers the positions of the result that are not padding.
class Axis {
 public:
  Axis(const AxisFraming& framing, Filter filter)
      : framing_(framing),
        filter_(filter),
        first_(framing.Visible().begin),
        size_(framing.Visible().size),
        step_(static_cast<double>(framing.source.size) / static_cast<double>(framing.scaled)),
        spread_(std::max(step_, 1.0)) {}

  int64_t size() const { return size_; }
  int64_t padding_before() const {
    return framing_.mirrored ? framing_.kept.end() - first_ - size_ : first_ - framing_.kept.begin;
  }
  int64_t shrinkage() const { return framing_.source.size - framing_.scaled; }
  bool is_scaled() const { return shrinkage() != 0; }
  bool blends() const { return is_scaled() && filter_ != Filter::kNearest; }
  bool is_a_plain_crop() const { return !is_scaled() && !framing_.mirrored; }

  Range Needed() const {
    const int64_t begin = Inputs(0).begin;
    return {framing_.source.begin + begin, Inputs(size_ - 1).end() - begin};
  }

  // The input positions count from the beginning of Needed().
  StatusOr<LineFilter> MakeFilter(bool keeps_fractions, Allocator& memory) const {
    int64_t count = 1;
    for (int64_t i = 0; i < size_ && blends(); ++i) count = std::max(count, Inputs(i).size);
    FL_ASSIGN_OR_RETURN(LineFilter made,
                        LineFilter::Allocate(size_, count, keeps_fractions, memory));

    const int64_t begin = Inputs(0).begin;
    const int64_t end = Inputs(size_ - 1).end();
    // Pillow finds the nearest pixel by adding up steps, and its rounding errors decide ties, so do
    // the same.
    double nearest = step_ / 2;
    for (int64_t i = 0; i < first_ && !blends(); ++i) nearest += step_;
    for (int64_t i = 0; i < size_; ++i, nearest += step_) {
      const int64_t place = framing_.mirrored ? size_ - 1 - i : i;
      if (blends()) {
        const Range inputs = Inputs(i);
        const double first_distance = static_cast<double>(inputs.begin) + 0.5 - Centre(i);
        const int64_t first = std::min(inputs.begin, end - count);
        made.Set(place, first - begin, inputs.begin - first, inputs.size, [&](int64_t tap) {
          return Weight(filter_, (first_distance + static_cast<double>(tap)) / spread_);
        });
      } else {
        made.Copy(place, std::clamp(static_cast<int64_t>(nearest), begin, end - 1) - begin);
      }
    }
    return made;
  }

 private:
  double Centre(int64_t i) const { return (static_cast<double>(first_ + i) + 0.5) * step_; }

  // The source pixels that position `i` depends on. For kNearest, it is every pixel that rounding
  // errors could select.
  Range Inputs(int64_t i) const {
    if (!is_scaled()) return {first_ + i, 1};
    const double reach = blends() ? Reach(filter_) * spread_ : 2 * spread_;
    // The index of the first pixel whose centre lies past `place`.
    const auto number = [&](double place) {
      const double past = place + 0.5;
      return std::clamp<int64_t>(static_cast<int64_t>(past), 0, framing_.source.size);
    };
    const int64_t begin = number(Centre(i) - reach);
    const int64_t end = number(Centre(i) + reach);
    return {begin, end - begin};
  }

  const AxisFraming& framing_;
  const Filter filter_;
  // The range of the scaled axis that is kept.
  const int64_t first_;
  const int64_t size_;
  // The number of source pixels for each pixel of the result, and the factor by which that widens
  // the filter.
  const double step_;
  const double spread_;
};

// Unless `kPixelBytes` is 0, it is `pixel_bytes` as a compile-time constant.
template <int64_t kPixelBytes>
void PickPixels(const uint8_t* in, const Taps columns, int64_t pixel_bytes, uint8_t* out) {
  const int64_t size = kPixelBytes != 0 ? kPixelBytes : pixel_bytes;
  for (int64_t x = 0; x < columns.outputs; ++x)
    std::memcpy(out + x * size, in + columns.firsts[x] * size, size);
}

void Pick(Plane in, const Taps& lines, const Taps& columns, bool whole_runs, int64_t pixel_bytes,
          Plane out) {
  const auto pick = pixel_bytes == 3   ? PickPixels<3>
                    : pixel_bytes == 1 ? PickPixels<1>
                                       : PickPixels<0>;
  for (int64_t y = 0; y < lines.outputs; ++y) {
    if (whole_runs) {
      std::memcpy(out.line(y), in.line(lines.firsts[y]), columns.outputs * pixel_bytes);
    } else {
      pick(in.line(lines.firsts[y]), columns, pixel_bytes, out.line(y));
    }
  }
}

void FillImage(const Column& image, std::string_view pixel) {
  if (pixel.empty()) return std::fill(image.bytes(), image.bytes(1), '\0');
  const int64_t line_bytes = image.shape(0)[1] * std::ssize(pixel);
  for (int64_t x = 0; x < line_bytes; x += std::ssize(pixel))
    pixel.copy(image.bytes() + x, pixel.size());
  for (int64_t y = 1; y < image.shape(0)[0]; ++y)
    std::memcpy(image.bytes() + y * line_bytes, image.bytes(), line_bytes);
}

bool IsAllPadding(const Framing& framing) {
  return framing.lines.Visible().size == 0 || framing.columns.Visible().size == 0;
}

double Sinc(double x) {
  return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi);
}

}  // namespace

int Reach(Filter filter) {
  return filter == Filter::kLanczos ? 3 : filter == Filter::kBicubic ? 2 : 1;
}

double Weight(Filter filter, double distance) {
  const double x = std::abs(distance);
  if (x >= Reach(filter)) return 0;
  if (filter == Filter::kBilinear) return 1 - x;
  if (filter == Filter::kLanczos) return Sinc(x) * Sinc(x / 3);
  // Catmull and Rom's spline.
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((2.5 - 0.5 * x) * x - 4) * x + 2;
}

Range AxisFraming::Visible() const {
  const Range image = left_over.value_or(Range{0, scaled});
  const int64_t begin = std::max(kept.begin, image.begin);
  return {begin, std::max<int64_t>(std::min(kept.end(), image.end()) - begin, 0)};
}

void AxisFraming::Then(const AxisFraming& next) {
  left_over = Visible();
  kept = {mirrored ? kept.end() - next.kept.end() : kept.begin + next.kept.begin, next.kept.size};
  mirrored = mirrored != next.mirrored;
}

Box NeededBox(const Framing& framing) {
  if (IsAllPadding(framing)) return {0, 0, 1, 1};
  const Range lines = Axis(framing.lines, framing.filter).Needed();
  const Range columns = Axis(framing.columns, framing.filter).Needed();
  return {lines.begin, columns.begin, lines.size, columns.size};
}

bool Blends(const Framing& framing) {
  return Axis(framing.lines, framing.filter).blends() ||
         Axis(framing.columns, framing.filter).blends();
}

Status Resample(const ImagePart& source, const Framing& framing, const Column& out,
                Allocator& memory, std::string_view fill) {
  const Axis lines(framing.lines, framing.filter);
  const Axis columns(framing.columns, framing.filter);
  if (lines.size() < out.shape(0)[0] || columns.size() < out.shape(0)[1]) FillImage(out, fill);
  if (IsAllPadding(framing)) return OkStatus();

  const Box box = NeededBox(framing);
  const int64_t channels = out.shape(0)[2];
  const int64_t pixel_bytes = channels * SizeOf(out.dtype());
  const Plane to = Plane{out.data<uint8_t>(), out.shape(0)[1] * pixel_bytes}.From(
      lines.padding_before(), columns.padding_before() * pixel_bytes);

  const bool blends = Blends(framing);
  const bool keeps_fractions = blends && out.dtype() != DType::kUInt8;
  FL_ASSIGN_OR_RETURN(const LineFilter down, lines.MakeFilter(keeps_fractions, memory));
  FL_ASSIGN_OR_RETURN(const LineFilter across, columns.MakeFilter(keeps_fractions, memory));
  // Orders the two passes as Pillow 13 does, since the order decides the rounding. It also keeps
  // the intermediate image small when the source is thin.
  const bool down_first = lines.shrinkage() > std::max<int64_t>(2 * columns.shrinkage(), 0);
  const SeparableFilter filter = {down, across, down_first};
  if (source.planes) return filter.Apply(*source.planes, box, to, memory);

  const Plane from = Plane{source.pixels.data<uint8_t>(), source.box.width * pixel_bytes}.From(
      box.top - source.box.top, (box.left - source.box.left) * pixel_bytes);
  if (blends) return filter.Apply(from, {box.height, box.width, channels}, out.dtype(), to, memory);
  Pick(from, down.taps(), across.taps(), columns.is_a_plain_crop(), pixel_bytes, to);
  return OkStatus();
}

}  // namespace feedline
