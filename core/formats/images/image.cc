#include "core/formats/images/image.h"

#include <absl/strings/ascii.h>

#include "core/base/arithmetic.h"
#include "core/formats/images/image_codecs.h"
#include "core/tensor/copy.h"

namespace feedline {
namespace {

// How a stored image becomes upright: it is mirrored, and then its axes are swapped.
struct Turn {
  explicit Turn(int orientation)
      : mirrors_lines(orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7),
        mirrors_columns(orientation == 2 || orientation == 3 || orientation >= 7),
        swaps(orientation >= 5) {}

  Box Swapped(const Box& box) const {
    return swaps ? Box{box.left, box.top, box.width, box.height} : box;
  }
  Box Mirrored(Box box, const Box& stored) const {
    if (mirrors_lines) box.top = stored.height - box.top - box.height;
    if (mirrors_columns) box.left = stored.width - box.left - box.width;
    return box;
  }

  StatusOr<Column> Apply(const Column& stored, Allocator& allocator) const {
    Shape sizes = stored.shape(0);
    Shape steps = StepsOf(sizes);
    int64_t first = 0;
    for (const int axis : {0, 1}) {
      if (!(axis == 0 ? mirrors_lines : mirrors_columns)) continue;
      first += (sizes[axis] - 1) * steps[axis];
      steps[axis] = -steps[axis];
    }
    if (swaps) {
      std::swap(sizes[0], sizes[1]);
      std::swap(steps[0], steps[1]);
    }
    FL_ASSIGN_OR_RETURN(const Column upright,
                        Column::Allocate(stored.dtype(), Layout(1, sizes), allocator));
    const int64_t width = SizeOf(stored.dtype());
    CopyBox(sizes, width, stored.bytes() + first * width, steps, upright.bytes(), StepsOf(sizes));
    return upright;
  }

  bool mirrors_lines;
  bool mirrors_columns;
  bool swaps;
};

// For the formats that release 0.1 did not read.
std::optional<ImageFormat> FindLaterFormat(std::string_view bytes) {
  using std::string_view_literals::operator""sv;
  for (const std::string_view start : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (bytes.starts_with(start)) return ImageFormat::kTiff;
  }
  if (bytes.size() > 2 && bytes[0] == 'P' && bytes[1] >= '1' && bytes[1] <= '6' &&
      absl::ascii_isspace(bytes[2])) {
    return ImageFormat::kNetpbm;
  }
  // The first box lists the file's brands.
  if (bytes.size() < 12 || bytes.substr(4, 4) != "ftyp") return std::nullopt;
  const std::string_view brands = bytes.substr(0, static_cast<uint8_t>(bytes[3]));
  if (brands.find("avif") == std::string_view::npos &&
      brands.find("avis") == std::string_view::npos)
    return std::nullopt;
  return ImageFormat::kAvif;
}

StatusOr<ImageHeader> ReadStoredHeader(std::string_view bytes, const ImageOptions& options) {
  if (bytes.starts_with("\xFF\xD8\xFF")) return ReadJpegHeader(bytes, options);
  if (bytes.starts_with("\x89PNG\r\n\x1A\n")) return ReadPngHeader(bytes, options);
  if (bytes.starts_with("BM")) return ReadBmpHeader(bytes, options);
  if (bytes.starts_with("GIF8")) return ReadGifHeader(bytes, options);
  if (!options.rules.is_imported && bytes.starts_with("version https://git-lfs.github.com/spec/"))
    return BadSpec(
        "the file is a Git LFS pointer, and not the image. Fetch that with `git lfs pull`");
  const std::optional<ImageFormat> later = FindLaterFormat(bytes);
  if (options.tensorflow_rules) {
    const Status error = BadData("the {} bytes are not a JPEG, PNG, BMP or GIF", bytes.size());
    return later ? options.Unsuitable(error) : error;
  }
  if (later) {
    FL_RETURN_IF_ERROR(options.rules.KeepOldDamage("TIFF, Netpbm or AVIF images"));
    return later == ImageFormat::kNetpbm ? ReadNetpbmHeader(bytes)
                                         : ReadModuleHeader(bytes, *later, options);
  }
  if (bytes.size() >= 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WEBP")
    return ReadWebpHeader(bytes, options);
  return BadData("the {} bytes are not a JPEG, PNG, WebP, BMP, GIF, TIFF, Netpbm or AVIF",
                 bytes.size());
}

StatusOr<ImagePart> DecodeStored(std::string_view bytes, ImageFormat format,
                                 const ImageOptions& options, const Box& wanted,
                                 Allocator& allocator, ContentCache* indexes) {
  if (format == ImageFormat::kJpeg) return DecodeJpeg(bytes, options, wanted, allocator, indexes);
  const auto decode = format == ImageFormat::kPng    ? DecodePng
                      : format == ImageFormat::kWebp ? DecodeWebp
                      : format == ImageFormat::kBmp  ? DecodeBmp
                      : format == ImageFormat::kGif  ? DecodeGif
                                                     : DecodeNetpbm;
  FL_ASSIGN_OR_RETURN(const Column pixels,
                      format == ImageFormat::kTiff || format == ImageFormat::kAvif
                          ? DecodeInModule(bytes, format, options, allocator)
                          : decode(bytes, options, allocator));
  return ImagePart{pixels, {0, 0, pixels.shape(0)[0], pixels.shape(0)[1]}};
}

// ITU-R 601's weights, in 16 bits.
template <typename T>
StatusOr<Column> ToGrey(const Column& rgb, Allocator& allocator) {
  const Layout layout(1, {rgb.shape(0)[0], rgb.shape(0)[1], 1});
  FL_ASSIGN_OR_RETURN(const Column grey, Column::Allocate(rgb.dtype(), layout, allocator));
  const T* pixel = rgb.data<T>();
  for (T& value : grey.all_values<T>()) {
    value = (19595U * pixel[0] + 38470U * pixel[1] + 7471U * pixel[2] + 0x8000) >> 16;
    pixel += 3;
  }
  return grey;
}

}  // namespace

StatusOr<ImageHeader> ReadImageHeader(std::string_view bytes, const ImageOptions& options) {
  FL_ASSIGN_OR_RETURN(ImageHeader header, ReadStoredHeader(bytes, options));
  if (header.height < 1 || header.width < 1) return BadData("the image has no pixels");
  if (SaturatingMultiply(header.height, header.width) > options.max_pixels) {
    return BadData(
        "the image of {} bytes would expand to {} x {} pixels, more than max_pixels, which is {}",
        bytes.size(), header.height, header.width, options.max_pixels);
  }
  if (header.format == ImageFormat::kJpeg) {
    header.height = DivideRoundingUp(header.height, options.jpeg.ratio);
    header.width = DivideRoundingUp(header.width, options.jpeg.ratio);
  }
  if (Turn(header.orientation).swaps) std::swap(header.height, header.width);
  return header;
}

StatusOr<Shape> ReadImageShape(std::string_view bytes, bool exif_orientation, const Rules& rules) {
  const bool is_jpeg = bytes.starts_with("\xFF\xD8");
  if (rules.is_imported || (is_jpeg && !exif_orientation)) return ReadJpegShape(bytes);
  if (!is_jpeg) FL_RETURN_IF_ERROR(rules.KeepOldDamage("the shape of any image but a JPEG"));
  const ImageOptions options = {.exif_orientation = exif_orientation, .max_pixels = kInt64Max};
  FL_ASSIGN_OR_RETURN(const ImageHeader header, ReadImageHeader(bytes, options));
  if (std::max(header.height, header.width) > INT32_MAX)
    return BadData("the image is damaged: it declares {} x {} pixels", header.height, header.width);
  return Shape{header.height, header.width, header.channels};
}

StatusOr<ImagePart> DecodeImage(std::string_view bytes, const ImageHeader& header,
                                const ImageOptions& options, const Box& wanted,
                                Allocator& allocator, ContentCache* indexes) {
  if (!header.whole().Contains(wanted)) {
    return BadData("the window of {} x {} at ({}, {}) is not inside the {} x {} image",
                   wanted.height, wanted.width, wanted.top, wanted.left, header.height,
                   header.width);
  }
  ImageOptions own = options;
  if (options.channels == 1 && !options.tensorflow_rules && !header.has_grey) own.channels = 3;
  if (own.channels != options.channels || header.orientation != 1) own.may_give_planes = false;
  const Turn turn(header.orientation);
  const Box stored = turn.Swapped(header.whole());
  FL_ASSIGN_OR_RETURN(ImagePart part, DecodeStored(bytes, header.format, own,
                                                   turn.Mirrored(turn.Swapped(wanted), stored),
                                                   allocator, indexes));
  if (own.channels != options.channels) {
    const auto convert = part.pixels.dtype() == DType::kUInt8 ? ToGrey<uint8_t> : ToGrey<uint16_t>;
    FL_ASSIGN_OR_RETURN(part.pixels, convert(part.pixels, allocator));
  }
  if (header.orientation == 1) return part;
  FL_ASSIGN_OR_RETURN(const Column upright, turn.Apply(part.pixels, allocator));
  return ImagePart{upright, turn.Swapped(turn.Mirrored(part.box, stored))};
}

}  // namespace feedline
