// The Python client's overlays.py draws the same, in the same colours.
#include "server/cli/preview_overlays.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace feedline::cli {
namespace {

using Rgb = std::array<uint8_t, 3>;

constexpr Rgb kIgnoredColour = {255, 255, 255};
// The class that losses are told to ignore. Negative classes are too.
constexpr float kIgnoredClass = 255;

// Successive numbers get hues that lie far apart.
Rgb ColourOf(int64_t number) {
  const int64_t hue = number * 137 % 360;
  Rgb colour;
  for (int channel = 0; channel < 3; ++channel) {
    const int64_t distance = std::abs((hue + 540 - 120 * int64_t{channel}) % 360 - 180);
    colour[channel] = std::clamp<int64_t>(120 - distance, 0, 60) * 255 / 60;
  }
  return colour;
}

class Overlay {
 public:
  Overlay(const Picture& picture, const Column& thumbnail)
      : picture_(picture),
        pixels_(thumbnail.data<uint8_t>()),
        height_(thumbnail.shape(0)[0]),
        width_(thumbnail.shape(0)[1]) {}

  bool DrawMask(const Annotation& mask) const {
    Shape shape = mask.values.shape(0);
    if (NumValues(shape) == 0) return true;
    const Shape size = {picture_.height, picture_.width};
    if (shape == Shape{size[0], size[1], 1}) shape.pop_back();
    if (shape != size && (shape.size() != 3 || WithoutFirst(shape) != size)) return false;
    const bool has_classes = shape == size;
    for (int64_t i = 0; i < height_ * width_; ++i) {
      const int64_t pixel =
          i / width_ * size[0] / height_ * size[1] + i % width_ * size[1] / width_;
      for (int64_t layer = 0; layer < (has_classes ? 1 : shape[0]); ++layer) {
        const float value = mask.At(layer * size[0] * size[1] + pixel);
        if (!has_classes) {
          if (value > 0) Tint(i, ColourOf(layer));
        } else if (value < 0 || value == kIgnoredClass) {
          Tint(i, kIgnoredColour);
        } else if (value > 0) {
          Tint(i, ColourOf(static_cast<int64_t>(std::min(value, 1e9F))));
        }
      }
    }
    return true;
  }

  void DrawBoxes(const Annotation& boxes) const {
    const Shape& shape = boxes.values.shape(0);
    for (int64_t i = 0; !shape.empty() && shape.back() == 4 && i < NumValues(shape) / 4; ++i) {
      const std::array box = {boxes.At(4 * i), boxes.At(4 * i + 1), boxes.At(4 * i + 2),
                              boxes.At(4 * i + 3)};
      // Padding is empty.
      if (!(box[2] > box[0] && box[3] > box[1])) continue;
      const auto left = static_cast<int64_t>(std::floor(ToX(box[0])));
      const auto top = static_cast<int64_t>(std::floor(ToY(box[1])));
      const auto right = static_cast<int64_t>(std::ceil(ToX(box[2])));
      const auto bottom = static_cast<int64_t>(std::ceil(ToY(box[3])));
      Paint(left, top, right, top + 1, ColourOf(i));
      Paint(left, bottom - 1, right, bottom, ColourOf(i));
      Paint(left, top, left + 1, bottom, ColourOf(i));
      Paint(right - 1, top, right, bottom, ColourOf(i));
    }
  }

  void DrawKeypoints(const Annotation& points) const {
    const Shape& shape = points.values.shape(0);
    const int64_t size = shape.empty() ? 0 : shape.back();
    const int64_t per_object = shape.size() > 2 ? shape.end()[-2] : 1;
    for (int64_t i = 0; (size == 2 || size == 3) && i < NumValues(shape) / size; ++i) {
      const float x = points.At(i * size);
      const float y = points.At(i * size + 1);
      const bool is_labelled = size == 3 ? points.At(i * size + 2) > 0 : x > 0 || y > 0;
      if (!is_labelled || std::isnan(x) || std::isnan(y)) continue;
      const auto column = static_cast<int64_t>(std::floor(ToX(x)));
      const auto line = static_cast<int64_t>(std::floor(ToY(y)));
      Paint(column - 2, line - 2, column + 3, line + 3, kIgnoredColour);
      Paint(column - 1, line - 1, column + 2, line + 2, ColourOf(i / per_object));
    }
  }

 private:
  // What lies outside the picture stays outside, but near.
  static double Scaled(double place, int64_t from, int64_t to) {
    constexpr double kMargin = 9;
    const auto size = static_cast<double>(to);
    return std::clamp(place * size / static_cast<double>(from), -kMargin, size + kMargin);
  }
  double ToX(double x) const { return Scaled(x, picture_.width, width_); }
  double ToY(double y) const { return Scaled(y, picture_.height, height_); }

  void Tint(int64_t pixel, const Rgb& colour) const {
    for (int channel = 0; channel < 3; ++channel) {
      uint8_t& value = pixels_[pixel * 3 + channel];
      value = (value + colour[channel]) / 2;
    }
  }

  void Paint(int64_t left, int64_t top, int64_t right, int64_t bottom, const Rgb& colour) const {
    for (int64_t y = std::max<int64_t>(top, 0); y < std::min(bottom, height_); ++y) {
      for (int64_t x = std::max<int64_t>(left, 0); x < std::min(right, width_); ++x)
        std::copy(colour.begin(), colour.end(), pixels_ + (y * width_ + x) * 3);
    }
  }

  const Picture& picture_;
  uint8_t* const pixels_;
  const int64_t height_;
  const int64_t width_;
};

}  // namespace

bool DrawAnnotations(const Picture& picture, const Column& thumbnail) {
  const Overlay overlay(picture, thumbnail);
  bool has_drawn_all = true;
  for (const Annotation& annotation : picture.annotations) {
    if (annotation.role == Role::kMask) has_drawn_all &= overlay.DrawMask(annotation);
  }
  for (const Annotation& annotation : picture.annotations) {
    if (annotation.role == Role::kBoxes) overlay.DrawBoxes(annotation);
    if (annotation.role == Role::kKeypoints) overlay.DrawKeypoints(annotation);
  }
  return has_drawn_all;
}

}  // namespace feedline::cli
