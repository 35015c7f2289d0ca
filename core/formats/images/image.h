// Image files, told apart by their content. They give Pillow's pixels unless the options ask for
// TensorFlow's.
#pragma once

#include <optional>
#include <string_view>

#include "core/base/content_cache.h"
#include "core/base/rules.h"
#include "core/formats/jpeg/planes.h"
#include "core/tensor/box.h"
#include "core/tensor/column.h"

namespace feedline {

// The size at which Pillow refuses a file as a decompression bomb.
inline constexpr int64_t kDefaultMaxPixels = 178'956'970;

struct JpegOptions {
  int ratio = 1;
  bool fast_dct = false;
  bool plain_upscaling = false;
  bool recover_truncated = false;
  float acceptable_fraction = 1;
  // For a smaller file, libjpeg is done before our own decoder has made its tables. The pixels are
  // the same.
  int64_t least_bytes_to_decode_quickly = 4096;
};

struct ImageOptions {
  // Classifies the error of a sound file that can't be read as asked. It is damage only in an
  // imported graph, since TensorFlow lets it be ignored.
  Status Unsuitable(const Status& error) const {
    return rules.is_imported ? error : NotDamage(error);
  }

  // 0 means as many as the file has.
  int channels = 0;
  // If true, a 16-bit PNG, TIFF or Netpbm image gives uint16. Every other image gives uint8.
  bool keep_depth = false;
  bool tensorflow_rules = false;
  bool exif_orientation = false;
  int64_t max_pixels = kDefaultMaxPixels;
  JpegOptions jpeg;
  Rules rules;
  // For masks. A palette image gives its indices, and an image of one bit gives 0 and 1. Netpbm's
  // values are not scaled, and a TIFF may give int64. It needs `keep_depth`, and 0 `channels`.
  bool gives_numbers = false;
  // For a caller that can use ImagePart::planes.
  bool may_give_planes = false;
};

enum class ImageFormat : uint8_t { kJpeg, kPng, kWebp, kBmp, kGif, kNetpbm, kTiff, kAvif };

inline bool MayHave16Bits(ImageFormat format) {
  return format == ImageFormat::kPng || format == ImageFormat::kNetpbm ||
         format == ImageFormat::kTiff;
}

struct ImageHeader {
  Box whole() const { return {0, 0, height, width}; }

  ImageFormat format = ImageFormat::kJpeg;
  int64_t height = 0;
  int64_t width = 0;
  // Whether the format's decoder can give this image as one channel by itself.
  bool has_grey = false;
  // EXIF's number. 1 is upright.
  int orientation = 1;
  // As many as the file has. A palette counts as its colours.
  int channels = 3;
  bool is_lossy = false;
};

struct ImagePart {
  // One row of [height, width, channels].
  Column pixels;
  // Where the pixels lie in the whole image.
  Box box;
  // May take the place of `pixels`. A resize converts these as it goes, so that the whole part is
  // never held as RGB.
  std::optional<jpeg::Planes> planes = std::nullopt;
};

// The header gives the size of the decoded image. Fails for an image of more than `max_pixels`.
StatusOr<ImageHeader> ReadImageHeader(std::string_view bytes, const ImageOptions& options);

// Decodes a part of the image that covers `wanted`. A GIF gives its first frame. Except under
// TensorFlow's rules, the pixels and the errors are those that decoding the whole image would give.
// `indexes`, if there are any, make a JPEG quicker to decode again.
StatusOr<ImagePart> DecodeImage(std::string_view bytes, const ImageHeader& header,
                                const ImageOptions& options, const Box& wanted,
                                Allocator& allocator, ContentCache* indexes = nullptr);

// One row of [frames, height, width, 3]. `max_pixels` is for all frames together.
StatusOr<Column> DecodeGifFrames(std::string_view bytes, const ImageOptions& options,
                                 Allocator& allocator);

// Height, width and channels, from the header alone. In an imported graph it takes only a JPEG.
StatusOr<Shape> ReadImageShape(std::string_view bytes, bool exif_orientation, const Rules& rules);

// The bytes of a PNG file with the pixels of a uint8 image of [height, width, 3].
StatusOr<std::string> EncodePng(const Column& image);

}  // namespace feedline
