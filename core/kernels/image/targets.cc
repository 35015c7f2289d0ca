#include "core/kernels/image/targets.h"

#include <algorithm>

namespace feedline {
namespace {

// The position of the height among the last axes.
int64_t HeightFromEnd(const Movable& movable) { return movable.is_planar ? 2 : 3; }

// Tells [height, width, 1] from [masks, height, width].
bool HasChannels(const KernelContext& context, const PartialShape& mask) {
  if (!mask.has_rank() || mask.rank() != kImageRank) return false;
  const Shape& sizes = mask.dims();
  if (sizes[2] < 1 || sizes[2] > 4) return false;
  for (size_t i = 0; i < context.operands.size(); ++i) {
    const PartialShape& image = context.operands[i].shape;
    if (IsImage(context, i) && image.has_rank() && image.rank() >= kImageRank)
      return image.dims().end()[-3] != sizes[1] || image.dims().end()[-2] != sizes[2];
  }
  return true;
}

// Where a coordinate lies before any mirroring.
double Framed(const AxisFraming& axis, double place) {
  const double scale = static_cast<double>(axis.scaled) / static_cast<double>(axis.source.size);
  return (place - static_cast<double>(axis.source.begin)) * scale -
         static_cast<double>(axis.kept.begin);
}

}  // namespace

Status Movable::Check(const Shape& shape) const {
  const auto ends_in = [&](int64_t least, int64_t most) {
    return !shape.empty() &&
           (shape.back() == kUnknownSize || (shape.back() >= least && shape.back() <= most));
  };
  // An empty list becomes a vector of no values.
  const bool is_empty_list = shape == Shape{0};
  if (role == Role::kBoxes) {
    if (ends_in(4, 4) || is_empty_list) return OkStatus();
    return BadData("boxes must have the shape [count, 4], not {}", ToString(shape));
  }
  if (role == Role::kKeypoints) {
    if (ends_in(2, 3) || is_empty_list) return OkStatus();
    return BadData("keypoints must have a last axis of 2 or 3, not the shape {}", ToString(shape));
  }
  if (!is_planar) return CheckImageShape(is_image() ? Channels::kLast : Channels::kAnywhere, shape);
  if (shape.size() >= 2 && shape.end()[-2] != 0 && shape.back() != 0) return OkStatus();
  return BadData("the shape {} is not that of masks, which have a height and a width",
                 ToString(shape));
}

Size Movable::SizeIn(const Shape& shape) const {
  const auto* const height = shape.end() - HeightFromEnd(*this);
  return {height[0], height[1]};
}

Shape Movable::Resized(Shape shape, Size size) const {
  auto* const height = shape.end() - HeightFromEnd(*this);
  height[0] = size.height;
  height[1] = size.width;
  return shape;
}

int64_t Movable::CountDraws(const Shape& shape) const {
  if (!is_image()) return 1;
  return NumValues(Shape(shape.begin(), shape.end() - kImageRank)) / CountFrames(role, shape);
}

Column Movable::Pictures(const Column& column, int64_t row) const {
  if (!is_planar) return ImagesIn(column, row);
  const auto [height, width] = SizeIn(column.shape(row));
  return column.Row(row).Relabeled(
      Layout(column.layout().size(row) / (height * width), {height, width, 1}));
}

Movable MovableOf(const KernelContext& context, size_t operand) {
  const LeafSpec& leaf = context.operands[operand].leaf;
  return {leaf.hints.role, leaf.hints.role == Role::kMask && !HasChannels(context, leaf.shape)};
}

StatusOr<std::vector<size_t>> FindMovables(const KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(1, SIZE_MAX));
  std::vector<size_t> images;
  std::vector<size_t> masks;
  std::vector<size_t> points;
  for (size_t i = 0; i < context.operands.size(); ++i) {
    const LeafSpec& leaf = context.operands[i].leaf;
    const Role role = leaf.hints.role;
    if (IsImage(context, i)) {
      images.push_back(i);
    } else if (role == Role::kMask) {
      masks.push_back(i);
    } else if (role == Role::kBoxes || role == Role::kKeypoints) {
      points.push_back(i);
    } else if (role == Role::kNone && leaf.dtype != DType::kString && leaf.shape.rank() == 2) {
      return BadSpec(
          "input {} is {}, which would stay as it is while the image moves. Wrap it in "
          "fl.image.Mask, Boxes, Keypoints or Labels, or leave it out of the call",
          i, leaf.ToString());
    } else {
      continue;
    }
    if (leaf.parts() != 1)
      return BadSpec("it can't take a {}. Transform before batching", NameOf(leaf.tensor_class));
  }
  if (images.empty() && masks.empty()) return NoImage();
  images.insert(images.end(), masks.begin(), masks.end());
  images.insert(images.end(), points.begin(), points.end());
  return images;
}

void Move::MoveBoxes(std::span<float> boxes) const {
  const auto height = static_cast<double>(framing.size().height);
  const auto width = static_cast<double>(framing.size().width);
  for (size_t i = 0; i < boxes.size(); i += 4) {
    const std::span<float> box = boxes.subspan(i, 4);
    std::pair<double, double> xs = {Framed(framing.columns, box[0]),
                                    Framed(framing.columns, box[2])};
    std::pair<double, double> ys = {Framed(framing.lines, box[1]), Framed(framing.lines, box[3])};
    if (framing.columns.mirrored) xs = {width - xs.second, width - xs.first};
    if (framing.lines.mirrored) ys = {height - ys.second, height - ys.first};
    bool is_lost = false;
    if (warp) {
      xs = std::minmax({warp->X(box[0], box[1]), warp->X(box[2], box[1]), warp->X(box[0], box[3]),
                        warp->X(box[2], box[3])});
      ys = std::minmax({warp->Y(box[0], box[1]), warp->Y(box[2], box[1]), warp->Y(box[0], box[3]),
                        warp->Y(box[2], box[3])});
      // Turning a box that an earlier step has flattened would give it an area again.
      is_lost = box[2] <= box[0] || box[3] <= box[1];
    } else if (needs_box_centres) {
      const double x = (xs.first + xs.second) / 2;
      const double y = (ys.first + ys.second) / 2;
      is_lost = x <= 0 || x >= width || y <= 0 || y >= height;
    }
    const auto clipped = [&](double place, double size) {
      return is_lost ? 0 : static_cast<float>(std::clamp(place, 0.0, size));
    };
    box[0] = clipped(xs.first, width);
    box[1] = clipped(ys.first, height);
    box[2] = clipped(xs.second, width);
    box[3] = clipped(ys.second, height);
  }
}

void Move::MoveKeypoints(std::span<float> points, int64_t values_per_point) const {
  const auto height = static_cast<double>(framing.size().height);
  const auto width = static_cast<double>(framing.size().width);
  for (int64_t i = 0; i < std::ssize(points); i += values_per_point) {
    const std::span<float> point = points.subspan(i, values_per_point);
    const double x = warp ? warp->X(point[0], point[1]) : Framed(framing.columns, point[0]);
    const double y = warp ? warp->Y(point[0], point[1]) : Framed(framing.lines, point[1]);
    // A point in the last pixel is mirrored to just below 0.
    const bool is_inside = x > -1 && x < width && y > -1 && y < height;
    // As in torchvision, a mirror takes the point for a pixel's number.
    point[0] = static_cast<float>(framing.columns.mirrored ? width - 1 - x : x);
    point[1] = static_cast<float>(framing.lines.mirrored ? height - 1 - y : y);
    if (values_per_point == 3 && (point[2] == 0 || !is_inside))
      std::fill(point.begin(), point.end(), 0);
  }
}

}  // namespace feedline
