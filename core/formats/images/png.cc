#include <png.h>
#include <zlib.h>

#include <algorithm>
#include <csetjmp>
#include <cstdio>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include "core/formats/images/image_codecs.h"

namespace feedline {
namespace {

constexpr size_t kSignatureBytes = 8;
// A chunk's length and type come before its data, and a checksum after.
constexpr size_t kChunkHeadBytes = 8;
constexpr size_t kChunkFrameBytes = 12;

uint32_t BigEndianAt(std::string_view bytes, size_t at) {
  return png_get_uint_32(reinterpret_cast<png_const_bytep>(&bytes[at]));
}

struct Chunk {
  std::string_view type;
  std::string_view data;
};

// The first chunk that passes `test`, or an empty chunk.
template <typename Test>
Chunk FindChunkIf(std::string_view bytes, const Test& test) {
  for (size_t at = kSignatureBytes; at + kChunkFrameBytes <= bytes.size();
       at += kChunkFrameBytes + BigEndianAt(bytes, at)) {
    const Chunk chunk = {bytes.substr(at + 4, 4),
                         bytes.substr(at + kChunkHeadBytes, BigEndianAt(bytes, at))};
    if (test(chunk)) return chunk;
  }
  return {};
}

std::string_view FindChunk(std::string_view bytes, std::string_view type) {
  return FindChunkIf(bytes, [&](const Chunk& chunk) { return chunk.type == type; }).data;
}

// The text after the first `count` occurrences of `mark`, or empty if there are fewer.
std::string_view After(std::string_view text, char mark, int count) {
  for (; count > 0; --count) {
    const size_t at = text.find(mark);
    if (at == std::string_view::npos) return {};
    text.remove_prefix(at + 1);
  }
  return text;
}

// The text of the chunk with that keyword, cut at 1 MiB, or empty.
std::string FindText(std::string_view bytes, std::string_view keyword) {
  // Pillow has the same limit.
  constexpr size_t kMaxTextBytes = 1 << 20;
  const auto [type, data] = FindChunkIf(bytes, [&](const Chunk& chunk) {
    return (chunk.type == "tEXt" || chunk.type == "zTXt" || chunk.type == "iTXt") &&
           chunk.data.substr(0, chunk.data.find('\0')) == keyword;
  });
  std::string_view text = After(data, '\0', 1);
  if (text.size() < 2) return "";
  const bool is_compressed = type == "zTXt" || (type == "iTXt" && text[0] != 0);
  // The method of compression comes first. For iTXt, so do a flag, a language and a translation.
  if (type == "zTXt") text.remove_prefix(1);
  if (type == "iTXt") text = After(text.substr(2), '\0', 2);
  if (!is_compressed) return std::string(text.substr(0, kMaxTextBytes));
  std::string inflated(kMaxTextBytes, '\0');
  uLongf size = inflated.size();
  const int result = uncompress(reinterpret_cast<Bytef*>(inflated.data()), &size,
                                reinterpret_cast<const Bytef*>(text.data()), text.size());
  inflated.resize(result == Z_OK || result == Z_BUF_ERROR ? size : 0);
  return inflated;
}

std::string FindExifInText(std::string_view bytes) {
  if (std::string exif = FindText(bytes, "exif"); !exif.empty()) return exif;
  // Three lines of heading, and then lines of hexadecimal.
  std::string digits(After(FindText(bytes, "Raw profile type exif"), '\n', 3));
  std::erase_if(digits, [](char digit) { return !absl::ascii_isxdigit(digit); });
  return absl::HexStringToBytes(digits);
}

StatusOr<int> FindOrientation(std::string_view bytes, const Rules& rules) {
  const std::string_view exif = FindChunk(bytes, "eXIf");
  const std::string exif_from_text = exif.empty() ? FindExifInText(bytes) : "";
  return ReadOrientation({exif, exif_from_text, FindText(bytes, "XML:com.adobe.xmp")}, rules);
}

// Converts 16-bit grey to 8 bits by keeping the high bytes. If all values already fit in 8 bits, as
// a mask's do, they are kept as they are.
StatusOr<Column> Narrowed(const Column& deep, const Rules& rules, Allocator& allocator) {
  const std::span<uint16_t> values = deep.all_values<uint16_t>();
  const size_t channels = deep.shape(0)[2];
  bool fits = true;
  bool is_as_clipped = true;
  // Only the first channel is checked. The others are copies of it, or alpha that is fully on or
  // off.
  for (size_t i = 0; i < values.size(); i += channels) {
    fits = fits && values[i] <= 255;
    is_as_clipped = is_as_clipped && (values[i] == 0 || values[i] >> 8 == 255);
  }
  if (!fits && !is_as_clipped)
    FL_RETURN_IF_ERROR(rules.RefuseOldCursor("there a 16-bit grey PNG was clipped at 255"));
  FL_ASSIGN_OR_RETURN(const Column image,
                      Column::Allocate(DType::kUInt8, deep.layout(), allocator));
  std::transform(values.begin(), values.end(), image.data<uint8_t>(),
                 [shift = fits ? 0 : 8](uint16_t value) { return value >> shift; });
  return image;
}

// libpng reports errors by a longjmp, so every call to it that can fail goes through Try.
class PngDecoder {
 public:
  explicit PngDecoder(std::string_view bytes) : rest_(bytes) {}
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  StatusOr<Column> Decode(const ImageOptions& options, Allocator& allocator) {
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, OnError,
                                  [](png_structp, png_const_charp) {});
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) return OverLimit("there is no memory to decode a PNG");
    int passes = 0;
    FL_RETURN_IF_ERROR(Try([&] {
      png_set_read_fn(png_, this, OnRead);
      // Compressed text chunks are skipped, since libpng would inflate them outside any budget.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER,
                                  reinterpret_cast<png_const_bytep>("zTXt\0iTXt"), 2);
      png_read_info(png_, info_);
      const bool is_plain_grey =
          !options.tensorflow_rules && png_get_color_type(png_, info_) == PNG_COLOR_TYPE_GRAY;
      const bool gives_indices =
          options.gives_numbers && png_get_color_type(png_, info_) == PNG_COLOR_TYPE_PALETTE;
      if (gives_indices || (options.gives_numbers && png_get_bit_depth(png_, info_) == 1)) {
        png_set_packing(png_);
      } else {
        Convert(options.channels, options.keep_depth || is_plain_grey);
      }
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
    return dtype == DType::kUInt16 && !options.keep_depth
               ? Narrowed(image, options.rules, allocator)
               : image;
  }

 private:
  // `call` must own nothing with a destructor, since longjmp would skip it.
  template <typename Call>
  Status Try(const Call& call) {
    if (setjmp(png_jmpbuf(png_)) != 0) return BadData("the PNG is damaged: {}", message_);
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
    // Only TensorFlow's rules ask for one channel of a palette image, which is its indices.
    if (has_palette && channels != 1) png_set_palette_to_rgb(png_);
    if (!has_colour && depth < 8) png_set_expand_gray_1_2_4_to_8(png_);
    if (!has_colour && channels >= 3) png_set_gray_to_rgb(png_);
    if (has_colour && !has_palette && channels < 3)
      png_set_rgb_to_gray(png_, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
  }

  static void OnRead(png_structp png, png_bytep out, size_t count) {
    std::string_view& rest = static_cast<PngDecoder*>(png_get_io_ptr(png))->rest_;
    // libpng allocates the size that a chunk declares before reading it, except for pixel data. So
    // the size is checked here first.
    const bool is_head =
        (png_get_io_state(png) & PNG_IO_CHUNK_HDR) != 0 && rest.size() >= kChunkHeadBytes;
    const size_t claimed = is_head && rest.substr(4, 4) != "IDAT" ? BigEndianAt(rest, 0) : 0;
    if (std::max(count, claimed) > rest.size()) png_error(png, "it is cut short");
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(out), count));
  }

  static void OnError(png_structp png, png_const_charp message) {
    auto& self = *static_cast<PngDecoder*>(png_get_error_ptr(png));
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
    return BadData("the PNG is damaged: it is cut short, or has no header");
  ImageHeader header = {ImageFormat::kPng, BigEndianAt(fields, 4), BigEndianAt(fields, 0),
                        (fields[9] & PNG_COLOR_MASK_COLOR) == 0};
  const bool has_alpha = fields[9] == PNG_COLOR_TYPE_PALETTE
                             ? !FindChunk(bytes, "tRNS").empty()
                             : (fields[9] & PNG_COLOR_MASK_ALPHA) != 0;
  header.channels = (header.has_grey ? 1 : 3) + (has_alpha ? 1 : 0);
  if (options.exif_orientation) {
    FL_ASSIGN_OR_RETURN(header.orientation, FindOrientation(bytes, options.rules));
  }
  return header;
}

StatusOr<Column> DecodePng(std::string_view bytes, const ImageOptions& options,
                           Allocator& allocator) {
  return PngDecoder(bytes).Decode(options, allocator);
}

StatusOr<std::string> EncodePng(const Column& image) {
  png_image png = {.version = PNG_IMAGE_VERSION,
                   .width = static_cast<png_uint_32>(image.shape(0)[1]),
                   .height = static_cast<png_uint_32>(image.shape(0)[0]),
                   .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&png, file.data(), &size, 0, image.bytes(), 0, nullptr) == 0)
    return BadData("the PNG can't be made: {}", png.message);
  file.resize(size);
  return file;
}

}  // namespace feedline
