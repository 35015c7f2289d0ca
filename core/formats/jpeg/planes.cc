#include "core/formats/jpeg/planes.h"

#include <algorithm>

#include "core/formats/jpeg/loops.h"

namespace feedline::jpeg {
namespace {

// The first of the MCUs that some pixels need along one axis, and how many. Halved chroma is
// blended with its neighbours.
std::pair<int64_t, int64_t> McusAlong(int64_t begin, int64_t end, int64_t least, int64_t most,
                                      int blocks) {
  const int64_t margin = blocks - 1;
  const int64_t side = int64_t{8} * blocks;
  const int64_t first = std::max(begin - margin, least) / side;
  return {first, DivideRoundingUp(std::min(end + margin, most), side) - first};
}

}  // namespace

Planes::Planes(const Baseline& jpeg, const Box& box, int channels)
    : box_(box),
      channels_(channels),
      count_(std::min(channels, jpeg.component_count)),
      across_(jpeg.across),
      down_(jpeg.down),
      height_(jpeg.height) {
  std::tie(mcus_.top, mcus_.height) = McusAlong(box.top, box.bottom(), 0, jpeg.height, jpeg.down);
  std::tie(mcus_.left, mcus_.width) =
      McusAlong(box.left, box.right(), jpeg.first_column, jpeg.end_column, jpeg.across);
}

bool Planes::Allocate(Allocator& memory) {
  const int64_t runs = DivideRoundingUp(mcus_.width, DecodeTables::kRunMcus);
  int64_t size = kLineSlack;
  for (int i = 0; i < count_; ++i) {
    // Between two lines there is room for the edges' copies.
    strides_[i] = runs * DecodeTables::kRunMcus * 8 * across(i) + kLineSlack;
    starts_[i] = std::exchange(size, size + strides_[i] * mcus_.height * 8 * down(i));
  }
  samples_ = memory.Allocate(size + kLineSlack).value_or(nullptr);
  return samples_ != nullptr;
}

uint8_t* Planes::At(int component, int64_t y, int64_t x) const {
  return reinterpret_cast<uint8_t*>(samples_.get()) + starts_[component] +
         (y - mcus_.top * 8 * down(component)) * strides_[component] +
         (x - mcus_.left * 8 * across(component));
}

// At the image's edges, a sample of chroma is its own neighbour.
void Planes::RepeatEdges(const Baseline& jpeg) const {
  if (!is_halved()) return;
  const int64_t first = jpeg.first_column / 2;
  const int64_t end = DivideRoundingUp(jpeg.end_column, 2);
  for (int i = 1; i < count_; ++i) {
    for (int64_t y = mcus_.top * 8; y < mcus_.bottom() * 8; ++y) {
      if (mcus_.left * 8 == first) *At(i, y, first - 1) = *At(i, y, first);
      if (mcus_.right() * 8 >= end) *At(i, y, end) = *At(i, y, end - 1);
    }
  }
}

std::optional<Column> Planes::ToPixels(Allocator& memory) const {
  const Layout layout(1, {box_.height, box_.width, channels_});
  const Buffer pixels = memory.Allocate(layout.total() + 3 * kLineSlack).value_or(nullptr);
  if (pixels == nullptr) return std::nullopt;
  auto* out = reinterpret_cast<uint8_t*>(pixels.get());
  for (int64_t y = box_.top; y < box_.bottom(); ++y, out += box_.width * channels_) {
    if (channels_ == 1) {
      std::copy_n(At(0, y, box_.left), box_.width, out);
    } else {
      ConvertLine(LineAt(y), box_.width, out);
    }
  }
  return Column(DType::kUInt8, layout, pixels);
}

void Planes::ToChannels(int64_t y, uint8_t* out) const {
  if (count_ == 3) return ConvertLineToChannels(LineAt(y), box_.width, out, channel_bytes());
  for (int i = 0; i < channels_; ++i)
    std::copy_n(At(0, y, box_.left), box_.width, out + i * channel_bytes());
}

int64_t Planes::channel_bytes() const {
  return DivideRoundingUp(box_.width, kLineSlack) * kLineSlack;
}

Line Planes::LineAt(int64_t y) const {
  Line line = {.luma = At(0, y, box_.left), .is_halved = is_halved()};
  const int64_t x = is_halved() ? box_.left / 2 : box_.left;
  for (int i = 1; i < count_; ++i) {
    line.chroma[i - 1] = At(i, down_ == 2 ? y / 2 : y, x);
    if (down_ == 1) continue;
    const int64_t far = std::clamp<int64_t>(y / 2 + y % 2 * 2 - 1, 0, (height_ - 1) / 2);
    line.far_chroma[i - 1] = At(i, far, x);
  }
  return line;
}

}  // namespace feedline::jpeg
