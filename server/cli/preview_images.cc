// `feedline preview`: the images of a pipeline's first batch, side by side in a PNG.
#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>

#include "core/base/arithmetic.h"
#include "core/kernels/image/resample.h"
#include "core/tensor/spec_proto.h"
#include "server/cli/damage_log.h"
#include "server/cli/preview_overlays.h"
#include "server/cli/target.h"

namespace feedline::cli {
namespace {

constexpr int64_t kMaxSide = 320;
constexpr int64_t kMaxFrameSide = 160;
constexpr int64_t kGap = 4;
constexpr char kBackground = 96;

// Reads the images of the first batch or, if the elements are not batches, of one element after
// another.
StatusOr<std::vector<Strip>> ReadStrips(client::Stream& stream, const PreviewFlags& flags) {
  FL_ASSIGN_OR_RETURN(const ElementSpec element, FromProto(stream.element_spec()));
  std::optional<size_t> leaf = flags.leaf;
  if (leaf >= element.leaves.size())
    return BadSpec("--leaf is {}, but the element is {}", *leaf, element.ToString());
  const DamageLog damage(stream);
  std::vector<Strip> strips;
  while (std::ssize(strips) < flags.images) {
    FL_ASSIGN_OR_RETURN(const std::optional<client::Batch> batch, stream.Next());
    if (!batch) break;
    if (!leaf) leaf = PickLeaf(*batch, element);
    if (!leaf) {
      return BadSpec(
          "no leaf of {} holds images, which are image files, or uint8 or floats with two axes or "
          "more",
          element.ToString());
    }
    const Strips more = StripsIn(*batch, element, *leaf, flags.images - std::ssize(strips));
    if (more.all.empty()) return BadSpec("{} holds no images", element.NameLeaf(*leaf));
    strips.insert(strips.end(), more.all.begin(), more.all.end());
    if (more.are_a_batch) break;
  }
  if (strips.empty()) return BadSpec("the pipeline has no elements");
  return strips;
}

// The values of a channel that are shown as black and as white.
struct Levels {
  float black;
  float white;
};

// Floats may range from 0 to 1, or from 0 to 255. Any others must have been normalized, so each
// channel is stretched to its own range, ignoring a few outliers such as the noise of random
// erasing.
std::array<Levels, 3> GuessLevels(const std::vector<Picture>& pictures) {
  constexpr int64_t kSamples = 4099;
  std::array<Levels, 3> levels;
  Levels extremes = {0, 0};
  for (int channel = 0; channel < 3; ++channel) {
    std::vector<float> values;
    for (const Picture& picture : pictures) {
      for (int64_t i = 0; i < kSamples; ++i) {
        const float value = picture.At(i * picture.height * picture.width / kSamples, channel);
        values.push_back(std::isfinite(value) ? value : 0);
      }
    }
    std::sort(values.begin(), values.end());
    levels[channel] = {values[values.size() / 500], values.rbegin()[std::ssize(values) / 500]};
    extremes = {std::min(extremes.black, values.front()), std::max(extremes.white, values.back())};
  }
  const bool are_bytes = pictures[0].values.dtype() == DType::kUInt8 ||
                         (extremes.black == 0 && extremes.white > 16 && extremes.white <= 255);
  if (are_bytes || (extremes.black == 0 && extremes.white <= 1))
    levels.fill({0, are_bytes ? 255.0F : 1.0F});
  return levels;
}

// Converts the picture to RGB, and shrinks it so that no side exceeds `max_side`.
StatusOr<Column> Thumbnail(const Picture& picture, const std::array<Levels, 3>& levels,
                           int64_t max_side) {
  FL_ASSIGN_OR_RETURN(
      const Column rgb,
      Column::Allocate(DType::kUInt8, Layout(1, {picture.height, picture.width, 3}), Heap()));
  for (int64_t i = 0; uint8_t & value : rgb.all_values<uint8_t>()) {
    const auto [black, white] = levels[i % 3];
    const float share = (picture.At(i / 3, i % 3) - black) / (white - black);
    value = share > 0 ? std::lround(std::min(share, 1.0F) * 255) : 0;
    ++i;
  }
  const int64_t longer = std::max(picture.height, picture.width);
  if (longer <= max_side) return rgb;
  Framing framing(picture.height, picture.width);
  for (AxisFraming* axis : {&framing.lines, &framing.columns})
    axis->scaled = axis->kept.size = DivideRoundingUp(axis->scaled * max_side, longer);
  const Layout layout(1, {framing.lines.scaled, framing.columns.scaled, 3});
  FL_ASSIGN_OR_RETURN(const Column small, Column::Allocate(DType::kUInt8, layout, Heap()));
  FL_RETURN_IF_ERROR(
      Resample({rgb, {0, 0, picture.height, picture.width}}, framing, small, Heap()));
  return small;
}

// Arranges the thumbnails row by row, `across` in each.
StatusOr<Column> LayOut(const Columns& thumbnails, int64_t across) {
  int64_t cell_height = 0;
  int64_t cell_width = 0;
  for (const Column& thumbnail : thumbnails) {
    cell_height = std::max(cell_height, thumbnail.shape(0)[0] + kGap);
    cell_width = std::max(cell_width, thumbnail.shape(0)[1] + kGap);
  }
  const int64_t height = DivideRoundingUp(std::ssize(thumbnails), across) * cell_height + kGap;
  const int64_t width = across * cell_width + kGap;
  FL_ASSIGN_OR_RETURN(const Column sheet,
                      Column::Allocate(DType::kUInt8, Layout(1, {height, width, 3}), Heap()));
  std::fill(sheet.bytes(), sheet.bytes(1), kBackground);
  for (int64_t i = 0; const Column& thumbnail : thumbnails) {
    const int64_t top = i / across * cell_height + kGap;
    const int64_t left = i % across * cell_width + kGap;
    const int64_t line_bytes = thumbnail.shape(0)[1] * 3;
    for (int64_t y = 0; y < thumbnail.shape(0)[0]; ++y) {
      std::copy_n(thumbnail.bytes() + y * line_bytes, line_bytes,
                  sheet.bytes() + ((top + y) * width + left) * 3);
    }
    ++i;
  }
  return sheet;
}

// Images form a grid that is about square. Each clip has a line of its own.
StatusOr<Column> DrawSheet(const std::vector<Strip>& strips) {
  std::vector<Picture> pictures;
  for (const Strip& strip : strips) pictures.insert(pictures.end(), strip.begin(), strip.end());
  const std::array<Levels, 3> levels = GuessLevels(pictures);
  const bool are_clips = pictures.size() > strips.size();
  Columns cells;
  bool has_drawn_all = true;
  for (const Strip& strip : strips) {
    Columns thumbnails;
    for (const Picture& picture : strip) {
      FL_ASSIGN_OR_RETURN(thumbnails.emplace_back(),
                          Thumbnail(picture, levels, are_clips ? kMaxFrameSide : kMaxSide));
      has_drawn_all &= DrawAnnotations(picture, thumbnails.back());
    }
    FL_ASSIGN_OR_RETURN(cells.emplace_back(),
                        are_clips ? LayOut(thumbnails, std::ssize(strip)) : thumbnails[0]);
  }
  if (!has_drawn_all)
    fmt::print(stderr, "A mask has another size than its image, and is not drawn\n");
  return LayOut(cells, are_clips ? 1 : static_cast<int64_t>(std::ceil(std::sqrt(cells.size()))));
}

}  // namespace

Status PreviewImages(const PreviewFlags& flags) {
  FL_ASSIGN_OR_RETURN(const Target target, Target::Connect(flags.stream.target));
  FL_ASSIGN_OR_RETURN(const auto stream, target.Open(flags.stream));
  FL_ASSIGN_OR_RETURN(const std::vector<Strip> strips, ReadStrips(*stream, flags));
  stream->Cancel();
  FL_ASSIGN_OR_RETURN(const Column sheet, DrawSheet(strips));
  FL_ASSIGN_OR_RETURN(const std::string png, EncodePng(sheet));
  std::ofstream file(flags.output, std::ios::binary);
  file << png;
  file.close();
  if (!file) return absl::ErrnoToStatus(errno, flags.output);
  fmt::print("{}: {} {}\n", flags.output, strips.size(), strips[0].size() > 1 ? "clips" : "images");
  return OkStatus();
}

}  // namespace feedline::cli
