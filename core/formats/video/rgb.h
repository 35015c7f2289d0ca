// Turns decoded frames into the RGB that PyAV gives on x86-64.
//
// PyAV calls libswscale, whose pixels depend on the processor and differ between FFmpeg's releases.
// Daemons must agree, so this code has the same arithmetic, in integers, for every processor.
#pragma once

#include <cstdint>

#include "core/formats/video/video_module.h"

namespace feedline {

// Writes [height, width, 3] bytes, with the size that `turn` gives the picture.
void ConvertToRgb(const Picture& picture, const VideoTurn& turn, uint8_t* rgb);

// Red is the sum of luma and V, each times its gain, and so on. Black is at `luma_offset`.
struct YuvGains {
  int32_t luma_offset;
  int32_t luma;
  int32_t red_v;
  int32_t green_u;
  int32_t green_v;
  int32_t blue_u;
};

// Converts a line of 8 bits, in which two pixels share each U and V. The gains have 13 bits after
// the point. Nearly all videos come this way.
void ConvertSharedChroma(const uint8_t* y, const uint8_t* u, const uint8_t* v, int64_t width,
                         const YuvGains& gains, uint8_t* rgb);

}  // namespace feedline
