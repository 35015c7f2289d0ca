// TIFF and AVIF, through the module that has their libraries.
#include "core/base/module.h"
#include "core/formats/images/image_codecs.h"
#include "core/formats/images/module_codec.h"

namespace feedline {
namespace {

StatusOr<const ModuleCodec*> CodecOf(ImageFormat format) {
  static const auto& tiff = *new StatusOr<void*>(FindInModule("images", "kFeedlineTiff"));
  static const auto& avif = *new StatusOr<void*>(FindInModule("images", "kFeedlineAvif"));
  FL_ASSIGN_OR_RETURN(const void* const codec, format == ImageFormat::kTiff ? tiff : avif);
  return static_cast<const ModuleCodec*>(codec);
}

Status FromModule(const Status& status) {
  if (status.ok()) return status;
  const ErrorMaker make = absl::IsUnimplemented(status)       ? BadSpec
                          : absl::IsResourceExhausted(status) ? OverLimit
                                                              : BadData;
  return make("{}", MessageOf(status));
}

StatusOr<StoredImage> ReadStoredImage(std::string_view bytes, ImageFormat format) {
  FL_ASSIGN_OR_RETURN(const ModuleCodec* const codec, CodecOf(format));
  const StatusOr<StoredImage> image = codec->read_header(bytes);
  return image.ok() ? image : FromModule(image.status());
}

}  // namespace

StatusOr<ImageHeader> ReadModuleHeader(std::string_view bytes, ImageFormat format,
                                       const ImageOptions& options) {
  FL_ASSIGN_OR_RETURN(const StoredImage image, ReadStoredImage(bytes, format));
  // Pillow always turns a TIFF upright.
  const bool is_turned = options.exif_orientation || format == ImageFormat::kTiff;
  return ImageHeader{format,
                     image.height,
                     image.width,
                     image.channels <= 2,
                     is_turned ? image.orientation : 1,
                     image.channels,
                     image.is_lossy};
}

StatusOr<Column> DecodeInModule(std::string_view bytes, ImageFormat format,
                                const ImageOptions& options, Allocator& allocator) {
  FL_ASSIGN_OR_RETURN(const ModuleCodec* const codec, CodecOf(format));
  FL_ASSIGN_OR_RETURN(const StoredImage image, ReadStoredImage(bytes, format));
  FL_ASSIGN_OR_RETURN(const auto charge, allocator.Reserve(image.working_bytes));
  if (options.gives_numbers && image.has_numbers) {
    FL_ASSIGN_OR_RETURN(
        const Column numbers,
        Column::Allocate(DType::kInt64, Layout(1, {image.height, image.width, 1}), allocator));
    FL_RETURN_IF_ERROR(FromModule(codec->decode_numbers(bytes, numbers.data<int64_t>())));
    return numbers;
  }
  FL_ASSIGN_OR_RETURN(
      const Column pixels,
      Column::Allocate(image.has_16_bits ? DType::kUInt16 : DType::kUInt8,
                       Layout(1, {image.height, image.width, image.channels}), allocator));
  FL_RETURN_IF_ERROR(FromModule(codec->decode(bytes, pixels.bytes())));
  return FitToOptions(pixels, options, allocator);
}

}  // namespace feedline
