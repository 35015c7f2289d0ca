// The geometric kernels that scale an image.
#include <algorithm>
#include <cmath>

#include "core/kernels/image/mover.h"
#include "core/tensor/indices.h"

namespace feedline {
namespace {

void Scale(Move& move, Size size, Filter filter) {
  move.framing.lines.scaled = move.framing.lines.kept.size = size.height;
  move.framing.columns.scaled = move.framing.columns.kept.size = size.width;
  move.framing.filter = filter;
}

MoveStep ResizeStep() { return {.kind = MoveStep::Kind::kResize, .pixels = Pixels::kUInt16Too}; }

// Rounds as torchvision's Resize does. Either length may be 0, for none.
Size WithSides(int64_t shorter, int64_t max_longer, Size size) {
  if (shorter != 0) {
    const int64_t old = std::min(size.height, size.width);
    size = {size.height * shorter / old, size.width * shorter / old};
  }
  const int64_t longer = std::max(size.height, size.width);
  if (max_longer == 0 || (shorter != 0 && longer <= max_longer)) return size;
  return {std::max<int64_t>(size.height * max_longer / longer, 1),
          std::max<int64_t>(size.width * max_longer / longer, 1)};
}

StatusOr<Size> CheckedWithSides(int64_t shorter, int64_t max_longer, Size size) {
  if (!IsKnown(size)) return kUnknownImageSize;
  FL_RETURN_IF_ERROR(CheckSize(size.height, size.width));
  const Size scaled = WithSides(shorter, max_longer, size);
  FL_RETURN_IF_ERROR(CheckSize(scaled.height, scaled.width));
  return scaled;
}

StatusOr<Kernel> BuildResizeImage(const v1::ResizeImage& spec, KernelContext& context) {
  FL_ASSIGN_OR_RETURN(const Filter filter, FilterFromProto(spec.filter()));
  const int64_t side = spec.shorter_side();
  const bool keeps_ratio = side != 0 || spec.max_size() != 0;
  if (keeps_ratio == (spec.height() != 0 || spec.width() != 0))
    return BadSpec("give either height and width, or shorter_side, max_size or both");
  FL_RETURN_IF_ERROR(CheckWithin("max_size", spec.max_size(), kLengths));
  if (side != 0) FL_RETURN_IF_ERROR(At("shorter_side", CheckSize(side, side)));
  MoveStep step = ResizeStep();
  step.size = std::bind_front(CheckedWithSides, side, spec.max_size());
  if (!keeps_ratio) {
    FL_ASSIGN_OR_RETURN(step.size, FixedSize(spec));
  }
  step.edit = [filter](Move& move, const MoveContext& known) { Scale(move, known.after, filter); };
  return MakeMoveKernel(std::move(step), context);
}

Size DrawSize(const v1::RandomResize& spec, Size size, Draws& draws) {
  if (const auto& range = spec.shorter_side_range(); !range.empty())
    return WithSides(range[0] + draws.Below(range[1] - range[0]), 0, size);
  const auto height = static_cast<double>(size.height);
  const auto width = static_cast<double>(size.width);
  double factor = 0;
  if (spec.scale().empty()) {
    const auto chosen = static_cast<int>(draws.Below(spec.shorter_sides_size()));
    factor = spec.shorter_sides(chosen) / std::min(height, width);
    if (spec.max_size() != 0) factor = std::min(factor, spec.max_size() / std::max(height, width));
  } else {
    factor = std::min(spec.height() / height, spec.width() / width) *
             draws.Uniform({spec.scale(0), spec.scale(1)});
  }
  return {std::max<int64_t>(static_cast<int64_t>(height * factor), 1),
          std::max<int64_t>(static_cast<int64_t>(width * factor), 1)};
}

StatusOr<Kernel> BuildRandomResize(const v1::RandomResize& spec, KernelContext& context) {
  FL_ASSIGN_OR_RETURN(const Filter filter, FilterFromProto(spec.filter()));
  const auto& range = spec.shorter_side_range();
  const std::array is_empty = {spec.shorter_sides().empty(), range.empty(), spec.scale().empty()};
  if (std::count(is_empty.begin(), is_empty.end(), false) != 1)
    return BadSpec("set one of shorter_sides, shorter_side_range and scale");
  if (!range.empty() && (range.size() != 2 || range[0] >= range[1]))
    return BadSpec("the range of the shorter side must be two numbers, the smaller first");
  for (const int side : range.empty() ? spec.shorter_sides() : range)
    FL_RETURN_IF_ERROR(At("the shorter side", CheckSize(side, side)));
  FL_RETURN_IF_ERROR(CheckWithin("max_size", spec.max_size(), kLengths));
  if (!spec.scale().empty()) {
    FL_RETURN_IF_ERROR(IntervalFromProto("scale", spec.scale(), {}, {0, 100}).status());
    FL_RETURN_IF_ERROR(CheckSize(spec.height(), spec.width()));
  }
  MoveStep step = ResizeStep();
  step.size = [](Size) { return kUnknownImageSize; };
  step.edit = [spec, filter](Move& move, const MoveContext& known) {
    Scale(move, DrawSize(spec, known.before, known.draws), filter);
  };
  step.is_random = true;
  step.seed = SeedOf(spec);
  return MakeMoveKernel(std::move(step), context);
}

// Tries ten times for a box that fits, and then takes the largest central one within `ratio`.
Box DrawCrop(Size image, Interval scale, Interval ratio, Draws& draws) {
  const auto height = static_cast<double>(image.height);
  const auto width = static_cast<double>(image.width);
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = height * width * draws.Uniform(scale);
    const double aspect = draws.LogUniform(ratio);
    Box box = {.height = RoundToEven(std::sqrt(area / aspect)),
               .width = RoundToEven(std::sqrt(area * aspect))};
    if (box.height < 1 || box.width < 1 || box.height > image.height || box.width > image.width)
      continue;
    box.top = draws.Below(image.height - box.height + 1);
    box.left = draws.Below(image.width - box.width + 1);
    return box;
  }
  Size size = image;
  if (width / height < ratio.low)
    size.height = std::max<int64_t>(RoundToEven(width / ratio.low), 1);
  if (width / height > ratio.high)
    size.width = std::max<int64_t>(RoundToEven(height * ratio.high), 1);
  return {(image.height - size.height) / 2, (image.width - size.width) / 2, size.height,
          size.width};
}

StatusOr<Kernel> BuildRandomResizedCrop(const v1::RandomResizedCrop& spec, KernelContext& context) {
  FL_ASSIGN_OR_RETURN(const Filter filter, FilterFromProto(spec.filter()));
  FL_ASSIGN_OR_RETURN(const Interval scale,
                      IntervalFromProto("scale", spec.scale(), {0.08, 1}, {0, 100}));
  FL_ASSIGN_OR_RETURN(const Interval ratio,
                      IntervalFromProto("ratio", spec.ratio(), {3.0 / 4, 4.0 / 3}, kAspectRatios));
  MoveStep step = ResizeStep();
  FL_ASSIGN_OR_RETURN(step.size, FixedSize(spec));
  step.edit = [=](Move& move, const MoveContext& known) {
    const Box box = DrawCrop(known.before, scale, ratio, known.draws);
    move.framing.lines.source = {box.top, box.height};
    move.framing.columns.source = {box.left, box.width};
    Scale(move, known.after, filter);
  };
  step.is_random = true;
  step.seed = SeedOf(spec);
  return MakeMoveKernel(std::move(step), context);
}

StatusOr<std::vector<Size>> BucketsFromProto(const google::protobuf::RepeatedField<int>& sizes) {
  if (sizes.empty() || sizes.size() % 2 != 0)
    return BadSpec("sizes must have a height and a width for each bucket");
  std::vector<Size> buckets;
  for (int i = 0; i < sizes.size(); i += 2) {
    FL_RETURN_IF_ERROR(At("sizes", CheckSize(sizes[i], sizes[i + 1])));
    buckets.push_back({sizes[i], sizes[i + 1]});
  }
  return buckets;
}

// The first of the buckets for which the least must be cropped.
int64_t NearestBucket(const std::vector<Size>& buckets, Size image) {
  const auto mismatch = [&](Size bucket) {
    const double a = static_cast<double>(image.width) * static_cast<double>(bucket.height);
    const double b = static_cast<double>(image.height) * static_cast<double>(bucket.width);
    return std::max(a, b) / std::min(a, b);
  };
  return std::min_element(buckets.begin(), buckets.end(),
                          [&](Size a, Size b) { return mismatch(a) < mismatch(b); }) -
         buckets.begin();
}

// The least size of the image's aspect ratio that covers the bucket.
Size Covering(Size image, Size bucket) {
  const auto height = static_cast<double>(image.height);
  const auto width = static_cast<double>(image.width);
  const double factor = std::max(static_cast<double>(bucket.height) / height,
                                 static_cast<double>(bucket.width) / width);
  return {RoundToEven(height * factor), RoundToEven(width * factor)};
}

StatusOr<Kernel> BuildResizeToBucket(const v1::ResizeToBucket& spec, KernelContext& context) {
  FL_ASSIGN_OR_RETURN(const Filter filter, FilterFromProto(spec.filter()));
  FL_ASSIGN_OR_RETURN(const std::vector<Size> buckets, BucketsFromProto(spec.sizes()));
  MoveStep step = ResizeStep();
  step.size = [buckets](Size size) -> StatusOr<Size> {
    if (!IsKnown(size)) return buckets.size() == 1 ? buckets[0] : kUnknownImageSize;
    FL_RETURN_IF_ERROR(CheckSize(size.height, size.width));
    const Size bucket = buckets[NearestBucket(buckets, size)];
    const Size scaled = Covering(size, bucket);
    FL_RETURN_IF_ERROR(CheckSize(scaled.height, scaled.width));
    return bucket;
  };
  step.edit = [filter, at_random = spec.random_crop()](Move& move, const MoveContext& known) {
    Scale(move, Covering(known.before, known.after), filter);
    const auto crop = [&](AxisFraming& axis, int64_t size) {
      axis.kept = at_random ? Range{known.draws.Below(axis.scaled - size + 1), size}
                            : Central(size, axis.scaled);
    };
    crop(move.framing.lines, known.after.height);
    crop(move.framing.columns, known.after.width);
  };
  step.is_random = spec.random_crop();
  step.seed = SeedOf(spec);
  return MakeMoveKernel(std::move(step), context);
}

StatusOr<Kernel> BuildAspectBucket(const v1::AspectBucket& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(1));
  FL_RETURN_IF_ERROR(context.ExpectIntegers(0, "the image's shape"));
  FL_ASSIGN_OR_RETURN(const std::vector<Size> buckets, BucketsFromProto(spec.sizes()));
  const auto run = [buckets](const Call& call) -> StatusOr<Columns> {
    FL_ASSIGN_OR_RETURN(const Column output, call.Allocate(DType::kInt64, {}));
    for (int64_t row = 0; row < call.rows; ++row) {
      const Shape shape = IntegersIn(call.inputs[0], row);
      if (shape.size() < 2 || shape.size() > 3 || shape[0] < 1 || shape[1] < 1)
        return BadData("{} is not a height and a width, and perhaps channels", ToString(shape));
      *output.data<int64_t>(row) = NearestBucket(buckets, {shape[0], shape[1]});
    }
    return Columns{output};
  };
  return Kernel{.results = DenseResult(DType::kInt64, PartialShape::Scalar()), .run = run};
}

FL_REGISTER(Kernels::Add(BuildResizeImage) && Kernels::Add(BuildRandomResize) &&
            Kernels::Add(BuildRandomResizedCrop) && Kernels::Add(BuildResizeToBucket) &&
            Kernels::Add(BuildAspectBucket));

}  // namespace
}  // namespace feedline
