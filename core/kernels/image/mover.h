// What the geometric kernels share. Each is a MoveStep, which only chooses which part of an image
// goes where. Neighbouring steps are fused, so that several cost one pass over the pixels.
#pragma once

#include "core/kernels/image/targets.h"

namespace feedline {

// What a step shows where there is no image.
struct Padding {
  static StatusOr<Padding> FromProto(const v1::Fill& fill,
                                     v1::PadAndCrop::Mode mode = v1::PadAndCrop::CONSTANT);
  bool operator==(const Padding&) const = default;
  std::span<const double> For(const Movable& movable) const {
    return movable.is_image() ? std::span(image) : std::span(&mask, 1);
  }

  std::vector<double> image;
  double mask = 0;
  v1::PadAndCrop::Mode mode = v1::PadAndCrop::CONSTANT;
};

// What a step knows when it moves one image.
struct MoveContext {
  Size before;
  // From MoveStep::size.
  Size after;
  // The first operand of boxes, if there is one.
  std::span<const float> boxes;
  Draws& draws;
};

struct MoveStep {
  enum class Kind : uint8_t {
    kResize,
    // Crops, pads or mirrors.
    kWindow,
    kWarp,
  };

  Kind kind;
  // Maps the input's size to the result's, which is unknown if it is drawn. During inference, the
  // input's size may be unknown too.
  std::function<StatusOr<Size>(Size)> size;
  // Edits a move that changes nothing.
  std::function<void(Move&, const MoveContext&)> edit;
  // The pixels that it takes in an image. A mask may have any.
  Pixels pixels = Pixels::kAnyType;
  // Absent if the step never pads.
  std::optional<Padding> padding;
  // See RandomFlip in image.proto.
  std::vector<int> keypoint_order;
  bool is_random = false;
  Seed seed;
  // Set once the step is fused.
  std::optional<uint64_t> salt;
};

StatusOr<Kernel> MakeMoveKernel(MoveStep step, const KernelContext& context);

inline constexpr Size kUnknownImageSize = {kUnknownSize, kUnknownSize};

inline bool IsKnown(Size size) { return size.height != kUnknownSize && size.width != kUnknownSize; }

// Ties go to the even number, as in Python.
inline int64_t RoundToEven(double value) { return std::llrint(value); }

// A MoveStep::size that always gives the spec's height and width.
template <typename Spec>
StatusOr<std::function<StatusOr<Size>(Size)>> FixedSize(const Spec& spec) {
  FL_RETURN_IF_ERROR(CheckSize(spec.height(), spec.width()));
  return std::function<StatusOr<Size>(Size)>(
      [size = Size{spec.height(), spec.width()}](Size) { return size; });
}

// The middle of an axis, as torchvision's CenterCrop takes it.
inline Range Central(int64_t size, int64_t whole) {
  const int64_t spare = whole - size;
  return {spare < 0 ? spare / 2 : RoundToEven(static_cast<double>(spare) / 2), size};
}

}  // namespace feedline
