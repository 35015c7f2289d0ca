#include "core/kernels/image/decode_image.h"

#include <algorithm>

#include "core/base/shared_loops.h"
#include "core/kernels/image/resample.h"
#include "core/tensor/indices.h"
#include "core/tensor/spec_proto.h"

namespace feedline {
namespace {

// Converts pixels to uint16 or float32 with TensorFlow's arithmetic, in which only a format that
// may have 16 bits is first widened to them.
StatusOr<Column> ConvertDepth(const Column& image, DType dtype, bool is_widened,
                              Allocator& memory) {
  if (image.dtype() == dtype) return image;
  FL_ASSIGN_OR_RETURN(const Column deeper, Column::Allocate(dtype, image.layout(), memory));
  for (int64_t i = 0; i < image.layout().total(); ++i) {
    const int value = image.dtype() == DType::kUInt16
                          ? image.data<uint16_t>()[i]
                          : image.data<uint8_t>()[i] * (is_widened ? 257 : 1);
    if (dtype == DType::kUInt16) {
      deeper.data<uint16_t>()[i] = is_widened ? value : value * 256;
    } else {
      deeper.data<float>()[i] =
          static_cast<float>(value) * static_cast<float>(1.0 / (is_widened ? 65535 : 255));
    }
  }
  return deeper;
}

StatusOr<Column> Cut(const ImagePart& part, const Box& box, Allocator& memory) {
  if (part.box == box) return part.pixels;
  Framing framing(box.height, box.width);
  framing.lines.source.begin = box.top;
  framing.columns.source.begin = box.left;
  const Layout layout(1, {box.height, box.width, part.pixels.shape(0)[2]});
  FL_ASSIGN_OR_RETURN(const Column cut, Column::Allocate(part.pixels.dtype(), layout, memory));
  FL_RETURN_IF_ERROR(Resample(part, framing, cut, memory));
  return cut;
}

StatusOr<Column> DecodeAnimation(const ImageDecoder& decoder, std::string_view bytes,
                                 Allocator& memory) {
  FL_ASSIGN_OR_RETURN(const Column film, DecodeGifFrames(bytes, decoder.options, memory));
  if (decoder.frames != v1::DecodeImage::ONLY) return film;
  if (film.shape(0)[0] > 1) return BadData("the GIF has {} frames, not one", film.shape(0)[0]);
  return film.Relabeled(Layout(1, WithoutFirst(film.shape(0))));
}

StatusOr<Column> DecodeRow(const ImageDecoder& decoder, const Call& call, int64_t row) {
  FL_ASSIGN_OR_RETURN(const std::string_view bytes, ImageBytes(call.inputs[0], row));
  FL_ASSIGN_OR_RETURN(const ImageHeader header, ReadImageHeader(bytes, decoder.options));
  Box box = header.whole();
  if (call.inputs.size() == 2) {
    const Shape window = IntegersIn(call.inputs[1], row);
    if (window.size() != 4 || header.format != ImageFormat::kJpeg)
      return decoder.options.Unsuitable(BadData("a window is four integers, and needs a JPEG"));
    box = {window[0], window[1], window[2], window[3]};
  }
  Column image;
  if (header.format == ImageFormat::kGif && decoder.frames != v1::DecodeImage::FIRST) {
    FL_ASSIGN_OR_RETURN(image, DecodeAnimation(decoder, bytes, call.memory));
  } else {
    FL_ASSIGN_OR_RETURN(const ImagePart part, decoder.Decode(bytes, header, box, call));
    FL_ASSIGN_OR_RETURN(image, Cut(part, box, call.memory));
    if (decoder.frames == v1::DecodeImage::ALL)
      image = image.Relabeled(Layout(1, Prepend(1, image.shape(0))));
  }
  return ConvertDepth(image, decoder.dtype, MayHave16Bits(header.format), call.memory);
}

StatusOr<Kernel> BuildDecode(const v1::DecodeImage& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(1, 2));
  FL_RETURN_IF_ERROR(context.ExpectType(0, DType::kString, "the image's bytes"));
  if (context.operands.size() == 2) FL_RETURN_IF_ERROR(context.ExpectIntegers(1, "the window"));
  const int channels = spec.channels();
  const int ratio = spec.ratio() == 0 ? 1 : spec.ratio();
  FL_ASSIGN_OR_RETURN(const DType dtype, FromProto(spec.dtype(), DType::kUInt8));
  if (channels < 0 || channels == 2 || channels > 4)
    return BadSpec("channels is {}; use 1, 3 or 4, or 0 for as many as the file has", channels);
  if (ratio != 1 && ratio != 2 && ratio != 4 && ratio != 8)
    return BadSpec("ratio is {}; use 1, 2, 4 or 8", ratio);
  if (dtype != DType::kUInt8 && dtype != DType::kUInt16 && dtype != DType::kFloat32)
    return BadSpec("dtype is {}; use uint8, uint16 or float32", NameOf(dtype));
  if (!v1::DecodeImage::Frames_IsValid(spec.frames())) return BadSpec("frames is unknown");
  const int64_t max_pixels = spec.has_max_pixels() ? spec.max_pixels() : kDefaultMaxPixels;
  if (max_pixels < 1) return BadSpec("max_pixels is {}; use 1 or more", max_pixels);
  if (spec.cache_bytes() < 0)
    return BadSpec("cache_bytes is {}; use 0 or more", spec.cache_bytes());
  if (!context.operands[0].shape.IsCompatibleWith(PartialShape::Scalar())) {
    return BadSpec("it reads one string, not the shape {}. Decode before batching",
                   context.operands[0].shape.ToString());
  }
  const PartialShape shape =
      spec.frames() == v1::DecodeImage::ALL_OF_A_GIF
          ? PartialShape()
          : PartialShape::OfRank(spec.frames() == v1::DecodeImage::ALL ? 3 : 2)
                .WithLast(channels == 0 ? kUnknownSize : channels);
  const JpegOptions jpeg = {ratio, spec.fast_dct(), spec.plain_upscaling(),
                            spec.recover_truncated(),
                            spec.has_acceptable_fraction() ? spec.acceptable_fraction() : 1};
  const ImageOptions options = {.channels = channels,
                                .keep_depth = dtype != DType::kUInt8,
                                .tensorflow_rules = spec.tensorflow_rules(),
                                .exif_orientation = spec.exif_orientation(),
                                .max_pixels = max_pixels,
                                .jpeg = jpeg,
                                .rules = context.rules};
  auto cache = spec.cache_bytes() > 0 ? std::make_shared<ImageCache>(spec.cache_bytes()) : nullptr;
  return Kernel{.results = DenseResult(dtype, shape),
                .run = ImageDecoder{options, dtype, spec.frames(), std::move(cache)},
                .costly = true};
}

StatusOr<Columns> ReadShapes(const Call& call, bool exif_orientation, const Rules& rules) {
  FL_ASSIGN_OR_RETURN(const Column output, call.Allocate(DType::kInt32, {3}));
  for (int64_t row = 0; row < call.rows; ++row) {
    FL_ASSIGN_OR_RETURN(const std::string_view bytes, ImageBytes(call.inputs[0], row));
    FL_ASSIGN_OR_RETURN(const Shape shape, ReadImageShape(bytes, exif_orientation, rules));
    std::copy(shape.begin(), shape.end(), output.data<int32_t>(row));
  }
  return Columns{output};
}

StatusOr<Kernel> BuildShape(const v1::ImageShape& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(1));
  FL_RETURN_IF_ERROR(context.ExpectType(0, DType::kString, "the image's bytes"));
  return Kernel{.results = DenseResult(DType::kInt32, PartialShape({3})),
                .run = [exif_orientation = spec.exif_orientation(), rules = context.rules](
                           const Call& call) { return ReadShapes(call, exif_orientation, rules); }};
}

FL_REGISTER(Kernels::Add(BuildDecode) && Kernels::Add(BuildShape));

}  // namespace

StatusOr<Columns> ImageDecoder::operator()(const Call& call) const {
  Columns images(call.rows);
  const auto decode_row = [&](int64_t row) -> Status {
    FL_ASSIGN_OR_RETURN(images[row], DecodeRow(*this, call, row));
    return OkStatus();
  };
  FL_RETURN_IF_ERROR(ForEachAmongWorkers(call.rows, decode_row));
  FL_ASSIGN_OR_RETURN(const Column joined, Concatenate(images, call.results));
  return Columns{joined};
}

StatusOr<std::string_view> ImageBytes(const Column& input, int64_t row) {
  if (input.shape(row).empty()) return *input.data<std::string_view>(row);
  return BadData("it reads one string, not the shape {}. Decode before batching",
                 ToString(input.shape(row)));
}

}  // namespace feedline
