#include "server/cli/preview_pictures.h"

#include <algorithm>

#include "core/formats/images/image.h"
#include "core/tensor/copy.h"

namespace feedline::cli {
namespace {

constexpr int64_t kMaxFrames = 8;

float NumberAt(const Column& values, int64_t index) {
  return VisitDType(values.dtype(),
                    [&]<typename T>(T) { return Convert<float>(values.data<T>()[index]); });
}

int64_t SplitAt(const client::Tensor& splits, int64_t index) {
  return splits.dtype == v1::INT32 ? splits.values<int32_t>()[index]
                                   : splits.values<int64_t>()[index];
}

size_t RankOfLeaf(const client::Value& leaf) {
  return leaf.values().shape.size() +
         (leaf.tensor_class == v1::RAGGED_TENSOR ? leaf.row_splits().size() : 0);
}

// Absent unless that row of a ragged leaf is a dense tensor.
std::optional<Column> RaggedRow(const client::Value& leaf, const Column& flat, int64_t row) {
  Shape shape;
  int64_t begin = row;
  int64_t end = row + 1;
  for (const client::Tensor& splits : leaf.row_splits()) {
    const int64_t length = begin < end ? SplitAt(splits, begin + 1) - SplitAt(splits, begin) : 0;
    for (int64_t i = begin; i < end; ++i) {
      if (SplitAt(splits, i + 1) - SplitAt(splits, i) != length) return std::nullopt;
    }
    shape.push_back(length);
    begin = SplitAt(splits, begin);
    end = SplitAt(splits, end);
  }
  shape.insert(shape.end(), flat.shape(0).begin() + 1, flat.shape(0).end());
  return flat.Items(0, begin, end).Relabeled(Layout(1, shape));
}

// Cuts a leaf of numbers along its first `axes` axes, and gives up to `most` pieces. A ragged leaf
// is cut only along its first.
Columns CutLeaf(const client::Value& leaf, size_t axes, int64_t most) {
  const client::Tensor& tensor = leaf.values();
  const Shape shape(tensor.shape.begin(), tensor.shape.end());
  if (tensor.dtype == v1::STRING || leaf.tensor_class == v1::SPARSE_TENSOR) return {};
  const Column whole(static_cast<DType>(tensor.dtype), Layout(1, shape), tensor.bytes);
  Columns pieces;
  if (leaf.tensor_class == v1::RAGGED_TENSOR) {
    for (int64_t i = 0; axes == 1 && i < std::min(leaf.row_splits()[0].size() - 1, most); ++i) {
      const std::optional<Column> row = RaggedRow(leaf, whole, i);
      if (!row) return {};
      pieces.push_back(*row);
    }
  } else if (axes <= shape.size()) {
    const Column rows = whole.Relabeled(
        Layout(NumValues(std::span(shape).first(axes)), Shape(shape.begin() + axes, shape.end())));
    for (int64_t i = 0; i < std::min(rows.rows(), most); ++i) pieces.push_back(rows.Row(i));
  }
  return pieces;
}

bool EndsInChannels(const Shape& shape) { return shape.size() >= 3 && shape.back() <= 4; }
bool StartsWithChannels(const Shape& shape) {
  return shape.size() >= 3 && !EndsInChannels(shape) &&
         (shape.end()[-3] == 1 || shape.end()[-3] == 3);
}

// The number of a leaf's axes that come before those of one image, mask or clip.
size_t CountBatchAxes(const client::Value& leaf, const LeafSpec& spec) {
  if (leaf.tensor_class == v1::RAGGED_TENSOR) return 1;
  const Shape shape(leaf.values().shape.begin(), leaf.values().shape.end());
  const size_t own = spec.dtype == DType::kString     ? 0
                     : spec.hints.role == Role::kClip ? 4
                     : EndsInChannels(shape)          ? 3
                     : spec.hints.role == Role::kMask ? 2
                     : StartsWithChannels(shape)      ? 3
                                                      : 2;
  return shape.size() - std::min(own, shape.size());
}

std::optional<Picture> AsPicture(const Column& values) {
  const Shape& shape = values.shape(0);
  if ((values.dtype() != DType::kUInt8 && !IsFloat(values.dtype())) || NumValues(shape) == 0)
    return std::nullopt;
  if (shape.size() == 2) return Picture{values, shape[0], shape[1], 1};
  if (shape.size() != 3) return std::nullopt;
  if (EndsInChannels(shape)) return Picture{values, shape[0], shape[1], shape[2]};
  if (StartsWithChannels(shape)) return Picture{values, shape[1], shape[2], shape[0], true};
  return std::nullopt;
}

// Takes frames at even distances, from the first to the last.
Strip FramesOf(const Column& clip) {
  const Shape& shape = clip.shape(0);
  if (shape.size() != 4) return {};
  // Many video models take [channels, frames, height, width].
  const bool is_planar = !EndsInChannels(shape) && !StartsWithChannels(shape) && shape[0] == 3;
  const int64_t frames = shape[is_planar ? 1 : 0];
  const Shape sizes = {shape[is_planar ? 0 : 1], shape[2], shape[3]};
  const Shape all_steps = StepsOf(shape);
  const Shape steps = {all_steps[is_planar ? 0 : 1], all_steps[2], all_steps[3]};
  const int64_t width = SizeOf(clip.dtype());
  const int64_t shown = std::min(frames, kMaxFrames);
  Strip strip;
  for (int64_t i = 0; i < shown; ++i) {
    const int64_t frame = i * (frames - 1) / std::max<int64_t>(shown - 1, 1);
    const StatusOr<Column> copy = Column::Allocate(clip.dtype(), Layout(1, sizes), Heap());
    const std::optional<Picture> picture = copy.ok() ? AsPicture(*copy) : std::nullopt;
    if (!picture) return {};
    CopyBox(sizes, width, clip.bytes() + frame * all_steps[is_planar ? 1 : 0] * width, steps,
            copy->bytes(), StepsOf(sizes));
    strip.push_back(*picture);
  }
  return strip;
}

// A mask that is shown by itself is drawn over black.
std::optional<Picture> OverBlack(const Column& mask) {
  Shape size = mask.shape(0);
  if (size.size() == 3 && size.back() == 1) size.pop_back();
  if (size.size() < 2) return std::nullopt;
  const StatusOr<Column> black =
      Column::Allocate(DType::kUInt8, Layout(1, Shape(size.end() - 2, size.end())), Heap());
  std::optional<Picture> picture = black.ok() ? AsPicture(*black) : std::nullopt;
  if (!picture) return std::nullopt;
  std::fill(black->bytes(), black->bytes(1), '\0');
  picture->annotations.push_back({Role::kMask, mask});
  return picture;
}

std::optional<Picture> DecodePicture(std::string_view bytes) {
  const ImageOptions options = {.channels = 3};
  const StatusOr<ImageHeader> header = ReadImageHeader(bytes, options);
  if (!header.ok()) return std::nullopt;
  const StatusOr<ImagePart> image = DecodeImage(bytes, *header, options, header->whole(), Heap());
  return image.ok() ? AsPicture(image->pixels) : std::nullopt;
}

// Without annotations. Gives none unless all are images.
std::vector<Strip> BareStrips(const client::Value& leaf, const LeafSpec& spec, int64_t most) {
  std::vector<Strip> strips;
  const auto add = [&](const std::optional<Picture>& picture) {
    strips.push_back(picture ? Strip{*picture} : Strip());
  };
  if (spec.dtype == DType::kString && leaf.tensor_class == v1::TENSOR) {
    for (const std::string_view bytes : leaf.values().strings()) {
      if (std::ssize(strips) < most) add(DecodePicture(bytes));
    }
  }
  for (const Column& values : CutLeaf(leaf, CountBatchAxes(leaf, spec), most)) {
    if (spec.hints.role == Role::kClip) {
      strips.push_back(FramesOf(values));
    } else if (spec.hints.role == Role::kMask) {
      add(OverBlack(values));
    } else if (spec.hints.role == Role::kNone) {
      add(AsPicture(values));
    }
  }
  const auto is_empty = [](const Strip& strip) { return strip.empty(); };
  return std::any_of(strips.begin(), strips.end(), is_empty) ? std::vector<Strip>() : strips;
}

// How many tuples and dicts hold both of the leaves at these paths.
int64_t SharedDepth(const std::string& a, const std::string& b) {
  return std::count(a.begin(), std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first, ']');
}

// A target belongs to the images that are nearest to it in the nesting. If there are as many like
// targets as images, they pair up in order.
bool BelongsTo(size_t target, size_t image, const std::vector<size_t>& images,
               const ElementSpec& element) {
  const std::vector<std::string> paths = element.structure.LeafPaths();
  const int64_t depth = SharedDepth(paths[target], paths[image]);
  std::vector<size_t> near_images;
  for (const size_t other : images) {
    if (SharedDepth(paths[target], paths[other]) > depth) return false;
    if (SharedDepth(paths[target], paths[other]) == depth) near_images.push_back(other);
  }
  std::vector<size_t> targets;
  for (size_t other = 0; other < paths.size(); ++other) {
    if (element.leaves[other].hints.role == element.leaves[target].hints.role &&
        SharedDepth(paths[target], paths[other]) >= depth)
      targets.push_back(other);
  }
  return targets.size() != near_images.size() ||
         near_images[std::find(targets.begin(), targets.end(), target) - targets.begin()] == image;
}

void AddAnnotations(const client::Batch& batch, const ElementSpec& element, size_t leaf,
                    std::vector<Strip>& strips) {
  const size_t axes = CountBatchAxes(batch.leaves[leaf], element.leaves[leaf]);
  std::vector<size_t> images;
  for (size_t other = 0; other < batch.leaves.size(); ++other) {
    if (element.leaves[other].hints.role == Role::kNone &&
        RankOfLeaf(batch.leaves[other]) == RankOfLeaf(batch.leaves[leaf]) &&
        !BareStrips(batch.leaves[other], element.leaves[other], 1).empty())
      images.push_back(other);
  }
  for (size_t target = 0; target < batch.leaves.size(); ++target) {
    const Role role = element.leaves[target].hints.role;
    if (role == Role::kNone || role == Role::kLabels || role == Role::kClip ||
        !BelongsTo(target, leaf, images, element))
      continue;
    const Columns values = CutLeaf(batch.leaves[target], axes, std::ssize(strips));
    for (size_t i = 0; values.size() == strips.size() && i < values.size(); ++i)
      strips[i][0].annotations.push_back({role, values[i]});
  }
}

}  // namespace

float Annotation::At(int64_t index) const { return NumberAt(values, index); }

float Picture::At(int64_t pixel, int64_t channel) const {
  channel = channels < 3 ? 0 : channel;
  return NumberAt(values,
                  channels_first ? channel * height * width + pixel : pixel * channels + channel);
}

std::optional<size_t> PickLeaf(const client::Batch& batch, const ElementSpec& element) {
  std::optional<size_t> best;
  // Pixels come before files, and files before masks.
  const auto merit = [&](size_t leaf) {
    return std::tuple(element.leaves[leaf].hints.role != Role::kMask,
                      element.leaves[leaf].dtype != DType::kString, RankOfLeaf(batch.leaves[leaf]),
                      batch.leaves[leaf].values().size());
  };
  for (size_t leaf = 0; leaf < batch.leaves.size(); ++leaf) {
    if (BareStrips(batch.leaves[leaf], element.leaves[leaf], 1).empty()) continue;
    if (!best || merit(leaf) > merit(*best)) best = leaf;
  }
  return best;
}

Strips StripsIn(const client::Batch& batch, const ElementSpec& element, size_t leaf, int64_t most) {
  const LeafSpec& spec = element.leaves[leaf];
  Strips strips = {BareStrips(batch.leaves[leaf], spec, most),
                   CountBatchAxes(batch.leaves[leaf], spec) > 0};
  if (spec.hints.role == Role::kNone && !strips.all.empty())
    AddAnnotations(batch, element, leaf, strips.all);
  return strips;
}

}  // namespace feedline::cli
