// Decodes Windows and OS/2 bitmaps: paletted ones, plain or run-length encoded, and direct-colour
// ones.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "core/base/arithmetic.h"
#include "core/base/endian.h"
#include "core/formats/images/image_codecs.h"

namespace feedline {
namespace {

constexpr int64_t kFileHeaderBytes = 14;
// The sizes of OS/2's header, of Windows' first, and of Windows' first with an alpha mask.
constexpr int64_t kCoreHeaderBytes = 12;
constexpr int64_t kInfoHeaderBytes = 40;
constexpr int64_t kAlphaHeaderBytes = 56;

constexpr uint32_t kPlain = 0;
constexpr uint32_t kRunsOf8Bits = 1;
constexpr uint32_t kRunsOf4Bits = 2;
constexpr uint32_t kBitFields = 3;

// Red, green, blue and alpha.
using Pixel = std::array<uint8_t, 4>;

Status CutShort() { return BadData("the BMP is damaged: it is cut short"); }

struct Bitmap {
  bool has_runs() const { return compression == kRunsOf8Bits || compression == kRunsOf4Bits; }
  int64_t line_bytes() const { return DivideRoundingUp(width * bits, 32) * 4; }
  int channels() const { return is_grey_ramp ? 1 : masks[3] != 0 ? 4 : 3; }

  int64_t height = 0;
  int64_t width = 0;
  bool is_top_down = false;
  int bits = 0;
  uint32_t compression = kPlain;
  // The bits of each channel, where there is no palette.
  std::array<uint32_t, 4> masks = {};
  std::array<Pixel, 256> palette = {};
  bool is_grey_ramp = false;
  std::string_view data;
};

Status CheckKind(const Bitmap& bitmap, bool tensorflow_rules) {
  const int bits = bitmap.bits;
  const uint32_t compression = bitmap.compression;
  if (tensorflow_rules) {
    if ((bits == 8 || bits == 24 || bits == 32) &&
        (compression == kPlain || compression == kBitFields))
      return OkStatus();
    return BadData(
        "the BMP has {} bits and compression {}; only plain ones of 8, 24 or 32 bits can be read",
        bits, compression);
  }
  const bool is_indexed = bits == 1 || bits == 2 || bits == 4 || bits == 8;
  const bool is_direct = bits == 16 || bits == 24 || bits == 32;
  if ((compression == kPlain && (is_indexed || is_direct)) ||
      (compression == kBitFields && is_direct) || (compression == kRunsOf8Bits && bits == 8) ||
      (compression == kRunsOf4Bits && bits == 4))
    return OkStatus();
  return BadData("a BMP with {} bits and compression {} can't be read", bits, compression);
}

// Entries are blue, green, red and perhaps a spare byte.
void ReadPalette(std::string_view entries, size_t entry_bytes, Bitmap& bitmap) {
  bitmap.palette.fill({0, 0, 0, 255});
  bitmap.is_grey_ramp = bitmap.bits == 8;
  for (size_t i = 0; i < std::min(entries.size() / entry_bytes, bitmap.palette.size()); ++i) {
    Pixel& colour = bitmap.palette[i];
    std::reverse_copy(&entries[i * entry_bytes], &entries[i * entry_bytes] + 3, colour.begin());
    bitmap.is_grey_ramp = bitmap.is_grey_ramp && colour[0] == i && colour[1] == i && colour[2] == i;
  }
}

void ReadMasks(std::string_view header, bool tensorflow_rules, Bitmap& bitmap) {
  if (bitmap.compression == kBitFields && !tensorflow_rules) {
    const bool has_alpha = LoadLittleEndian<uint32_t>(header.data()) >= kAlphaHeaderBytes;
    header.copy(reinterpret_cast<char*>(bitmap.masks.data()), has_alpha ? 16 : 12,
                kInfoHeaderBytes);
    if (bitmap.masks != std::array<uint32_t, 4>{}) return;
  }
  bitmap.masks = {0xFF0000, 0xFF00, 0xFF, tensorflow_rules && bitmap.bits == 32 ? 0xFF000000 : 0};
  if (bitmap.bits == 16) bitmap.masks = {0x7C00, 0x3E0, 0x1F, 0};
}

StatusOr<Bitmap> Parse(std::string_view bytes, bool tensorflow_rules) {
  if (std::ssize(bytes) < kFileHeaderBytes + kCoreHeaderBytes) return CutShort();
  const std::string_view header = bytes.substr(kFileHeaderBytes);
  const int64_t header_bytes = LoadLittleEndian<uint32_t>(header.data());
  const bool is_core = header_bytes == kCoreHeaderBytes;
  Bitmap bitmap;
  int64_t colours = 0;
  if (is_core) {
    bitmap.width = LoadLittleEndian<uint16_t>(&header[4]);
    bitmap.height = LoadLittleEndian<uint16_t>(&header[6]);
    bitmap.bits = LoadLittleEndian<uint16_t>(&header[10]);
  } else {
    if (std::ssize(header) < kInfoHeaderBytes) return CutShort();
    const int64_t signed_height = LoadLittleEndian<int32_t>(&header[8]);
    bitmap.width = LoadLittleEndian<int32_t>(&header[4]);
    bitmap.height = std::abs(signed_height);
    bitmap.is_top_down = signed_height < 0;
    bitmap.bits = LoadLittleEndian<uint16_t>(&header[14]);
    bitmap.compression = LoadLittleEndian<uint32_t>(&header[16]);
    colours = LoadLittleEndian<uint32_t>(&header[32]);
  }
  FL_RETURN_IF_ERROR(CheckKind(bitmap, tensorflow_rules));

  const int64_t palette_at = kFileHeaderBytes + header_bytes;
  const int64_t entry_bytes = is_core ? 3 : 4;
  int64_t data_at = LoadLittleEndian<uint32_t>(&bytes[10]);
  // Some writers leave the palette out of the offset.
  if (data_at == palette_at && bitmap.bits <= 8 && !tensorflow_rules)
    data_at += entry_bytes * (colours != 0 ? colours : 1 << bitmap.bits);
  if (bitmap.width < 1 || bitmap.height < 1 || palette_at > data_at)
    return BadData("the BMP is damaged: its header makes no sense");
  if (data_at > std::ssize(bytes)) return CutShort();
  bitmap.data = bytes.substr(data_at);
  if (bitmap.bits <= 8) {
    ReadPalette(bytes.substr(palette_at, data_at - palette_at), entry_bytes, bitmap);
  } else {
    ReadMasks(header, tensorflow_rules, bitmap);
  }
  return bitmap;
}

// Fills in the palette index of each pixel, in the file's order. Pixels that the runs skip get 0.
Status ExpandRuns(const Bitmap& bitmap, std::span<uint8_t> indices) {
  constexpr int kEndOfLine = 0;
  constexpr int kEndOfImage = 1;
  constexpr int kMove = 2;
  std::fill(indices.begin(), indices.end(), 0);
  const auto* next = reinterpret_cast<const uint8_t*>(bitmap.data.data());
  const uint8_t* const end = next + bitmap.data.size();
  int64_t y = 0;
  int64_t x = 0;
  const auto put = [&](int byte, int number) {
    const int index = bitmap.bits == 8 ? byte : number % 2 == 0 ? byte >> 4 : byte & 15;
    if (x < bitmap.width) indices[y * bitmap.width + x++] = index;
  };
  while (y < bitmap.height && (y < bitmap.height - 1 || x < bitmap.width)) {
    if (end - next < 2) return CutShort();
    const int count = *next++;
    const int value = *next++;
    if (count > 0) {
      for (int i = 0; i < count; ++i) put(value, i);
    } else if (value == kEndOfImage) {
      break;
    } else if (value == kEndOfLine) {
      ++y;
      x = 0;
    } else if (value == kMove) {
      if (end - next < 2) return CutShort();
      x += *next++;
      y += *next++;
    } else {
      const int64_t padded = DivideRoundingUp(value * bitmap.bits, 16) * 2;
      if (end - next < padded) return CutShort();
      for (int i = 0; i < value; ++i) put(next[i * bitmap.bits / 8], i);
      next += padded;
    }
  }
  return OkStatus();
}

uint8_t ReadIndex(const Bitmap& bitmap, const uint8_t* line, int64_t x) {
  const int bits = bitmap.has_runs() ? 8 : bitmap.bits;
  return line[x * bits / 8] >> (8 - bits - x * bits % 8) & ((1 << bits) - 1);
}

Pixel ReadPixel(const Bitmap& bitmap, const uint8_t* line, int64_t x) {
  const int bits = bitmap.bits;
  if (bits <= 8) return bitmap.palette[ReadIndex(bitmap, line, x)];
  const uint8_t* const first = line + x * bits / 8;
  uint32_t stored = 0;
  for (int i = 0; i < bits / 8; ++i) stored |= uint32_t{first[i]} << 8 * i;
  Pixel pixel = {0, 0, 0, 255};
  for (size_t channel = 0; channel < pixel.size(); ++channel) {
    const uint32_t mask = bitmap.masks[channel];
    if (mask == 0) continue;
    const int shift = std::countr_zero(mask);
    const uint64_t value = (stored & mask) >> shift;
    pixel[channel] = mask >> shift == 255 ? value : value * 255 / (mask >> shift);
  }
  return pixel;
}

}  // namespace

StatusOr<ImageHeader> ReadBmpHeader(std::string_view bytes, const ImageOptions& options) {
  FL_ASSIGN_OR_RETURN(const Bitmap bitmap, Parse(bytes, options.tensorflow_rules));
  return ImageHeader{ImageFormat::kBmp,   bitmap.height,     bitmap.width,
                     bitmap.is_grey_ramp, /*orientation=*/1, bitmap.channels()};
}

StatusOr<Column> DecodeBmp(std::string_view bytes, const ImageOptions& options,
                           Allocator& allocator) {
  FL_ASSIGN_OR_RETURN(const Bitmap bitmap, Parse(bytes, options.tensorflow_rules));
  const int64_t height = bitmap.height;
  const int64_t width = bitmap.width;
  const int64_t line_bytes = bitmap.has_runs() ? width : bitmap.line_bytes();
  const auto* lines = reinterpret_cast<const uint8_t*>(bitmap.data.data());
  Buffer expanded;
  if (bitmap.has_runs()) {
    FL_ASSIGN_OR_RETURN(expanded, allocator.Allocate(height * width));
    auto* const indices = reinterpret_cast<uint8_t*>(expanded.get());
    FL_RETURN_IF_ERROR(ExpandRuns(bitmap, std::span(indices, height * width)));
    lines = indices;
  } else if (SaturatingMultiply(line_bytes, height) > std::ssize(bitmap.data)) {
    return CutShort();
  }

  const bool gives_indices = options.gives_numbers && bitmap.bits <= 8;
  int channels = options.channels;
  if (channels == 0) channels = gives_indices ? 1 : bitmap.channels();
  FL_ASSIGN_OR_RETURN(
      const Column image,
      Column::Allocate(DType::kUInt8, Layout(1, {height, width, channels}), allocator));
  auto* out = image.data<uint8_t>();
  for (int64_t y = 0; y < height; ++y) {
    const uint8_t* const line = lines + line_bytes * (bitmap.is_top_down ? y : height - 1 - y);
    for (int64_t x = 0; x < width; ++x) {
      if (gives_indices) {
        *out++ = ReadIndex(bitmap, line, x);
        continue;
      }
      Pixel pixel = ReadPixel(bitmap, line, x);
      if (channels == 1) pixel[0] = (299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2]) / 1000;
      out = std::copy_n(pixel.begin(), channels, out);
    }
  }
  return image;
}

}  // namespace feedline
