// The geometric kernels that crop, pad or mirror an image, and keep its scale.
#include <algorithm>

#include "core/kernels/image/mover.h"

namespace feedline {
namespace {

struct Sides {
  int64_t left = 0;
  int64_t top = 0;
  int64_t right = 0;
  int64_t bottom = 0;
};

StatusOr<Sides> SidesFromProto(const google::protobuf::RepeatedField<int>& sides, int64_t all) {
  FL_RETURN_IF_ERROR(CheckWithin("padding", static_cast<double>(all), kLengths));
  if (sides.empty()) return Sides{all, all, all, all};
  if (sides.size() != 4) return BadSpec("sides must be four numbers");
  for (const int side : sides) FL_RETURN_IF_ERROR(CheckWithin("padding", side, kLengths));
  return Sides{sides[0], sides[1], sides[2], sides[3]};
}

void Keep(Move& move, const Box& window) {
  move.framing.lines.kept = {window.top, window.height};
  move.framing.columns.kept = {window.left, window.width};
}

template <typename Spec>
MoveStep RandomWindowStep(const Spec& spec) {
  return {.kind = MoveStep::Kind::kWindow,
          .size = [](Size) { return kUnknownImageSize; },
          .is_random = true,
          .seed = SeedOf(spec)};
}

StatusOr<Kernel> BuildCenterCrop(const v1::CenterCrop& spec, KernelContext& context) {
  MoveStep step = {.kind = MoveStep::Kind::kWindow, .padding = Padding()};
  FL_ASSIGN_OR_RETURN(step.size, FixedSize(spec));
  step.edit = [](Move& move, const MoveContext& known) {
    move.framing.lines.kept = Central(known.after.height, known.before.height);
    move.framing.columns.kept = Central(known.after.width, known.before.width);
  };
  return MakeMoveKernel(std::move(step), context);
}

StatusOr<Kernel> BuildPadAndCrop(const v1::PadAndCrop& spec, KernelContext& context) {
  const Size crop = {spec.height(), spec.width()};
  FL_RETURN_IF_ERROR(CheckSize(crop.height, crop.width));
  FL_RETURN_IF_ERROR(CheckWithin("fill", spec.fill(), kByteValues));
  FL_ASSIGN_OR_RETURN(const Sides sides, SidesFromProto(spec.sides(), spec.padding()));
  v1::Fill fill = spec.fills();
  if (!spec.has_fills()) fill.add_image(spec.fill());
  FL_ASSIGN_OR_RETURN(const Padding padding, Padding::FromProto(fill, spec.mode()));
  const bool grows = spec.pad_if_needed();
  const Size added = {sides.top + sides.bottom, sides.left + sides.right};

  MoveStep step = RandomWindowStep(spec);
  if (grows || added != Size{0, 0}) step.padding = padding;
  step.size = [=](Size image) -> StatusOr<Size> {
    const auto fits = [&](int64_t size, int64_t whole) {
      return whole == kUnknownSize || size <= whole;
    };
    if (grows || (fits(crop.height - added.height, image.height) &&
                  fits(crop.width - added.width, image.width)))
      return crop;
    return BadData(
        "an image of {} x {} with a padding of {} x {} is too small for a crop of {} x {}. Resize "
        "it first, or pass pad_if_needed=True",
        image.height, image.width, added.height, added.width, crop.height, crop.width);
  };
  step.edit = [=](Move& move, const MoveContext& known) {
    // Where the axis is too short, any place at which the crop holds all of it is as likely.
    const auto begin = [&](int64_t spare, int64_t before) {
      return known.draws.Below(std::abs(spare) + 1) + std::min<int64_t>(spare, 0) - before;
    };
    const int64_t top = begin(known.before.height + added.height - crop.height, sides.top);
    const int64_t left = begin(known.before.width + added.width - crop.width, sides.left);
    Keep(move, {top, left, crop.height, crop.width});
  };
  return MakeMoveKernel(std::move(step), context);
}

StatusOr<Kernel> BuildPadImage(const v1::PadImage& spec, KernelContext& context) {
  FL_ASSIGN_OR_RETURN(const Sides sides, SidesFromProto(spec.sides(), 0));
  const Size least = {spec.min_height(), spec.min_width()};
  FL_RETURN_IF_ERROR(CheckWithin("min_height", spec.min_height(), kLengths));
  FL_RETURN_IF_ERROR(CheckWithin("min_width", spec.min_width(), kLengths));
  MoveStep step = {.kind = MoveStep::Kind::kWindow};
  FL_ASSIGN_OR_RETURN(step.padding, Padding::FromProto(spec.fills(), spec.mode()));
  step.size = [=](Size image) -> StatusOr<Size> {
    if (!IsKnown(image)) return kUnknownImageSize;
    FL_RETURN_IF_ERROR(CheckSize(image.height, image.width));
    const Size padded = {std::max(image.height + sides.top + sides.bottom, least.height),
                         std::max(image.width + sides.left + sides.right, least.width)};
    FL_RETURN_IF_ERROR(CheckSize(padded.height, padded.width));
    return padded;
  };
  step.edit = [sides](Move& move, const MoveContext& known) {
    Keep(move, {-sides.top, -sides.left, known.after.height, known.after.width});
  };
  return MakeMoveKernel(std::move(step), context);
}

// `factor` times `size`, rounded down.
int64_t Portion(int64_t size, double factor) {
  return static_cast<int64_t>(static_cast<double>(size) * factor);
}

StatusOr<Kernel> BuildZoomOut(const v1::RandomZoomOut& spec, KernelContext& context) {
  const double probability = spec.probability();
  FL_RETURN_IF_ERROR(CheckWithin("probability", probability, kFractions));
  FL_ASSIGN_OR_RETURN(const Interval factors,
                      IntervalFromProto("side_range", spec.side_range(), {1, 4}, {1, 100}));
  MoveStep step = RandomWindowStep(spec);
  FL_ASSIGN_OR_RETURN(step.padding, Padding::FromProto(spec.fills()));
  step.edit = [=](Move& move, const MoveContext& known) {
    if (!known.draws.Chance(probability)) return;
    const double factor = known.draws.Uniform(factors);
    Box canvas = {.height = Portion(known.before.height, factor),
                  .width = Portion(known.before.width, factor)};
    canvas.top = -Portion(canvas.height - known.before.height, known.draws.Uniform());
    canvas.left = -Portion(canvas.width - known.before.width, known.draws.Uniform());
    Keep(move, canvas);
  };
  return MakeMoveKernel(std::move(step), context);
}

// Whether some box has its centre in the crop, and overlaps it by that intersection over union.
bool OverlapsABox(const Box& crop, std::span<const float> boxes, double least) {
  const auto left = static_cast<double>(crop.left);
  const auto top = static_cast<double>(crop.top);
  const auto right = static_cast<double>(crop.right());
  const auto bottom = static_cast<double>(crop.bottom());
  for (size_t i = 0; i < boxes.size(); i += 4) {
    const std::array<double, 4> box = {boxes[i], boxes[i + 1], boxes[i + 2], boxes[i + 3]};
    const double x = (box[0] + box[2]) / 2;
    const double y = (box[1] + box[3]) / 2;
    if (!(left < x && x < right && top < y && y < bottom)) continue;
    const double shared = (std::min(right, box[2]) - std::max(left, box[0])) *
                          (std::min(bottom, box[3]) - std::max(top, box[1]));
    const double both = (right - left) * (bottom - top) + (box[2] - box[0]) * (box[3] - box[1]);
    if (shared / (both - shared) >= least) return true;
  }
  return false;
}

StatusOr<Kernel> BuildIouCrop(const v1::RandomIouCrop& spec, KernelContext& context) {
  const auto is_boxes = [](const Operand& operand) {
    return operand.leaf.hints.role == Role::kBoxes;
  };
  if (std::none_of(context.operands.begin(), context.operands.end(), is_boxes))
    return BadSpec("it needs the image's boxes. Give it (image, fl.image.Boxes(boxes), labels)");
  FL_ASSIGN_OR_RETURN(const Interval scale,
                      IntervalFromProto("scale", spec.scale(), {0.3, 1}, kFractions));
  FL_ASSIGN_OR_RETURN(const Interval ratio,
                      IntervalFromProto("ratio", spec.ratio(), {0.5, 2}, kAspectRatios));
  FL_RETURN_IF_ERROR(CheckWithin("trials", spec.trials(), {1, 1000}));
  if (spec.min_overlaps().empty()) return BadSpec("min_overlaps is empty");
  MoveStep step = RandomWindowStep(spec);
  step.edit = [=](Move& move, const MoveContext& known) {
    // The image stays whole if no overlap can be met.
    constexpr int kMaxRounds = 100;
    Draws& draws = known.draws;
    for (int round = 0; round < kMaxRounds; ++round) {
      const double least =
          spec.min_overlaps(static_cast<int>(draws.Below(spec.min_overlaps_size())));
      if (least >= 1) return;
      for (int trial = 0; trial < spec.trials(); ++trial) {
        Box crop = {.height = Portion(known.before.height, draws.Uniform(scale)),
                    .width = Portion(known.before.width, draws.Uniform(scale))};
        if (crop.height == 0 || crop.width == 0) continue;
        const double aspect = static_cast<double>(crop.width) / static_cast<double>(crop.height);
        if (aspect < ratio.low || aspect > ratio.high) continue;
        crop.top = Portion(known.before.height - crop.height, draws.Uniform());
        crop.left = Portion(known.before.width - crop.width, draws.Uniform());
        if (!OverlapsABox(crop, known.boxes, least)) continue;
        move.needs_box_centres = true;
        return Keep(move, crop);
      }
    }
  };
  return MakeMoveKernel(std::move(step), context);
}

StatusOr<Kernel> BuildFlip(const v1::RandomFlip& spec, KernelContext& context) {
  const double probability = spec.has_probability() ? spec.probability() : 0.5;
  FL_RETURN_IF_ERROR(CheckWithin("probability", probability, kFractions));
  MoveStep step = RandomWindowStep(spec);
  step.keypoint_order = {spec.keypoint_order().begin(), spec.keypoint_order().end()};
  std::vector<int> sorted = step.keypoint_order;
  std::sort(sorted.begin(), sorted.end());
  for (int i = 0; i < std::ssize(sorted); ++i) {
    if (sorted[i] != i)
      return BadSpec("keypoint_order must have each number from 0 to {} once", sorted.size() - 1);
  }
  step.size = [](Size size) { return size; };
  step.edit = [probability, vertical = spec.vertical()](Move& move, const MoveContext& known) {
    (vertical ? move.framing.lines : move.framing.columns).mirrored =
        known.draws.Chance(probability);
  };
  return MakeMoveKernel(std::move(step), context);
}

FL_REGISTER(Kernels::Add(BuildCenterCrop) && Kernels::Add(BuildPadAndCrop) &&
            Kernels::Add(BuildPadImage) && Kernels::Add(BuildZoomOut) &&
            Kernels::Add(BuildIouCrop) && Kernels::Add(BuildFlip));

}  // namespace
}  // namespace feedline
