#include "core/kernels/image/images.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "core/base/arithmetic.h"

namespace feedline {
namespace {

Shape OneImage(const Shape& images) { return {images.end() - kImageRank, images.end()}; }

// This is a mistake in the spec and not damage, so that no element is skipped because of it.
Status MisplacedChannels(Channels expected, std::string_view image) {
  if (expected == Channels::kFirst) {
    return BadSpec(
        "an image of {} has its channels last, but this step takes them first. Leave out "
        "channels_first=True or to_channels_last",
        image);
  }
  return BadSpec(
      "an image of {} has its channels first, but this step takes them last. Move them only after "
      "it, or put to_channels_last before it; random_erasing and mix take channels_first=True",
      image);
}

StatusOr<Shape> MappedShape(const ImageMap& map, Shape images) {
  FL_RETURN_IF_ERROR(CheckImageShape(map.takes, images));
  if (!map.shape) return images;
  FL_ASSIGN_OR_RETURN(const Shape image, map.shape(OneImage(images)));
  std::copy(image.begin(), image.end(), images.end() - kImageRank);
  return images;
}

StatusOr<Column> MapImages(const ImageMap& map, const Column& input, Role role, const Call& call) {
  std::vector<Shape> shapes(call.rows);
  for (int64_t row = 0; row < call.rows; ++row) {
    FL_ASSIGN_OR_RETURN(shapes[row], MappedShape(map, input.shape(input.RowFor(row))));
  }
  FL_ASSIGN_OR_RETURN(
      const Column output,
      Column::Allocate(map.dtype.value_or(input.dtype()), Layout(std::move(shapes)), call.results));
  FL_RETURN_IF_ERROR(ForEachAmongWorkers(call.rows, [&](int64_t row) {
    const Column in = ImagesIn(input, input.RowFor(row));
    const Column out = ImagesIn(output, row);
    const int64_t frames = CountFrames(role, output.shape(row));
    return ForEachAmongWorkers(in.rows(), [&](int64_t i) {
      return map.fill(in.Row(i), out.Row(i), ImageCall(call, row, i / frames));
    });
  }));
  return output;
}

StatusOr<LeafSpec> MappedLeaf(const ImageMap& map, const Operand& images) {
  FL_RETURN_IF_ERROR(ExpectPixels(images.dtype, map.pixels));
  FL_RETURN_IF_ERROR(CheckChannels(map.takes, images));
  LeafSpec leaf = LeafSpec::Dense(map.dtype.value_or(images.dtype), images.shape);
  if (leaf.shape.has_rank()) {
    FL_ASSIGN_OR_RETURN(const Shape mapped, MappedShape(map, leaf.shape.dims()));
    leaf.shape = PartialShape(mapped);
  }
  leaf.hints.has_channels_first =
      map.gives ? map.gives == Channels::kFirst : images.leaf.hints.has_channels_first;
  leaf.hints.role = images.leaf.hints.role;
  return leaf;
}

}  // namespace

double Draws::LogUniform(Interval range) {
  return std::exp(Uniform({std::log(range.low), std::log(range.high)}));
}

// Marsaglia's polar method, which gives two at a time.
double Draws::Normal() {
  if (spare_normal_) return *std::exchange(spare_normal_, std::nullopt);
  while (true) {
    const double x = static_cast<int32_t>(Word()) * 0x1p-31;
    const double y = static_cast<int32_t>(Word()) * 0x1p-31;
    const double square = x * x + y * y;
    if (square >= 1 || square == 0) continue;
    const double scale = std::sqrt(-2 * std::log(square) / square);
    spare_normal_ = y * scale;
    return x * scale;
  }
}

// Marsaglia and Tsang's method.
double Draws::LogOfGamma(double shape) {
  const double boost = std::log(1 - Uniform()) / shape;
  const double d = shape + 1 - 1.0 / 3;
  while (true) {
    const double x = Normal();
    const double root = 1 + x / std::sqrt(9 * d);
    const double v = root * root * root;
    if (v > 0 && std::log(1 - Uniform()) < x * x / 2 + d - d * v + d * std::log(v))
      return std::log(d * v) + boost;
  }
}

Status CheckImageShape(Channels expected, const Shape& images) {
  if (images.size() >= kImageRank && std::count(images.end() - kImageRank, images.end(), 0) == 0)
    return CheckChannels(expected, images);
  return BadData("the shape {} is not that of images, which have a height, a width and channels{}",
                 ToString(images), images.size() == 2 ? ". Wrap a mask in fl.image.Mask" : "");
}

Column ImagesIn(const Column& column, int64_t row) {
  const Shape image = OneImage(column.shape(row));
  return column.Row(row).Relabeled(Layout(column.layout().size(row) / NumValues(image), image));
}

int64_t CountFrames(Role role, const Shape& images) {
  if (role != Role::kClip || images.size() == kImageRank) return 1;
  return std::max<int64_t>(images[images.size() - kImageRank - 1], 1);
}

bool IsImage(const KernelContext& context, size_t operand) {
  const LeafSpec& leaf = context.operands[operand].leaf;
  if (leaf.hints.role != Role::kNone) return leaf.hints.role == Role::kClip;
  return context.operands.size() == 1 ||
         (leaf.dtype != DType::kString &&
          (!leaf.shape.has_rank() || leaf.shape.rank() >= kImageRank));
}

StatusOr<Kernel> MakeImageKernel(ImageMap map, const KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(1, SIZE_MAX));
  Kernel kernel = {.replaces = std::vector<size_t>(),
                   .row_wise = true,
                   .takes_any_layout = true,
                   .costly = true};
  std::vector<Role> roles;
  for (size_t i = 0; i < context.operands.size(); ++i) {
    const Role role = context.operands[i].leaf.hints.role;
    if (map.moves_pixels &&
        (role == Role::kMask || role == Role::kBoxes || role == Role::kKeypoints)) {
      return BadSpec(
          "it shears and shifts at random, and takes no masks, boxes or keypoints. Use "
          "random_affine and color_jitter, which do");
    }
    const PartialShape& shape = context.operands[i].shape;
    const bool is_lone_picture =
        context.operands.size() == 1 && shape.has_rank() && shape.rank() >= kImageRank;
    if (!IsImage(context, i) && !is_lone_picture) continue;
    FL_ASSIGN_OR_RETURN(const LeafSpec leaf, MappedLeaf(map, context.operands[i]));
    kernel.row_wise = kernel.row_wise && leaf.shape.has_rank() && leaf.shape.rank() > kImageRank;
    kernel.results.push_back({"", leaf});
    kernel.replaces->push_back(i);
    roles.push_back(role);
  }
  // As in torchvision, a mask by itself is passed on too.
  if (roles.empty() && context.operands.size() > 1) return NoImage();
  kernel.run = [map = std::move(map), roles](const Call& call) -> StatusOr<Columns> {
    Columns outputs(roles.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      FL_ASSIGN_OR_RETURN(outputs[i], MapImages(map, call.inputs[i], roles[i], call));
    }
    return outputs;
  };
  return kernel;
}

StatusOr<Kernel> MakeRandomImageKernel(ImageMap map, Seed seed, const KernelContext& context) {
  FL_ASSIGN_OR_RETURN(Kernel kernel, MakeImageKernel(std::move(map), context));
  kernel.random = true;
  kernel.needs_stream_seed = !seed;
  return kernel;
}

Status NoImage() {
  return BadSpec(
      "none of its inputs is an image, with a height, a width and channels. Use decode_image "
      "first");
}

Status ExpectPixels(DType dtype, Pixels pixels) {
  if (dtype == DType::kString)
    return BadSpec("it takes pixels, not strings. Use decode_image first");
  if (dtype == DType::kUInt8 || pixels == Pixels::kAnyType ||
      (pixels != Pixels::kUInt8 && IsFloat(dtype)) ||
      (pixels == Pixels::kUInt16Too && dtype == DType::kUInt16))
    return OkStatus();
  return BadSpec("images must be uint8{}{}, not {}{}",
                 pixels == Pixels::kUInt16Too ? ", uint16" : "",
                 pixels == Pixels::kUInt8 ? "" : " or floats", NameOf(dtype),
                 IsFloat(dtype) ? "" : ". Wrap a mask in fl.image.Mask");
}

Status CheckFill(std::span<const double> values, DType dtype) {
  for (const double value : values) {
    const bool fits = IsFloat(dtype) || VisitDType(dtype, [&]<typename T>(T) {
                        return Convert<double>(Convert<T>(value)) == value;
                      });
    if (!fits) return BadSpec("fill is {}, which {} can't hold", value, NameOf(dtype));
  }
  return OkStatus();
}

StatusOr<std::string> FillPixel(std::span<const double> values, DType dtype, int64_t channels) {
  if (values.size() > 1 && std::ssize(values) != channels)
    return BadSpec("fill has {} values for {} channels; give one, or one for each", values.size(),
                   channels);
  std::string pixel(channels * SizeOf(dtype), '\0');
  VisitDType(dtype, [&]<typename T>(T) {
    for (int64_t i = 0; i < channels && !values.empty(); ++i) {
      const T value = Convert<T>(values[i % values.size()]);
      std::memcpy(&pixel[i * sizeof value], &value, sizeof value);
    }
  });
  return pixel;
}

StatusOr<Shape> GreyOrRgb(const Shape& image) {
  if (image[2] == 1 || image[2] == 3 || image[2] == kUnknownSize) return image;
  return BadData("the last axis of {} must be 1 or 3 channels", ToString(image));
}

Status CheckChannels(Channels expected, const Shape& images) {
  if (expected == Channels::kAnywhere || images.size() < kImageRank) return OkStatus();
  int64_t named = images.back();
  int64_t other = images[images.size() - kImageRank];
  if (expected == Channels::kFirst) std::swap(named, other);
  if (named <= 4 || (other != 1 && other != 3 && other != 4)) return OkStatus();
  return MisplacedChannels(expected, ToString(OneImage(images)));
}

Status CheckChannels(Channels expected, const Operand& images) {
  if (expected != Channels::kLast || !images.leaf.hints.has_channels_first) return OkStatus();
  return MisplacedChannels(expected, images.shape.ToString());
}

Status CheckSize(int64_t height, int64_t width) {
  if (height >= 1 && width >= 1 && SaturatingMultiply(height, width) <= kDefaultMaxPixels)
    return OkStatus();
  return BadData("the height and width would be {} x {}; use from 1 to {} pixels", height, width,
                 kDefaultMaxPixels);
}

Status CheckWithin(std::string_view field, double value, Interval allowed) {
  if (value >= allowed.low && value <= allowed.high) return OkStatus();
  return BadSpec("{} is {}; use {} to {}", field, value, allowed.low, allowed.high);
}

StatusOr<Filter> FilterFromProto(v1::Interpolation::Filter filter) {
  if (v1::Interpolation::Filter_IsValid(filter)) return static_cast<Filter>(filter);
  return BadSpec("filter is unknown");
}

StatusOr<Interval> IntervalFromProto(std::string_view field,
                                     const google::protobuf::RepeatedField<double>& given,
                                     Interval if_empty, Interval allowed) {
  if (given.empty()) return if_empty;
  if (given.size() == 2 && allowed.low <= given[0] && given[0] <= given[1] &&
      given[1] <= allowed.high)
    return Interval{given[0], given[1]};
  return BadSpec("{} must be two numbers from {} to {}, the smaller first", field, allowed.low,
                 allowed.high);
}

}  // namespace feedline
