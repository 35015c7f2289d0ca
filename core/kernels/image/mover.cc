#include "core/kernels/image/mover.h"

#include <algorithm>
#include <cmath>

#include "core/kernels/image/decode_image.h"
#include "core/kernels/image/padding.h"
#include "core/kernels/video/decode_video.h"

namespace feedline {
namespace {

Status CheckWarp(const Affine& inverse, Size size) {
  const double reach = static_cast<double>(size.height + size.width) *
                       (std::abs(inverse.x_per_x) + std::abs(inverse.x_per_y) +
                        std::abs(inverse.y_per_x) + std::abs(inverse.y_per_y));
  if (reach + std::abs(inverse.x_shift) + std::abs(inverse.y_shift) < kMaxWarpedPlace)
    return OkStatus();
  return BadData("the image would shrink to nothing. Use a greater scale, or less shear");
}

void ReorderKeypoints(const std::vector<int>& order, int64_t width, std::span<float> points) {
  if (order.empty() || points.empty()) return;
  const std::vector<float> before(points.begin(), points.end());
  for (int64_t i = 0; i < std::ssize(points) / width; ++i) {
    const int64_t own = i % std::ssize(order);
    std::copy_n(&before[(i - own + order[own]) * width], width, &points[i * width]);
  }
}

// The Kernel::run of the geometric kernels, with one step or several fused ones.
struct Mover {
  // What is known of a row before its pixels are touched.
  struct Plan {
    std::string_view file;
    ImageHeader header;
    // All steps in one, for each draw.
    absl::InlinedVector<Move, 1> moves;
  };

  StatusOr<Columns> operator()(const Call& call) const {
    Columns outputs(movables.size());
    // Boxes and keypoints keep their shapes, and are moved in place, step by step.
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (movables[i].has_pixels()) continue;
      const Column& input = call.inputs[i];
      FL_ASSIGN_OR_RETURN(outputs[i], input.rows() == call.rows
                                          ? DeepCopy(input, call.memory)
                                          : Tile(input, call.rows, call.memory));
    }
    std::vector<Plan> plans(call.rows);
    std::vector<std::vector<Shape>> shapes(outputs.size());
    for (int64_t row = 0; row < call.rows; ++row)
      FL_RETURN_IF_ERROR(PlanRow(call, row, outputs, plans[row], shapes));
    for (size_t i = 0; i < outputs.size() && movables[i].has_pixels(); ++i) {
      const DType dtype = i == 0 && decoding ? DType::kUInt8 : call.inputs[i].dtype();
      FL_ASSIGN_OR_RETURN(outputs[i],
                          Column::Allocate(dtype, Layout(std::move(shapes[i])), call.results));
    }
    FL_RETURN_IF_ERROR(ForEachAmongWorkers(call.rows, [&](int64_t row) -> Status {
      for (size_t i = 0; i < outputs.size() && movables[i].has_pixels(); ++i)
        FL_RETURN_IF_ERROR(MoveOperand(call, row, i, plans[row], outputs[i]));
      return OkStatus();
    }));
    return outputs;
  }

  // Moves the row's boxes and keypoints, and adds the shapes of its other results.
  Status PlanRow(const Call& call, int64_t row, const Columns& points, Plan& plan,
                 std::vector<std::vector<Shape>>& shapes) const {
    Shape first = call.inputs[0].shape(call.inputs[0].RowFor(row));
    if (decoding) {
      FL_ASSIGN_OR_RETURN(plan.file, ImageBytes(call.inputs[0], call.inputs[0].RowFor(row)));
      FL_ASSIGN_OR_RETURN(plan.header, ReadImageHeader(plan.file, decoding->options));
      first = {plan.header.height, plan.header.width, decoding->options.channels};
    } else {
      FL_RETURN_IF_ERROR(movables[0].Check(first));
    }
    const auto shape_of = [&](size_t i) -> const Shape& {
      return i == 0 ? first : call.inputs[i].shape(call.inputs[i].RowFor(row));
    };
    for (size_t i = 1; i < movables.size(); ++i)
      FL_RETURN_IF_ERROR(CheckFits(i, shape_of(i), first));

    const Size before = movables[0].SizeIn(first);
    for (int64_t number = 0; number < movables[0].CountDraws(first); ++number) {
      FL_ASSIGN_OR_RETURN(const Move move, Draw(before, ImageCall(call, row, number), points, row));
      plan.moves.push_back(move);
      if (move.framing.size() != plan.moves[0].framing.size())
        return BadSpec("it gives the images of a batch different sizes. Put it before batch");
    }
    FL_ASSIGN_OR_RETURN(Size after,
                        plan.moves.empty() ? SizeAfter(before) : plan.moves[0].framing.size());
    if (!IsKnown(after)) after = before;
    for (size_t i = 0; i < movables.size() && movables[i].has_pixels(); ++i)
      shapes[i].push_back(movables[i].Resized(shape_of(i), after));
    return OkStatus();
  }

  // Whether an operand can go with the first.
  Status CheckFits(size_t operand, const Shape& shape, const Shape& first) const {
    const Movable& movable = movables[operand];
    FL_RETURN_IF_ERROR(movable.Check(shape));
    if (movable.CountDraws(shape) != movables[0].CountDraws(first)) {
      return BadSpec(
          "it takes one image or clip with its targets, not {} and {}. Put it before batch",
          ToString(first), ToString(shape));
    }
    if (movable.has_pixels() && movable.SizeIn(shape) != movables[0].SizeIn(first)) {
      return BadData("{} and {} differ in height or width, so they can't be moved alike{}",
                     ToString(first), ToString(shape),
                     movable.is_image() ? ". Wrap a mask in fl.image.Mask" : "");
    }
    if (movable.role != Role::kKeypoints || NumValues(shape) == 0) return OkStatus();
    for (const MoveStep& step : steps) {
      const int64_t count = std::ssize(step.keypoint_order);
      if (count > 0 && (shape.size() < 2 || shape.end()[-2] != count))
        return BadSpec("keypoint_order is for {} points, but the shape is {}", count,
                       ToString(shape));
    }
    return OkStatus();
  }

  StatusOr<Size> SizeAfter(Size size) const {
    for (const MoveStep& step : steps) {
      FL_ASSIGN_OR_RETURN(size, step.size(size));
    }
    return size;
  }

  StatusOr<Move> Draw(Size size, const ImageCall& call, const Columns& points, int64_t row) const {
    std::span<const float> boxes;
    for (size_t i = movables.size(); i-- > 0;) {
      if (movables[i].role == Role::kBoxes) boxes = points[i].values<float>(row);
    }
    Move total(size);
    for (const MoveStep& step : steps) {
      ImageCall own = call;
      if (step.salt) own.salt = Mix(call.salt, *step.salt);
      Draws draws(own, step.seed);
      Move move(size);
      FL_ASSIGN_OR_RETURN(const Size after, step.size(size));
      step.edit(move, {size, after, boxes, draws});
      size = move.framing.size();
      if (!IsKnown(after)) FL_RETURN_IF_ERROR(CheckSize(size.height, size.width));
      if (move.warp) FL_RETURN_IF_ERROR(CheckWarp(move.warp->Inverse(), size));
      MovePoints(step, move, points, row);
      if (&step == steps.data()) {
        total = move;
      } else {
        total.framing.lines.Then(move.framing.lines);
        total.framing.columns.Then(move.framing.columns);
      }
    }
    return total;
  }

  void MovePoints(const MoveStep& step, const Move& move, const Columns& points,
                  int64_t row) const {
    for (size_t i = 0; i < movables.size(); ++i) {
      if (movables[i].role == Role::kBoxes) move.MoveBoxes(points[i].values<float>(row));
      if (movables[i].role != Role::kKeypoints) continue;
      const int64_t width = points[i].shape(row).back();
      move.MoveKeypoints(points[i].values<float>(row), width);
      if (move.framing.lines.mirrored || move.framing.columns.mirrored)
        ReorderKeypoints(step.keypoint_order, width, points[i].values<float>(row));
    }
  }

  Status MoveOperand(const Call& call, int64_t row, size_t operand, const Plan& plan,
                     const Column& output) const {
    const Movable& movable = movables[operand];
    const Column out = movable.Pictures(output, row);
    if (out.rows() == 0) return OkStatus();
    std::string fill;
    if (padding) {
      FL_ASSIGN_OR_RETURN(fill, FillPixel(padding->For(movable), out.dtype(), out.shape(0)[2]));
    }
    if (operand == 0 && decoding) {
      const Move& move = plan.moves[0];
      const bool resamples = !move.warp && !repeats_pixels();
      const Box needed = resamples ? NeededBox(move.framing) : plan.header.whole();
      FL_ASSIGN_OR_RETURN(const ImagePart part,
                          decoding->Decode(plan.file, plan.header, needed, call,
                                           resamples && Blends(move.framing)));
      return MovePixels(part, move, fill, out, call.memory);
    }
    const Column in = movable.Pictures(call.inputs[operand], call.inputs[operand].RowFor(row));
    const Box whole = {0, 0, in.shape(0)[0], in.shape(0)[1]};
    return ForEachAmongWorkers(in.rows(), [&](int64_t i) {
      Move move = plan.moves[i / (in.rows() / std::ssize(plan.moves))];
      if (!movable.is_image()) move.framing.filter = Filter::kNearest;
      return MovePixels({in.Row(i), whole}, move, fill, out.Row(i), call.memory);
    });
  }

  Status MovePixels(const ImagePart& source, const Move& move, std::string_view fill,
                    const Column& out, Allocator& memory) const {
    const Framing& framing = move.framing;
    if (move.warp) {
      Warp(source.pixels, move.warp->Inverse(), framing.filter, fill, out);
    } else if (repeats_pixels()) {
      const Range lines = framing.lines.kept;
      const Range columns = framing.columns.kept;
      CopyPadded(source.pixels, {lines.begin, columns.begin, lines.size, columns.size},
                 padding->mode, out);
    } else {
      return Resample(source, framing, out, memory, fill);
    }
    return OkStatus();
  }

  bool repeats_pixels() const { return padding && padding->mode != v1::PadAndCrop::CONSTANT; }

  // Whether one Framing can describe the steps of both.
  bool CanAbsorb(const Mover& next) const {
    // Fusing copies the steps, so without a limit a long chain would take quadratic time.
    constexpr size_t kMaxSteps = 8;
    return movables == next.movables && steps.size() < kMaxSteps &&
           steps[0].kind != MoveStep::Kind::kWarp &&
           next.steps[0].kind == MoveStep::Kind::kWindow && !repeats_pixels() &&
           !next.repeats_pixels() && (!padding || !next.padding || padding == next.padding);
  }

  // One for each operand, in the order of FindMovables.
  std::vector<Movable> movables;
  // Set if a decode_image step is fused in, so that the first operand is encoded images.
  std::optional<ImageDecoder> decoding;
  std::vector<MoveStep> steps;
  // That of all steps that pad.
  std::optional<Padding> padding;
};

// Joins a decode, a resize, and then crops, padding and flips, or some of them, so that only the
// pixels that the result needs are computed.
std::optional<Kernel> FuseMoves(const Kernel& first, std::optional<uint64_t> first_salt,
                                const Kernel& second, std::optional<uint64_t> second_salt) {
  if (auto clips = FuseWithDecodeVideo(first, first_salt, second, second_salt)) return clips;
  Mover fused = *second.run.target<Mover>();
  fused.steps[0].salt = second_salt;
  if (const auto* const earlier = first.run.target<Mover>()) {
    if (!earlier->CanAbsorb(fused)) return std::nullopt;
    fused.decoding = earlier->decoding;
    if (earlier->padding) fused.padding = earlier->padding;
    fused.steps.insert(fused.steps.begin(), earlier->steps.begin(), earlier->steps.end());
    if (first_salt) fused.steps[0].salt = first_salt;
  } else if (const auto* const decoder = first.run.target<ImageDecoder>();
             decoder != nullptr && decoder->is_plain() && fused.movables[0].is_image()) {
    fused.decoding = *decoder;
  } else {
    return std::nullopt;
  }
  Kernel kernel = second;
  kernel.run = std::move(fused);
  kernel.random = first.random || second.random;
  kernel.needs_stream_seed = first.needs_stream_seed || second.needs_stream_seed;
  return kernel;
}

StatusOr<LeafSpec> MovedLeaf(const MoveStep& step, const Movable& movable, const Operand& operand) {
  FL_RETURN_IF_ERROR(
      ExpectPixels(operand.dtype, movable.is_image() ? step.pixels : Pixels::kAnyType));
  if (operand.shape.has_rank()) FL_RETURN_IF_ERROR(movable.Check(operand.shape.dims()));
  if (!movable.has_pixels()) {
    if (operand.dtype == DType::kFloat32) return operand.leaf;
    return BadSpec("boxes and keypoints must be float32, not {}", NameOf(operand.dtype));
  }
  FL_RETURN_IF_ERROR(CheckChannels(Channels::kLast, operand));
  if (step.padding) {
    FL_RETURN_IF_ERROR(CheckFill(step.padding->For(movable), operand.dtype));
  }
  if (!operand.shape.has_rank()) return operand.leaf;
  FL_ASSIGN_OR_RETURN(const Size size, step.size(movable.SizeIn(operand.shape.dims())));
  LeafSpec leaf = operand.leaf;
  leaf.shape = PartialShape(movable.Resized(operand.shape.dims(), size));
  return leaf;
}

}  // namespace

StatusOr<Padding> Padding::FromProto(const v1::Fill& fill, v1::PadAndCrop::Mode mode) {
  if (!v1::PadAndCrop::Mode_IsValid(mode)) return BadSpec("mode is unknown");
  Padding padding = {
      {fill.image().begin(), fill.image().end()}, static_cast<double>(fill.mask()), mode};
  if (padding.image == std::vector{0.0}) padding.image.clear();
  return padding;
}

StatusOr<Kernel> MakeMoveKernel(MoveStep step, const KernelContext& context) {
  Kernel kernel = {.row_wise = true,
                   .takes_any_layout = true,
                   .composites = Kernel::Composites::kWhole,
                   .random = step.is_random,
                   .needs_stream_seed = step.is_random && !step.seed,
                   .moves_by_seed = step.is_random ? step.seed : std::nullopt,
                   .costly = true,
                   .fuse = FuseMoves};
  FL_ASSIGN_OR_RETURN(kernel.replaces, FindMovables(context));
  Mover mover = {.padding = step.padding};
  for (const size_t i : *kernel.replaces) {
    const Movable& movable = mover.movables.emplace_back(MovableOf(context, i));
    FL_ASSIGN_OR_RETURN(const LeafSpec leaf, MovedLeaf(step, movable, context.operands[i]));
    kernel.results.push_back({"", leaf});
    kernel.row_wise = kernel.row_wise && movable.is_image() && leaf.shape.has_rank() &&
                      leaf.shape.rank() > kImageRank;
  }
  const Movable& first = mover.movables[0];
  const PartialShape& images = kernel.results[0].spec.shape;
  if (first.is_image() && !mover.movables.back().is_image() && images.has_rank() &&
      images.rank() > kImageRank + (first.role == Role::kClip ? 1 : 0)) {
    return BadSpec("it takes one image or clip with its targets, not {}. Put it before batch",
                   images.ToString());
  }
  mover.steps = {std::move(step)};
  kernel.run = std::move(mover);
  return kernel;
}

}  // namespace feedline
