#include <png.h>

#include <algorithm>
#include <csetjmp>
#include <cstdio>

#include "core/formats/image_codecs.h"

namespace feedline {
namespace {

constexpr size_t kSignatureBytes = 8;
// A chunk's length and type come before its data, and a checksum after.
constexpr size_t kChunkHeadBytes = 8;
constexpr size_t kChunkFrameBytes = 12;

uint32_t BigEndianAt(std::string_view bytes, size_t at) {
  return png_get_uint_32(reinterpret_cast<png_const_bytep>(&bytes[at]));
}

// The data of the first chunk of that type, or nothing.
std::string_view FindChunk(std::string_view bytes, std::string_view type) {
  for (size_t at = kSignatureBytes; at + kChunkFrameBytes <= bytes.size();
       at += kChunkFrameBytes + BigEndianAt(bytes, at)) {
    if (bytes.substr(at + 4, 4) == type)
      return bytes.substr(at + kChunkHeadBytes, BigEndianAt(bytes, at));
  }
  return {};
}

// Pillow's way from 16 bits of plain grey to 8.
StatusOr<Column> Clipped(const Column& deep, Allocator& allocator) {
  FL_ASSIGN_OR_RETURN(const Column image,
                      Column::Allocate(DType::kUInt8, deep.layout(), allocator));
  const std::span<uint16_t> values = deep.all_values<uint16_t>();
  std::transform(values.begin(), values.end(), image.data<uint8_t>(),
                 [](uint16_t value) { return std::min<uint16_t>(value, 255); });
  return image;
}

// libpng reports errors by not returning, so every call to it that can fail goes through Try.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}
  ~Decoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  StatusOr<Column> Decode(const ImageOptions& options, Allocator& allocator) {
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, OnError,
                                  [](png_structp, png_const_charp) {});
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) return absl::ResourceExhaustedError("there is no memory to decode a PNG");
    int passes = 0;
    FL_RETURN_IF_ERROR(Try([&] {
      png_set_read_fn(png_, this, OnRead);
      // Text is compressed too, and would expand outside any budget.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER,
                                  reinterpret_cast<png_const_bytep>("zTXt\0iTXt"), 2);
      png_read_info(png_, info_);
      const bool clips =
          !options.tensorflow_rules && png_get_color_type(png_, info_) == PNG_COLOR_TYPE_GRAY;
      Convert(options.channels, options.keep_depth || clips);
      passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    }));
    const int64_t height = png_get_image_height(png_, info_);
    const Shape shape = {height, png_get_image_width(png_, info_), png_get_channels(png_, info_)};
    const DType dtype = png_get_bit_depth(png_, info_) == 16 ? DType::kUInt16 : DType::kUInt8;
    FL_ASSIGN_OR_RETURN(const Column image, Column::Allocate(dtype, Layout(1, shape), allocator));
    const size_t line_bytes = png_get_rowbytes(png_, info_);
    FL_RETURN_IF_ERROR(Try([&] {
      for (int64_t line = 0; line < passes * height; ++line)
        png_read_row(png_, image.data<png_byte>() + line % height * line_bytes, nullptr);
      if (options.tensorflow_rules) png_read_end(png_, info_);
    }));
    return dtype == DType::kUInt16 && !options.keep_depth ? Clipped(image, allocator) : image;
  }

 private:
  // `call` may own nothing that needs destroying.
  template <typename Call>
  Status Try(const Call& call) {
    if (setjmp(png_jmpbuf(png_)) != 0) return InvalidArgument("the PNG is damaged: {}", message_);
    call();
    return OkStatus();
  }

  void Convert(int channels, bool keep_depth) {
    const int type = png_get_color_type(png_, info_);
    const int depth = png_get_bit_depth(png_, info_);
    const bool has_palette = type == PNG_COLOR_TYPE_PALETTE;
    const bool has_colour = (type & PNG_COLOR_MASK_COLOR) != 0;
    const bool has_key = png_get_valid(png_, info_, PNG_INFO_tRNS) != 0;
    if (channels == 0) channels = !has_palette ? png_get_channels(png_, info_) : has_key ? 4 : 3;

    if (channels % 2 == 1) {
      png_set_strip_alpha(png_);
    } else if (has_key) {
      png_set_tRNS_to_alpha(png_);
    } else if ((type & PNG_COLOR_MASK_ALPHA) == 0) {
      png_set_add_alpha(png_, 0xFFFF, PNG_FILLER_AFTER);
    }
    if (depth == 16) keep_depth ? png_set_swap(png_) : png_set_strip_16(png_);
    png_set_packing(png_);
    // One channel of a palette image is its indices, as segmentation masks need.
    if (has_palette && channels != 1) png_set_palette_to_rgb(png_);
    if (!has_colour && depth < 8) png_set_expand_gray_1_2_4_to_8(png_);
    if (!has_colour && channels >= 3) png_set_gray_to_rgb(png_);
    if (has_colour && !has_palette && channels < 3)
      png_set_rgb_to_gray(png_, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
  }

  static void OnRead(png_structp png, png_bytep out, size_t count) {
    std::string_view& rest = static_cast<Decoder*>(png_get_io_ptr(png))->rest_;
    // libpng takes the memory that a chunk claims before it reads one, except for the pixels.
    const bool is_head =
        (png_get_io_state(png) & PNG_IO_CHUNK_HDR) != 0 && rest.size() >= kChunkHeadBytes;
    const size_t claimed = is_head && rest.substr(4, 4) != "IDAT" ? BigEndianAt(rest, 0) : 0;
    if (std::max(count, claimed) > rest.size()) png_error(png, "it is cut short");
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(out), count));
  }

  static void OnError(png_structp png, png_const_charp message) {
    auto& self = *static_cast<Decoder*>(png_get_error_ptr(png));
    std::snprintf(self.message_, sizeof self.message_, "%s", message);
    png_longjmp(png, 1);
  }

  std::string_view rest_;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  char message_[200] = "";
};

}  // namespace

StatusOr<ImageHeader> ReadPngHeader(std::string_view bytes, const ImageOptions& options) {
  constexpr size_t kFieldBytes = 13;
  const std::string_view fields = FindChunk(bytes, "IHDR");
  if (fields.size() != kFieldBytes)
    return InvalidArgument("the PNG is damaged: it is cut short, or has no header");
  return ImageHeader{ImageFormat::kPng, BigEndianAt(fields, 4), BigEndianAt(fields, 0),
                     (fields[9] & PNG_COLOR_MASK_COLOR) == 0,
                     options.exif_orientation ? ReadExifOrientation(FindChunk(bytes, "eXIf")) : 1};
}

StatusOr<Column> DecodePng(std::string_view bytes, const ImageOptions& options,
                           Allocator& allocator) {
  return Decoder(bytes).Decode(options, allocator);
}

StatusOr<std::string> EncodePng(const Column& image) {
  png_image png = {.version = PNG_IMAGE_VERSION,
                   .width = static_cast<png_uint_32>(image.shape(0)[1]),
                   .height = static_cast<png_uint_32>(image.shape(0)[0]),
                   .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&png, file.data(), &size, 0, image.bytes(), 0, nullptr) == 0)
    return InvalidArgument("the PNG can't be made: {}", png.message);
  file.resize(size);
  return file;
}

}  // namespace feedline
