// A target is a mask, boxes or keypoints: something that must follow its image when that is moved.
#pragma once

#include <span>

#include "core/kernels/image/images.h"
#include "core/kernels/image/warp.h"

namespace feedline {

// An operand of a geometric kernel: an image, or a target.
struct Movable {
  bool operator==(const Movable&) const = default;

  bool is_image() const { return role == Role::kNone || role == Role::kClip; }
  bool has_pixels() const { return is_image() || role == Role::kMask; }

  // Fails unless the operand can have this shape, whose sizes may be unknown.
  Status Check(const Shape& shape) const;
  // The rest is for an operand that has pixels, and a shape that has passed Check.
  Size SizeIn(const Shape& shape) const;
  Shape Resized(Shape shape, Size size) const;
  // How many separate random draws it takes: one for each image or clip of a batch.
  int64_t CountDraws(const Shape& shape) const;
  // A view of `row` that has one row of [height, width, channels] for each image, frame or mask.
  Column Pictures(const Column& column, int64_t row) const;

  Role role;
  // It is a mask with no axis for channels.
  bool is_planar = false;
};

Movable MovableOf(const KernelContext& context, size_t operand);

// The operands that a geometric kernel moves, with the images first and then the masks.
StatusOr<std::vector<size_t>> FindMovables(const KernelContext& context);

// What one step does to one image.
struct Move {
  explicit Move(Size size) : framing(size.height, size.width) {}

  // A box is clipped to the result.
  void MoveBoxes(std::span<float> boxes) const;
  // A point that has a visibility becomes all zeros once it is hidden.
  void MoveKeypoints(std::span<float> points, int64_t values_per_point) const;

  Framing framing;
  // If set, it maps the source to the result, and `framing` gives only the size and the filter.
  std::optional<Affine> warp;
  // Empties the boxes whose centres are not in the result.
  bool needs_box_centres = false;
};

}  // namespace feedline
