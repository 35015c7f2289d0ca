// Code that the kernels of image.proto have in common.
#pragma once

#include <functional>
#include <optional>

#include "core/base/hash.h"
#include "core/base/shared_loops.h"
#include "core/kernels/framework/kernel.h"
#include "core/kernels/image/resample.h"
#include "core/kernels/image/separable.h"
#include "feedline/v1/image.pb.h"

namespace feedline {

inline constexpr size_t kImageRank = 3;

// What a kernel needs of its Call to process one image.
struct ImageCall {
  // `number` is the image's index within the row. The frames of a clip share one.
  ImageCall(const Call& call, int64_t row, int64_t number)
      : memory(call.memory),
        stream_seed(call.stream_seed),
        salt(call.salt),
        key(call.row_keys.empty() ? 0 : Mix(call.row_keys[row], number)) {}

  Allocator& memory;
  uint64_t stream_seed;
  uint64_t salt;
  uint64_t key;
};

// A step's own seed. Absent if the step uses the stream's seed.
using Seed = std::optional<uint64_t>;

template <typename Spec>
Seed SeedOf(const Spec& spec) {
  return spec.has_seed() ? Seed(spec.seed()) : std::nullopt;
}

struct Interval {
  double low;
  double high;
};

// The random numbers of one step for one image.
class Draws {
 public:
  Draws(const ImageCall& call, Seed seed)
      : words_({Mix(seed.value_or(call.stream_seed), call.salt), call.key}) {}

  uint32_t Word() { return words_.Word(drawn_++); }
  // In [0, 1).
  double Uniform() { return static_cast<double>(Pair() >> 11) * 0x1p-53; }
  double Uniform(Interval range) { return range.low + Uniform() * (range.high - range.low); }
  double LogUniform(Interval range);
  double Normal();
  // The logarithm of a draw from a gamma distribution, which itself could underflow.
  double LogOfGamma(double shape);
  int64_t Below(int64_t count) { return static_cast<int64_t>(Pair() % count); }
  bool Chance(double probability) { return Uniform() < probability; }

 private:
  uint64_t Pair() {
    const uint64_t high = Word();
    return high << 32 | Word();
  }

  Philox words_;
  uint64_t drawn_ = 0;
  std::optional<double> spare_normal_;
};

// Where a kernel looks for an image's channels.
enum class Channels : uint8_t { kLast, kFirst, kAnywhere };

inline Channels ChannelsFor(bool channels_first) {
  return channels_first ? Channels::kFirst : Channels::kLast;
}

// Both overloads refuse images whose channels are at the wrong end. The first judges by the shape,
// whose sizes may be unknown, and the second by the steps that made the operand.
Status CheckChannels(Channels expected, const Shape& images);
Status CheckChannels(Channels expected, const Operand& images);

// Fails unless the last three axes can be those of an image.
Status CheckImageShape(Channels expected, const Shape& images);
// A view of `row` that has one row for each of its images.
Column ImagesIn(const Column& column, int64_t row);
// How many consecutive images share their random numbers.
int64_t CountFrames(Role role, const Shape& images);

// Whether the operand is an image, and not something that goes with one.
bool IsImage(const KernelContext& context, size_t operand);
Status NoImage();

enum class Pixels : uint8_t { kUInt8, kUInt8OrFloat, kUInt16Too, kAnyType };

Status ExpectPixels(DType dtype, Pixels pixels);

// A kernel that transforms each image separately, and passes its other operands on. An image is the
// last three axes of an operand.
struct ImageMap {
  Pixels pixels = Pixels::kUInt8;
  // The results' type, if it is not that of the operands.
  std::optional<DType> dtype;
  // Maps an image's shape to the result's. During inference, sizes may be unknown. If null, the
  // shape stays the same.
  std::function<StatusOr<Shape>(const Shape&)> shape;
  // Writes the result. Each column has one row, which is one image that is not empty.
  std::function<Status(const Column& in, const Column& out, const ImageCall&)> fill;
  Channels takes = Channels::kLast;
  // If absent, the channels stay where they are.
  std::optional<Channels> gives;
  // It may shift or turn the pixels, so that masks, boxes and keypoints would no longer fit.
  bool moves_pixels = false;
};

StatusOr<Kernel> MakeImageKernel(ImageMap map, const KernelContext& context);
StatusOr<Kernel> MakeRandomImageKernel(ImageMap map, Seed seed, const KernelContext& context);

// An ImageMap::shape that keeps the shape, but requires 1 or 3 channels.
StatusOr<Shape> GreyOrRgb(const Shape& image);

// The sizes of an image, in a form that suits channels both first and last.
struct ImageAxes {
  ImageAxes(const Shape& image, bool channels_first)
      : planes(channels_first ? image[0] : 1),
        height(image[channels_first ? 1 : 0]),
        width(image[channels_first ? 2 : 1]),
        depth(channels_first ? 1 : image[2]) {}

  // Calls `visit(first, count)` for each run of values in `box`.
  template <typename Visit>
  void ForEachRun(const Box& box, const Visit& visit) const {
    for (int64_t plane = 0; plane < planes; ++plane) {
      for (int64_t y = box.top; y < box.top + box.height; ++y)
        visit(((plane * height + y) * width + box.left) * depth, box.width * depth);
    }
  }

  int64_t planes;
  int64_t height;
  int64_t width;
  int64_t depth;
};

// The bytes of a pixel that has the values of Fill.image. They must have passed CheckFill.
StatusOr<std::string> FillPixel(std::span<const double> values, DType dtype, int64_t channels);
// Fails unless the pixels of `dtype` can have these values.
Status CheckFill(std::span<const double> values, DType dtype);

// Checks of a spec's fields.
Status CheckSize(int64_t height, int64_t width);
Status CheckWithin(std::string_view field, double value, Interval allowed);
StatusOr<Filter> FilterFromProto(v1::Interpolation::Filter filter);
StatusOr<Interval> IntervalFromProto(std::string_view field,
                                     const google::protobuf::RepeatedField<double>& given,
                                     Interval if_empty, Interval allowed);

inline constexpr Interval kFractions = {0, 1};
inline constexpr Interval kAspectRatios = {1e-6, 1e6};
inline constexpr Interval kByteValues = {0, 255};
inline constexpr Interval kLengths = {0, 1e6};

}  // namespace feedline
