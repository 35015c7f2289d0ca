#include "core/kernels/image/padding.h"

#include <algorithm>

namespace feedline {

int64_t Shown(int64_t place, int64_t size, v1::PadAndCrop::Mode mode) {
  if (place >= 0 && place < size) return place;
  if (mode == v1::PadAndCrop::EDGE || size == 1) return std::clamp<int64_t>(place, 0, size - 1);
  // SYMMETRIC shows the edge twice, and REFLECT once.
  const int64_t repeats = mode == v1::PadAndCrop::SYMMETRIC ? 1 : 0;
  const int64_t period = 2 * (size - 1 + repeats);
  const int64_t phase = (place % period + period) % period;
  return std::min(phase, period - repeats - phase);
}

void CopyPadded(const Column& in, const Box& window, v1::PadAndCrop::Mode mode, const Column& out) {
  const int64_t height = in.shape(0)[0];
  const int64_t width = in.shape(0)[1];
  const int64_t pixel_bytes = in.shape(0)[2] * SizeOf(in.dtype());
  char* to = out.bytes();
  for (int64_t y = window.top; y < window.bottom(); ++y) {
    const char* const line = in.bytes() + Shown(y, height, mode) * width * pixel_bytes;
    for (int64_t x = window.left; x < window.right();) {
      const int64_t run = x >= 0 && x < width ? std::min(width, window.right()) - x : 1;
      to = std::copy_n(line + Shown(x, width, mode) * pixel_bytes, run * pixel_bytes, to);
      x += run;
    }
  }
}

}  // namespace feedline
