// The normalize and move_channels kernels, which turn pixels into a model's input.
#include <algorithm>
#include <cmath>

#include "core/kernels/image/images.h"
#include "core/tensor/copy.h"
#include "core/tensor/spec_proto.h"

namespace feedline {
namespace {

constexpr int64_t kLevels = 256;

Shape ChannelsFirst(const Shape& image) { return {image[2], image[0], image[1]}; }
Shape ChannelsLast(const Shape& image) { return {image[1], image[2], image[0]}; }

double ForChannel(const google::protobuf::RepeatedField<double>& values, int channel,
                  double if_empty) {
  return values.empty() ? if_empty : values[values.size() == 1 ? 0 : channel];
}

// What the pixels are divided by.
double FullScale(const v1::Normalize& spec, DType pixels) {
  if (spec.scaling() == v1::Normalize::NONE || IsFloat(pixels)) return 1;
  return pixels == DType::kUInt8 ? 255 : 65535;
}

// Makes lookup tables of the result for each pixel value: one row for each channel, or one for all.
StatusOr<Column> MakeTables(const v1::Normalize& spec, DType dtype) {
  constexpr int kMaxChannels = 1024;
  const int channels = std::max({spec.mean().size(), spec.std().size(), 1});
  if (channels > kMaxChannels || (spec.mean().size() > 1 && spec.mean().size() != channels) ||
      (spec.std().size() > 1 && spec.std().size() != channels)) {
    return BadSpec(
        "mean has {} values and std has {}; give one, or one for each of up to {} channels",
        spec.mean().size(), spec.std().size(), kMaxChannels);
  }
  FL_ASSIGN_OR_RETURN(const Column tables,
                      Column::Allocate(dtype, Layout(channels, {kLevels}), Heap()));
  for (int channel = 0; channel < channels; ++channel) {
    const double mean = ForChannel(spec.mean(), channel, 0);
    const double deviation = ForChannel(spec.std(), channel, 1);
    if (!std::isfinite(mean) || !std::isfinite(deviation) || deviation == 0)
      return BadSpec("mean and std must be finite, and std not 0");
    VisitPixelType(dtype, [&]<typename T>(T) {
      for (int level = 0; level < kLevels; ++level)
        tables.data<T>(channel)[level] =
            Convert<T>((level / FullScale(spec, DType::kUInt8) - mean) / deviation);
    });
  }
  return tables;
}

template <typename T>
void LookUp(const Column& in, const Column& tables, bool channels_first, T* out) {
  const int64_t channels = in.shape(0)[2];
  const int64_t pixels = in.shape(0)[0] * in.shape(0)[1];
  const int64_t step = channels_first ? 1 : channels;
  for (int64_t channel = 0; channel < channels; ++channel) {
    const T* const table = tables.data<T>(tables.RowFor(channel));
    const uint8_t* const from = in.data<uint8_t>() + channel;
    T* const to = out + (channels_first ? channel * pixels : channel);
#pragma GCC unroll 4
    for (int64_t i = 0; i < pixels; ++i) to[i * step] = table[from[i * channels]];
  }
}

// For pixels that have too many values for a table.
template <typename T>
void Standardize(const Column& in, const v1::Normalize& spec, T* out) {
  const int64_t channels = in.shape(0)[2];
  const int64_t pixels = in.shape(0)[0] * in.shape(0)[1];
  const int64_t step = spec.channels_first() ? 1 : channels;
  const double full = FullScale(spec, in.dtype());
  VisitPixelType(in.dtype(), [&]<typename Pixel>(Pixel) {
    for (int channel = 0; channel < channels; ++channel) {
      const double mean = ForChannel(spec.mean(), channel, 0);
      const double deviation = ForChannel(spec.std(), channel, 1);
      const Pixel* const from = in.data<Pixel>() + channel;
      T* const to = out + (spec.channels_first() ? channel * pixels : channel);
      for (int64_t i = 0; i < pixels; ++i)
        to[i * step] = Convert<T>((Convert<double>(from[i * channels]) / full - mean) / deviation);
    }
  });
}

StatusOr<Kernel> BuildNormalize(const v1::Normalize& spec, KernelContext& context) {
  if (!v1::Normalize::Scaling_IsValid(spec.scaling())) return BadSpec("scaling is unknown");
  for (size_t i = 0; i < context.operands.size(); ++i) {
    const DType pixels = context.operands[i].dtype;
    if (spec.scaling() == v1::Normalize::INTEGERS && IsImage(context, i) && IsFloat(pixels)) {
      return BadSpec(
          "images must be uint8 or uint16, not {}, whose range is unknown. To subtract the mean "
          "from floats as they are, pass scale=False",
          NameOf(pixels));
    }
  }
  FL_ASSIGN_OR_RETURN(const DType dtype, FromProto(spec.dtype(), DType::kFloat32));
  if (!IsFloat(dtype)) return BadSpec("dtype is {}; use a float type", NameOf(dtype));
  FL_ASSIGN_OR_RETURN(const Column tables, MakeTables(spec, dtype));
  const bool channels_first = spec.channels_first();
  const auto shape = [=, channels = tables.rows()](const Shape& image) -> StatusOr<Shape> {
    if (channels > 1 && image[2] != kUnknownSize && image[2] != channels) {
      return BadData("mean and std are for {} channels, which is not the last axis of {}", channels,
                     ToString(image));
    }
    return channels_first ? ChannelsFirst(image) : image;
  };
  const auto fill = [=](const Column& in, const Column& out, const ImageCall&) {
    VisitPixelType(dtype, [&]<typename T>(T) {
      if constexpr (!std::is_integral_v<T>) {
        if (in.dtype() == DType::kUInt8) return LookUp(in, tables, channels_first, out.data<T>());
        Standardize(in, spec, out.data<T>());
      }
    });
    return OkStatus();
  };
  ImageMap map = {Pixels::kUInt16Too, dtype, shape, fill};
  if (channels_first) map.gives = Channels::kFirst;
  if (!channels_first && tables.rows() == 1) map.takes = Channels::kAnywhere;
  return MakeImageKernel(std::move(map), context);
}

StatusOr<Kernel> BuildMove(const v1::MoveChannels& spec, KernelContext& context) {
  const bool to_last = spec.to_last();
  // Copies channel by channel in both directions, so that the inner loop is the long one.
  const auto fill = [to_last](const Column& in, const Column& out, const ImageCall&) {
    const Shape& planes = (to_last ? in : out).shape(0);
    const Shape planar = StepsOf(planes);
    const Shape packed = ChannelsFirst(StepsOf(ChannelsLast(planes)));
    CopyBox(planes, SizeOf(in.dtype()), in.bytes(), to_last ? planar : packed, out.bytes(),
            to_last ? packed : planar);
    return OkStatus();
  };
  return MakeImageKernel({Pixels::kAnyType, std::nullopt, to_last ? ChannelsLast : ChannelsFirst,
                          fill, ChannelsFor(to_last), ChannelsFor(!to_last)},
                         context);
}

FL_REGISTER(Kernels::Add(BuildNormalize) && Kernels::Add(BuildMove));

}  // namespace
}  // namespace feedline
