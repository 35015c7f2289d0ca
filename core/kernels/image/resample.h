// Crops, resizes and mirrors an image in one go, with Pillow's filters.
#pragma once

#include "core/formats/images/image.h"

namespace feedline {

// The numbers are those of the Interpolation proto.
enum class Filter : uint8_t { kBilinear, kBicubic, kNearest, kLanczos };

// The distance from which the filter's weight is 0. Neither function takes kNearest.
int Reach(Filter filter);
double Weight(Filter filter, double distance);

struct Size {
  bool operator==(const Size&) const = default;

  int64_t height;
  int64_t width;
};

struct Range {
  int64_t end() const { return begin + size; }

  int64_t begin;
  int64_t size;
};

// How one axis of an image is transformed: it is cropped to `source`, scaled, cropped to `kept` and
// perhaps mirrored, in that order.
struct AxisFraming {
  explicit AxisFraming(int64_t size) : source{0, size}, scaled(size), kept{0, size} {}

  // The part of `kept` that is not padding. It may be empty.
  Range Visible() const;
  // Adds a step that does not scale.
  void Then(const AxisFraming& next);

  // The filter reads no pixel outside this range.
  Range source;
  int64_t scaled;
  // Any part of this range beyond the scaled axis is padding.
  Range kept;
  // So is any part beyond this one, which earlier crops have left.
  std::optional<Range> left_over;
  bool mirrored = false;
};

struct Framing {
  Framing(int64_t height, int64_t width) : lines(height), columns(width) {}

  Size size() const { return {lines.kept.size, columns.kept.size}; }

  AxisFraming lines;
  AxisFraming columns;
  Filter filter = Filter::kBilinear;
};

// The part of the source that the result depends on, or one pixel if there is none.
Box NeededBox(const Framing& framing);

// Whether the result's pixels are blends of several, and not copies of one.
bool Blends(const Framing& framing);

// `source` must cover NeededBox(framing), and may have planes only if Blends(framing). Only uint8,
// uint16 and float pixels can be blended. `out` is one row. `fill` has the bytes of a pixel of
// padding, which is black without them.
Status Resample(const ImagePart& source, const Framing& framing, const Column& out,
                Allocator& memory, std::string_view fill = {});

}  // namespace feedline
