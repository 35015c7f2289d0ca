// What image.cc needs of each format. Sizes and boxes are as stored, before any EXIF orientation.
#pragma once

#include "core/formats/images/image.h"

namespace feedline {

StatusOr<ImageHeader> ReadJpegHeader(std::string_view bytes, const ImageOptions& options);
StatusOr<ImageHeader> ReadPngHeader(std::string_view bytes, const ImageOptions& options);
StatusOr<ImageHeader> ReadWebpHeader(std::string_view bytes, const ImageOptions& options);
StatusOr<ImageHeader> ReadBmpHeader(std::string_view bytes, const ImageOptions& options);
StatusOr<ImageHeader> ReadGifHeader(std::string_view bytes, const ImageOptions& options);
StatusOr<ImageHeader> ReadNetpbmHeader(std::string_view bytes);
// Unlike the others, it takes whatever libjpeg does.
StatusOr<Shape> ReadJpegShape(std::string_view bytes);
// For TIFF and AVIF.
StatusOr<ImageHeader> ReadModuleHeader(std::string_view bytes, ImageFormat format,
                                       const ImageOptions& options);

// Each decodes the whole image, except that DecodeJpeg may give only a part that covers `wanted`.
StatusOr<ImagePart> DecodeJpeg(std::string_view bytes, const ImageOptions& options,
                               const Box& wanted, Allocator& allocator, ContentCache* indexes);
StatusOr<Column> DecodePng(std::string_view bytes, const ImageOptions& options,
                           Allocator& allocator);
StatusOr<Column> DecodeWebp(std::string_view bytes, const ImageOptions& options,
                            Allocator& allocator);
StatusOr<Column> DecodeBmp(std::string_view bytes, const ImageOptions& options,
                           Allocator& allocator);
StatusOr<Column> DecodeGif(std::string_view bytes, const ImageOptions& options,
                           Allocator& allocator);
StatusOr<Column> DecodeNetpbm(std::string_view bytes, const ImageOptions& options,
                              Allocator& allocator);
StatusOr<Column> DecodeInModule(std::string_view bytes, ImageFormat format,
                                const ImageOptions& options, Allocator& allocator);

// Gives an image of one to four channels the depth and the channels that the options ask for. It
// can't turn colour into grey.
StatusOr<Column> FitToOptions(const Column& stored, const ImageOptions& options,
                              Allocator& allocator);

// Where a file may say which way is up. Each is empty if the file lacks it.
struct ImageMetadata {
  std::string_view exif;
  // EXIF data from a PNG's text chunk, where ImageMagick puts it.
  std::string_view exif_from_text;
  std::string_view xmp;
};

// Returns the EXIF orientation, from 1 to 8. As in Pillow, XMP counts only if EXIF names none.
// Damaged metadata gives 1.
StatusOr<int> ReadOrientation(const ImageMetadata& metadata, const Rules& rules);

}  // namespace feedline
