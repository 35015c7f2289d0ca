// Filters an image along one axis and then along the other, as resizing and blurring do.
#pragma once

#include <cmath>
#include <utility>

#include "core/formats/jpeg/planes.h"
#include "core/kernels/image/pixel_loops.h"
#include "core/tensor/column.h"

namespace feedline {

// As VisitDType, for uint8, uint16 and the floats.
template <typename Visitor>
void VisitPixelType(DType dtype, const Visitor& visit) {
  if (dtype == DType::kUInt8) return visit(uint8_t{});
  if (dtype == DType::kUInt16) return visit(uint16_t{});
  if (dtype == DType::kFloat16) return visit(Float16{});
  if (dtype == DType::kBFloat16) return visit(BFloat16{});
  if (dtype == DType::kFloat32) return visit(float{});
  visit(double{});
}

// An integer is rounded, and clamped to its type.
template <typename T>
T ToPixel(double value) {
  if constexpr (std::is_integral_v<T>)
    value = std::clamp<double>(value + 0.5, 0, std::numeric_limits<T>::max());
  return Convert<T>(value);
}

// The weights of one axis. Each output is a weighted sum of `count` neighbouring inputs.
class LineFilter {
 public:
  // Pixels of more than 8 bits need `keeps_fractions`.
  static StatusOr<LineFilter> Allocate(int64_t outputs, int64_t count, bool keeps_fractions,
                                       Allocator& memory);

  // The output's inputs begin at `first`. The first `skipped` have no weight, and the next `used`
  // have weights in proportion to `weigh(0)`, `weigh(1)` and so on.
  template <typename Weigh>
  void Set(int64_t output, int64_t first, int64_t skipped, int64_t used, const Weigh& weigh) {
    firsts_[output] = first;
    double total = 0;
    for (int64_t tap = 0; tap < used; ++tap) totals_[tap] = total += weigh(tap);
    // Rounds the running total rather than each weight, so that their sum is exact.
    const double scale = (1 << Taps::kBits) / total;
    int16_t* const weights = weights_ + output * taps_.weights_stride() + skipped;
    for (int64_t tap = 0, given = 0; tap < used; ++tap) {
      const int64_t due = std::llrint(totals_[tap] * scale);
      weights[tap] = static_cast<int16_t>(due - std::exchange(given, due));
    }
    for (int64_t tap = 0; fractions_ != nullptr && tap < used; ++tap)
      fractions_[output * taps_.count + skipped + tap] = weigh(tap) / total;
  }

  void Copy(int64_t output, int64_t input) {
    firsts_[output] = input;
    weights_[output * taps_.weights_stride()] = 1 << Taps::kBits;
    if (fractions_ != nullptr) fractions_[output * taps_.count] = 1;
  }

  const Taps& taps() const { return taps_; }
  const double* fractions(int64_t output) const { return fractions_ + output * taps_.count; }

 private:
  Buffer storage_;
  Taps taps_ = {};
  int64_t* firsts_ = nullptr;
  double* totals_ = nullptr;
  double* fractions_ = nullptr;
  int16_t* weights_ = nullptr;
};

struct SeparableFilter {
  // `in` has the height, width and channels of `shape`. The pixels are rounded to `dtype` after
  // each pass, as in Pillow.
  Status Apply(Plane in, const Shape& shape, DType dtype, Plane out, Allocator& memory) const;
  // Likewise for the pixels that `in` has in `box`, which are converted a few lines at a time.
  Status Apply(const jpeg::Planes& in, const Box& box, Plane out, Allocator& memory) const;

  const LineFilter& down;
  const LineFilter& across;
  bool down_first;
};

}  // namespace feedline
