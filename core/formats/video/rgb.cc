#include "core/formats/video/rgb.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/base/endian.h"

namespace feedline {
namespace {

// With 16 bits after the point. The numbers follow from each standard's weights of red and blue.
YuvGains GainsOf(const Picture& picture) {
  using Colours = Picture::Colours;
  const Colours colours = picture.colours;
  const std::array<int32_t, 4> chroma =
      colours == Colours::kBt709      ? std::array{117489, -13975, -34925, 138438}
      : colours == Colours::kBt2020   ? std::array{110013, -12277, -42626, 140363}
      : colours == Colours::kFcc      ? std::array{104448, -24759, -53109, 132798}
      : colours == Colours::kSmpte240 ? std::array{117579, -16907, -35559, 136230}
                                      : std::array{104597, -25675, -53279, 132201};
  if (!picture.has_full_range)
    return {16, (255 << 16) / 219, chroma[0], chroma[1], chroma[2], chroma[3]};
  const auto full = [&](int i) { return chroma[i] * 224 / 255; };
  return {0, 1 << 16, full(0), full(1), full(2), full(3)};
}

YuvGains To13Bits(const YuvGains& gains) {
  const auto round = [](int32_t gain) { return (gain + 4) >> 3; };
  return {gains.luma_offset,    round(gains.luma),    round(gains.red_v),
          round(gains.green_u), round(gains.green_v), round(gains.blue_u)};
}

uint8_t ToByte(int64_t value) { return static_cast<uint8_t>(std::clamp<int64_t>(value, 0, 255)); }

// A value between two samples. `weight` is that of the second.
struct Tap {
  int32_t first;
  int32_t second;
  int32_t weight;
};

// For linear interpolation of an axis of chroma to `count` values, with weights of so many `bits`.
std::vector<Tap> MakeTaps(int64_t pixels, Picture::Chroma chroma, int64_t count, int bits) {
  const int64_t samples = (pixels + chroma.shift) >> chroma.shift;
  // Positions have 17 bits after the point.
  const int64_t half_step = ((samples << 16) + count / 2) / count;
  const int64_t origin = half_step - (((chroma.offset + 128) >> chroma.shift) << 9);
  std::vector<Tap> taps(count);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t position =
        std::clamp<int64_t>(origin + 2 * half_step * i, 0, (samples - 1) << 17);
    const int64_t first = position >> 17;
    taps[i] = {static_cast<int32_t>(first), static_cast<int32_t>(std::min(first + 1, samples - 1)),
               static_cast<int32_t>(((position & 0x1FFFF) + (1 << (16 - bits))) >> (17 - bits))};
  }
  return taps;
}

// Converts a picture line by line. `Sample` is uint8_t or uint16_t.
template <typename Sample>
class LineConverter {
 public:
  explicit LineConverter(const Picture& picture)
      : picture_(picture), width_(picture.size.width), gains_(GainsOf(picture)) {}

  void Convert(int64_t line, uint8_t* rgb) {
    const bool is_halved = picture_.across.shift == 1;
    if (picture_.colours == Picture::Colours::kGrey || picture_.colours == Picture::Colours::kRgb) {
      CopyChannels(line, rgb);
    } else if (sizeof(Sample) == 1 && is_halved && picture_.size.height % 2 == 0) {
      const int64_t chroma = line >> picture_.down.shift;
      ConvertSharedChroma(Line(0, line), Line(1, chroma), Line(2, chroma), width_, To13Bits(gains_),
                          rgb);
    } else if (is_halved && width_ % 2 == 0) {
      InterpolateChroma(line, width_ / 2);
      ConvertByTable(line, rgb);
    } else {
      InterpolateChroma(line, width_);
      ConvertPrecisely(line, rgb);
    }
  }

 private:
  const uint8_t* Line(int plane, int64_t line) const {
    return picture_.planes[plane].data + line * picture_.planes[plane].line_bytes;
  }

  static int32_t At(const uint8_t* line, int64_t x) {
    return LoadLittleEndian<Sample>(line + x * sizeof(Sample));
  }

  void CopyChannels(int64_t line, uint8_t* rgb) const {
    const int32_t most = (1 << picture_.depth) - 1;
    for (int channel = 0; channel < 3; ++channel) {
      const uint8_t* const in =
          Line(picture_.colours == Picture::Colours::kRgb ? channel : 0, line);
      for (int64_t x = 0; x < width_; ++x)
        rgb[3 * x + channel] = ToByte((At(in, x) * 255 + most / 2) / most);
    }
  }

  // Fills `chroma_` with `count` values of U and of V, as 8 bits with 19 more after the point.
  void InterpolateChroma(int64_t line, int64_t count) {
    if (across_.empty()) {
      across_ = MakeTaps(width_, picture_.across, count, 14);
      down_ = MakeTaps(picture_.size.height, picture_.down, picture_.size.height, 12);
      for (std::vector<int32_t>& values : chroma_) values.resize(count);
    }
    const int shift = picture_.depth - 1;
    const auto blend = [shift](const uint8_t* in, const Tap& tap) {
      const int32_t sum =
          At(in, tap.first) * (16384 - tap.weight) + At(in, tap.second) * tap.weight;
      return std::min(sum >> shift, 32767);
    };
    const Tap down = down_[line];
    for (int plane = 1; plane <= 2; ++plane) {
      const uint8_t* const above = Line(plane, down.first);
      const uint8_t* const below = Line(plane, down.second);
      int32_t* const out = chroma_[plane - 1].data();
      for (int64_t x = 0; x < count; ++x) {
        out[x] = blend(above, across_[x]) * (4096 - down.weight) +
                 blend(below, across_[x]) * down.weight;
      }
    }
  }

  // Rounds Y, U and V to 8 bits. Chroma moves the luma by whole steps before it is scaled.
  void ConvertByTable(int64_t line, uint8_t* rgb) {
    if (levels_.empty()) {
      const int64_t origin = picture_.has_full_range ? 384 : 326;
      for (int64_t step = -kHeadroom; step < 256 + kHeadroom; ++step) {
        const int64_t level = ((step + origin) * gains_.luma + 0x8000) >> 16;
        levels_.push_back(ToByte(level - 384 - gains_.luma_offset));
      }
    }
    const auto in_steps = [&](int64_t gain) {
      return static_cast<int32_t>((gain * 65536 + 0x8000) / gains_.luma);
    };
    const auto move = [](int32_t value, int32_t gain) {
      return (value * gain >> 16) - (gain >> 9);
    };
    const YuvGains steps = {.red_v = in_steps(gains_.red_v),
                            .green_u = in_steps(gains_.green_u),
                            .green_v = in_steps(gains_.green_v),
                            .blue_u = in_steps(gains_.blue_u)};
    const uint8_t* const in = Line(0, line);
    const uint8_t* const levels = levels_.data() + kHeadroom;
    const int32_t* const us = chroma_[0].data();
    const int32_t* const vs = chroma_[1].data();
    const int shift = 15 - picture_.depth;
    for (int64_t pair = 0, pairs = width_ / 2; pair < pairs; ++pair) {
      const int32_t u = std::min((us[pair] + (1 << 18)) >> 19, 255);
      const int32_t v = std::min((vs[pair] + (1 << 18)) >> 19, 255);
      const uint8_t* const red = levels + move(v, steps.red_v);
      const uint8_t* const green = levels + move(u, steps.green_u) + move(v, steps.green_v);
      const uint8_t* const blue = levels + move(u, steps.blue_u);
      for (int64_t x = 2 * pair; x < 2 * pair + 2; ++x) {
        const int32_t y = std::min(((At(in, x) << shift) + 64) >> 7, 256);
        rgb[3 * x] = red[y];
        rgb[3 * x + 1] = green[y];
        rgb[3 * x + 2] = blue[y];
      }
    }
  }

  // Keeps 9 bits after the point of Y, U and V.
  void ConvertPrecisely(int64_t line, uint8_t* rgb) const {
    const YuvGains gains = To13Bits(gains_);
    const uint8_t* const in = Line(0, line);
    for (int64_t x = 0; x < width_; ++x) {
      const int64_t luma = (At(in, x) << (17 - picture_.depth)) - (gains.luma_offset << 9);
      const int64_t y = luma * gains.luma + (1 << 21);
      const int64_t u = (chroma_[0][x] - (128 << 19)) >> 10;
      const int64_t v = (chroma_[1][x] - (128 << 19)) >> 10;
      rgb[3 * x] = ToByte((y + v * gains.red_v) >> 22);
      rgb[3 * x + 1] = ToByte((y + u * gains.green_u + v * gains.green_v) >> 22);
      rgb[3 * x + 2] = ToByte((y + u * gains.blue_u) >> 22);
    }
  }

  // More than the most steps by which chroma can move luma.
  static constexpr int64_t kHeadroom = 256;

  const Picture& picture_;
  const int64_t width_;
  const YuvGains gains_;
  // These are made when they are first needed.
  std::vector<Tap> across_;
  std::vector<Tap> down_;
  std::array<std::vector<int32_t>, 2> chroma_;
  std::vector<uint8_t> levels_;
};

// Where the RGB of a picture goes: that of its first pixel, and the steps to the next ones.
struct RgbTarget {
  uint8_t* first;
  int64_t right;
  int64_t down;
};

RgbTarget TargetFor(FrameSize size, const VideoTurn& turn, uint8_t* rgb) {
  const FrameSize turned = turn.Apply(size);
  RgbTarget target = {rgb, 3, 3 * turned.width};
  const auto mirror = [&](int64_t& step, int64_t count) {
    target.first += step * (count - 1);
    step = -step;
  };
  if (turn.mirrors_left_to_right) mirror(target.right, turned.width);
  if (turn.mirrors_top_to_bottom) mirror(target.down, turned.height);
  if (turn.transposes) std::swap(target.right, target.down);
  return target;
}

template <typename Sample>
void ConvertLines(const Picture& picture, RgbTarget target) {
  LineConverter<Sample> converter(picture);
  std::vector<uint8_t> pixels(target.right == 3 ? 0 : 3 * picture.size.width);
  for (int64_t line = 0; line < picture.size.height; ++line) {
    uint8_t* const out = target.first + line * target.down;
    converter.Convert(line, pixels.empty() ? out : pixels.data());
    const uint8_t* const in = pixels.data();
    for (int64_t x = 0, count = std::ssize(pixels) / 3; x < count; ++x)
      std::memcpy(out + x * target.right, in + 3 * x, 3);
  }
}

// The even lines for field 0, and the odd ones for field 1.
Picture FieldOf(Picture picture, int field) {
  picture.size.height /= 2;
  picture.down.offset = (picture.down.offset + 256 * field) / 2;
  for (Picture::Plane& plane : picture.planes)
    plane = {plane.data + field * plane.line_bytes, 2 * plane.line_bytes};
  return picture;
}

}  // namespace

void ConvertToRgb(const Picture& picture, const VideoTurn& turn, uint8_t* rgb) {
  const auto convert = picture.depth == 8 ? ConvertLines<uint8_t> : ConvertLines<uint16_t>;
  const RgbTarget target = TargetFor(picture.size, turn, rgb);
  if (!picture.is_interlaced || picture.down.shift == 0 || picture.size.height % 4 != 0)
    return convert(picture, target);
  for (const int field : {0, 1})
    convert(FieldOf(picture, field),
            {target.first + field * target.down, target.right, 2 * target.down});
}

}  // namespace feedline
