// Decodes AVIF images as Pillow does. A sequence gives its first frame.
#include <algorithm>
#include <array>
#include <memory>

#include <absl/strings/str_cat.h>
#include <avif/avif.h>

#include "core/formats/images/module_codec.h"

namespace feedline {
namespace {

using AvifDecoder = std::unique_ptr<avifDecoder, decltype(&avifDecoderDestroy)>;

absl::Status ExplainAvif(avifResult result) {
  if (result == AVIF_RESULT_OK) return absl::OkStatus();
  const std::string text = absl::StrCat("the AVIF can't be decoded: ", avifResultToString(result));
  if (result == AVIF_RESULT_OUT_OF_MEMORY) return absl::ResourceExhaustedError(text);
  if (result == AVIF_RESULT_NO_CODEC_AVAILABLE || result == AVIF_RESULT_NOT_IMPLEMENTED)
    return absl::UnimplementedError(text);
  return absl::InvalidArgumentError(text);
}

absl::StatusOr<AvifDecoder> OpenAvif(std::string_view bytes) {
  AvifDecoder decoder(avifDecoderCreate(), avifDecoderDestroy);
  // Many encoders get these two wrong.
  decoder->strictFlags &= ~(AVIF_STRICT_CLAP_VALID | AVIF_STRICT_PIXI_REQUIRED);
  decoder->ignoreExif = decoder->ignoreXMP = AVIF_TRUE;
  avifResult result = avifDecoderSetIOMemory(
      decoder.get(), reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  if (result == AVIF_RESULT_OK) result = avifDecoderParse(decoder.get());
  if (result != AVIF_RESULT_OK) return ExplainAvif(result);
  return decoder;
}

// The image is turned anticlockwise by some quarters, and then perhaps mirrored.
int OrientationOf(const avifImage& image) {
  constexpr std::array<std::array<int, 4>, 3> kByMirror = {
      {{1, 8, 3, 6}, {4, 5, 2, 7}, {2, 7, 4, 5}}};
  const bool is_turned = (image.transformFlags & AVIF_TRANSFORM_IROT) != 0;
  const bool is_mirrored = (image.transformFlags & AVIF_TRANSFORM_IMIR) != 0;
  const auto [axis] = image.imir;  // The field's name differs between releases of libavif.
  return kByMirror[is_mirrored ? 1 + axis % 2 : 0][is_turned ? image.irot.angle % 4 : 0];
}

absl::StatusOr<StoredImage> ReadAvifHeader(std::string_view bytes) {
  const absl::StatusOr<AvifDecoder> decoder = OpenAvif(bytes);
  if (!decoder.ok()) return decoder.status();
  const avifImage& image = *(*decoder)->image;
  return StoredImage{.height = image.height,
                     .width = image.width,
                     .channels = (*decoder)->alphaPresent != 0 ? 4 : 3,
                     .orientation = OrientationOf(image),
                     .working_bytes = int64_t{8} * image.height * image.width,
                     .is_lossy = true};
}

absl::Status DecodeAvif(std::string_view bytes, char* out) {
  const absl::StatusOr<AvifDecoder> opened = OpenAvif(bytes);
  if (!opened.ok()) return opened.status();
  avifDecoder& decoder = **opened;
  const uint32_t height = decoder.image->height;
  const uint32_t width = decoder.image->width;
  const bool has_alpha = decoder.alphaPresent != 0;
  // The coded frames must not be far larger than the header says. A grid's tiles may overhang.
  decoder.imageSizeLimit = static_cast<uint32_t>(
      std::clamp<uint64_t>(uint64_t{2} * height * width, 1 << 22, decoder.imageSizeLimit));
  if (const avifResult result = avifDecoderNextImage(&decoder); result != AVIF_RESULT_OK)
    return ExplainAvif(result);
  if (decoder.image->height != height || decoder.image->width != width)
    return absl::InvalidArgumentError("the AVIF's frame has another size than its header says");
  avifRGBImage rgb;
  avifRGBImageSetDefaults(&rgb, decoder.image);
  rgb.depth = 8;
  rgb.format = has_alpha ? AVIF_RGB_FORMAT_RGBA : AVIF_RGB_FORMAT_RGB;
  rgb.pixels = reinterpret_cast<uint8_t*>(out);
  rgb.rowBytes = width * (has_alpha ? 4 : 3);
  return ExplainAvif(avifImageYUVToRGB(decoder.image, &rgb));
}

}  // namespace

const ModuleCodec kFeedlineAvif = {ReadAvifHeader, DecodeAvif, nullptr};

}  // namespace feedline
