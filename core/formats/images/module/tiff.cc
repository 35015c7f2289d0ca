// Decodes the first image of a TIFF file. libtiff gives the samples, and this file gives them the
// meaning that Pillow does.
#include <tiffio.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <memory>
#include <vector>

#include <absl/strings/str_cat.h>

#include "core/formats/images/module_codec.h"

namespace feedline {
namespace {

constexpr int kMaxSamples = 8;

absl::Status UnreadableTiff(const std::string& what) {
  return absl::UnimplementedError(absl::StrCat(
      "the TIFF has ", what,
      ", which decode_image can't read. Convert it to PNG, or decode it in map_python"));
}

// ITU-R BT.601, in Pillow's fixed point.
std::array<uint32_t, 3> RgbOfYCbCr(int luma, uint32_t blue, uint32_t red) {
  constexpr int kFractionBits = 6;
  const auto term = [](double weight, uint32_t chroma) {
    return static_cast<int>(std::trunc(weight * (chroma - 128.0) * (1 << kFractionBits) + 0.5));
  };
  const auto channel = [&](int terms) -> uint32_t {
    return std::clamp(luma + (terms >> kFractionBits), 0, UINT8_MAX);
  };
  return {channel(term(1.402, red)), channel(term(-0.34414, blue) + term(-0.71414, red)),
          channel(term(1.772, blue))};
}

class TiffReader {
 public:
  explicit TiffReader(std::string_view bytes) : bytes_(bytes) {}
  TiffReader(const TiffReader&) = delete;
  TiffReader& operator=(const TiffReader&) = delete;

  absl::StatusOr<StoredImage> ReadHeader() {
    Open();
    if (tiff_ == nullptr) return Damaged("its header can't be read");
    ReadTags();
    if (image_.height == 0 || image_.width == 0 || block_height_ == 0 || block_width_ == 0)
      return Damaged("it has no pixels");
    if (absl::Status status = ChooseChannels(); !status.ok()) return status;
    if (absl::Status status = CheckSizes(); !status.ok()) return status;
    return image_;
  }

  // Needs ReadHeader first.
  absl::Status Decode(char* out) {
    if (uses_library_colours_) return DecodeColours(out);
    return ForEachLine([&](const uint8_t* line, int64_t count, int64_t first) {
      if (WriteLine(line, count, first, out)) return absl::OkStatus();
      return UnreadableTiff(
          "signed, 32-bit or float values that are not whole numbers from 0 to 255");
    });
  }

  // Needs ReadHeader first.
  absl::Status DecodeNumbers(int64_t* out) {
    return ForEachLine([&](const uint8_t* line, int64_t count, int64_t first) {
      for (int64_t x = 0; x < count; ++x) {
        if (ToNumber(SampleAt(line, planes_ == 1 ? x * samples_ : x), out[first + x])) continue;
        return absl::UnimplementedError(
            "the TIFF has floats that are not whole, so they are no class numbers. Decode it in "
            "map_python");
      }
      return absl::OkStatus();
    });
  }

 private:
  using Samples = std::array<uint32_t, kMaxSamples>;

  // Calls `take(line, count, first)` for each line of each block. `first` is the number of its
  // first pixel in the image.
  template <typename Take>
  absl::Status ForEachLine(const Take& take) {
    std::vector<uint8_t> block(block_bytes_ * planes_);
    for (int64_t top = 0; top < image_.height; top += block_height_) {
      for (int64_t left = 0; left < image_.width; left += block_width_) {
        const int64_t lines = std::min(block_height_, image_.height - top);
        if (!ReadBlock(top, left, lines, block.data()))
          return Damaged("its pixels can't be decoded");
        for (int64_t line = 0; line < lines; ++line) {
          absl::Status status =
              take(&block[line * line_bytes_], std::min(block_width_, image_.width - left),
                   (top + line) * image_.width + left);
          if (!status.ok()) return status;
        }
      }
    }
    return absl::OkStatus();
  }

  // Returns false for a float that is not whole.
  bool ToNumber(uint32_t sample, int64_t& number) const {
    number = sample;
    if (bits_ == 1 && colours_ == PHOTOMETRIC_MINISWHITE) number = 1 - number;
    if (is_wide_ && format_ == SAMPLEFORMAT_INT)
      number = bits_ == 16 ? static_cast<int16_t>(sample) : static_cast<int32_t>(sample);
    if (!is_wide_ || format_ != SAMPLEFORMAT_IEEEFP) return true;
    const auto real = std::bit_cast<float>(sample);
    if (!(std::abs(real) <= 0x1p32F) || real != std::trunc(real)) return false;
    number = static_cast<int64_t>(real);
    return true;
  }

  static TiffReader& Self(thandle_t handle) { return *static_cast<TiffReader*>(handle); }

  void Open() {
    // Limits what a damaged directory can make the library allocate.
    constexpr tmsize_t kMaxAllocation = 1 << 30;
    const auto ignore = [](TIFF*, void*, const char*, const char*, va_list) { return 1; };
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), ignore, nullptr);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), ignore, nullptr);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kMaxAllocation);
    const auto read = [](thandle_t handle, void* out, tmsize_t count) -> tmsize_t {
      TiffReader& self = Self(handle);
      const size_t size = self.bytes_.copy(static_cast<char*>(out), count,
                                           std::min<size_t>(self.offset_, self.bytes_.size()));
      self.offset_ += size;
      return static_cast<tmsize_t>(size);
    };
    const auto seek = [](thandle_t handle, toff_t offset, int from) {
      TiffReader& self = Self(handle);
      return self.offset_ = offset + (from == SEEK_CUR   ? self.offset_
                                      : from == SEEK_END ? self.bytes_.size()
                                                         : 0);
    };
    tiff_.reset(TIFFClientOpenExt(
        "image", "rm", this, read, [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; }, seek,
        [](thandle_t) { return 0; },
        [](thandle_t handle) -> toff_t { return Self(handle).bytes_.size(); }, nullptr, nullptr,
        options.get()));
  }

  template <typename T>
  T Tag(uint32_t tag) const {
    T value = 0;
    TIFFGetFieldDefaulted(tiff_.get(), tag, &value);
    return value;
  }

  void ReadTags() {
    image_.height = Tag<uint32_t>(TIFFTAG_IMAGELENGTH);
    image_.width = Tag<uint32_t>(TIFFTAG_IMAGEWIDTH);
    image_.orientation = std::clamp<int>(Tag<uint16_t>(TIFFTAG_ORIENTATION), 1, 8);
    bits_ = Tag<uint16_t>(TIFFTAG_BITSPERSAMPLE);
    samples_ = Tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
    format_ = Tag<uint16_t>(TIFFTAG_SAMPLEFORMAT);
    colours_ = Tag<uint16_t>(TIFFTAG_PHOTOMETRIC);
    compression_ = Tag<uint16_t>(TIFFTAG_COMPRESSION);
    planes_ = Tag<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? samples_ : 1;
    is_tiled_ = TIFFIsTiled(tiff_.get()) != 0;
    block_width_ = is_tiled_ ? Tag<uint32_t>(TIFFTAG_TILEWIDTH) : image_.width;
    block_height_ = is_tiled_
                        ? Tag<uint32_t>(TIFFTAG_TILELENGTH)
                        : std::min<int64_t>(Tag<uint32_t>(TIFFTAG_ROWSPERSTRIP), image_.height);
    if (compression_ == COMPRESSION_JPEG && colours_ == PHOTOMETRIC_YCBCR && planes_ == 1) {
      TIFFSetField(tiff_.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
      colours_ = PHOTOMETRIC_RGB;
    }
    uses_library_colours_ =
        (colours_ == PHOTOMETRIC_YCBCR && !IsPlainYCbCr()) || compression_ == COMPRESSION_OJPEG;
  }

  // Pillow converts these itself, and rounds in another way than the library.
  bool IsPlainYCbCr() const {
    uint16_t across = 0;
    uint16_t down = 0;
    TIFFGetFieldDefaulted(tiff_.get(), TIFFTAG_YCBCRSUBSAMPLING, &across, &down);
    return compression_ == COMPRESSION_NONE && bits_ == 8 && across == 1 && down == 1;
  }

  absl::Status ChooseChannels() {
    if (TIFFIsCODECConfigured(compression_) == 0)
      return UnreadableTiff(absl::StrCat("the compression ", compression_));
    const bool is_grey = colours_ == PHOTOMETRIC_MINISBLACK || colours_ == PHOTOMETRIC_MINISWHITE;
    is_wide_ =
        bits_ > 16 || (format_ != SAMPLEFORMAT_UINT && format_ != SAMPLEFORMAT_VOID && bits_ > 8);
    colour_samples_ = is_grey || colours_ == PHOTOMETRIC_PALETTE ? 1
                      : colours_ == PHOTOMETRIC_SEPARATED        ? 4
                                                                 : 3;
    const bool has_known_depth =
        is_wide_
            ? is_grey && samples_ == 1 &&
                  (bits_ == 32 || (bits_ == 16 && format_ == SAMPLEFORMAT_INT))
            : bits_ == 8 || bits_ == 16 ||
                  (colour_samples_ == 1 && (bits_ == 1 || bits_ == 2 || bits_ == 4 || bits_ == 12));
    if (!has_known_depth || samples_ < colour_samples_ || samples_ > kMaxSamples ||
        (colours_ > PHOTOMETRIC_PALETTE && colours_ != PHOTOMETRIC_SEPARATED &&
         colours_ != PHOTOMETRIC_YCBCR && !uses_library_colours_)) {
      return UnreadableTiff(
          absl::StrCat(samples_, " samples of ", bits_, " bits in the colour space ", colours_));
    }
    if (colours_ == PHOTOMETRIC_PALETTE && TIFFGetField(tiff_.get(), TIFFTAG_COLORMAP, &palette_[0],
                                                        &palette_[1], &palette_[2]) == 0) {
      return Damaged("it has no palette");
    }
    uint16_t extras = 0;
    const uint16_t* kinds = nullptr;
    TIFFGetFieldDefaulted(tiff_.get(), TIFFTAG_EXTRASAMPLES, &extras, &kinds);
    const int kind = extras > 0 ? kinds[0] : EXTRASAMPLE_UNASSALPHA;
    has_alpha_ =
        samples_ > colour_samples_ && kind != EXTRASAMPLE_UNSPECIFIED && !uses_library_colours_;
    is_premultiplied_ = has_alpha_ && kind == EXTRASAMPLE_ASSOCALPHA;
    image_.channels = (is_grey && !uses_library_colours_ ? 1 : 3) + (has_alpha_ ? 1 : 0);
    image_.has_16_bits = bits_ > 8 && !is_wide_ && !uses_library_colours_ &&
                         (is_grey || colours_ == PHOTOMETRIC_RGB);
    image_.is_lossy = compression_ == COMPRESSION_JPEG || compression_ == COMPRESSION_OJPEG;
    image_.has_numbers = colours_ == PHOTOMETRIC_PALETTE || is_wide_ || bits_ == 1;
    return absl::OkStatus();
  }

  // Refuses a file that declares far more than it holds.
  absl::Status CheckSizes() {
    constexpr double kMaxBlockBytes = 1 << 30;
    constexpr double kSpareBytes = 16 << 20;
    const double pixel_bytes = bits_ * samples_ / 8.0;
    const double image_bytes =
        static_cast<double>(image_.height) * static_cast<double>(image_.width) * pixel_bytes;
    const double all_planes =
        static_cast<double>(block_height_) * static_cast<double>(block_width_) * pixel_bytes;
    // These codecs have a best ratio. The others fail at their first block.
    const bool is_bounded =
        compression_ == COMPRESSION_LZW || compression_ == COMPRESSION_PACKBITS ||
        compression_ == COMPRESSION_DEFLATE || compression_ == COMPRESSION_ADOBE_DEFLATE;
    const double ratio = compression_ == COMPRESSION_NONE ? 4 : is_bounded ? 4096 : HUGE_VAL;
    if (image_bytes > ratio * static_cast<double>(bytes_.size()) || all_planes > kMaxBlockBytes ||
        all_planes > 4 * image_bytes + kSpareBytes) {
      return Damaged(absl::StrCat("its ", bytes_.size(), " bytes can't hold the ", image_.height,
                                  " x ", image_.width, " pixels that it declares"));
    }
    line_bytes_ = (block_width_ * (planes_ == 1 ? samples_ : 1) * bits_ + 7) / 8;
    block_bytes_ = line_bytes_ * block_height_;
    image_.working_bytes =
        block_bytes_ * planes_ + std::ssize(bytes_) +
        (uses_library_colours_ ? static_cast<int64_t>(std::min(2 * image_bytes, 0x1p60)) : 0);
    return absl::OkStatus();
  }

  bool ReadBlock(int64_t top, int64_t left, int64_t lines, uint8_t* out) const {
    TIFF* const tiff = tiff_.get();
    const int64_t bytes = is_tiled_ ? block_bytes_ : lines * line_bytes_;
    for (int plane = 0; plane < planes_; ++plane, out += block_bytes_) {
      const tmsize_t size =
          is_tiled_
              ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane), out, bytes)
              : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), out, bytes);
      if (size != bytes) return false;
    }
    return true;
  }

  uint32_t SampleAt(const uint8_t* line, int64_t index) const {
    uint32_t value = 0;
    if (bits_ == 8) return line[index];
    if (bits_ % 8 == 0) {
      std::memcpy(&value, line + index * bits_ / 8, bits_ / 8);
      return value;
    }
    const int64_t last = (index + 1) * bits_ - 1;
    value = line[last / 8] | (bits_ > 8 ? line[last / 8 - 1] << 8 : 0);
    return value >> (7 - last % 8) & ((1U << bits_) - 1);
  }

  // `first` is the number of the first pixel in the image. Returns false if a value has no meaning.
  bool WriteLine(const uint8_t* line, int64_t count, int64_t first, char* out) const {
    const int channels = image_.channels;
    if (bits_ == 8 && planes_ == 1 && samples_ == channels && !is_premultiplied_ &&
        (colours_ == PHOTOMETRIC_RGB || colours_ == PHOTOMETRIC_MINISBLACK)) {
      std::memcpy(out + first * channels, line, count * channels);
      return true;
    }
    for (int64_t x = 0; x < count; ++x) {
      Samples pixel = {};
      for (int i = 0; i < samples_; ++i)
        pixel[i] =
            planes_ == 1 ? SampleAt(line, x * samples_ + i) : SampleAt(line + i * block_bytes_, x);
      if (is_wide_ && !NarrowValue(pixel[0])) return false;
      Interpret(pixel);
      for (int i = 0; i < channels; ++i) {
        const int64_t at = (first + x) * channels + i;
        if (image_.has_16_bits) {
          reinterpret_cast<uint16_t*>(out)[at] = pixel[i];
        } else {
          out[at] = static_cast<char>(pixel[i]);
        }
      }
    }
    return true;
  }

  // Pillow would clip other values, and so turn most such images black or white.
  bool NarrowValue(uint32_t& value) const {
    if (format_ != SAMPLEFORMAT_IEEEFP) return value <= UINT8_MAX;
    const auto real = std::bit_cast<float>(value);
    if (!(real >= 0 && real <= UINT8_MAX) || real != std::trunc(real)) return false;
    value = static_cast<uint32_t>(real);
    return true;
  }

  // Turns a pixel's samples into its channels.
  void Interpret(Samples& pixel) const {
    const uint32_t most = image_.has_16_bits ? UINT16_MAX : UINT8_MAX;
    const uint32_t index = pixel[0];
    for (int i = 0; i < samples_ && !is_wide_; ++i) {
      if (bits_ < 8) pixel[i] *= UINT8_MAX / ((1U << bits_) - 1);
      if (bits_ > 8 && !image_.has_16_bits) pixel[i] >>= bits_ - 8;
    }
    const uint32_t alpha = pixel[colour_samples_];
    if (colours_ == PHOTOMETRIC_MINISWHITE) pixel[0] = most - pixel[0];
    for (int i = 0; i < 3 && colours_ == PHOTOMETRIC_PALETTE; ++i)
      pixel[i] = palette_[i][index] >> 8;
    for (int i = 0; i < 3 && colours_ == PHOTOMETRIC_SEPARATED; ++i) {
      const uint32_t white = UINT8_MAX - pixel[3];
      pixel[i] = white - (pixel[i] * white + 127) / UINT8_MAX;
    }
    if (colours_ == PHOTOMETRIC_YCBCR)
      std::ranges::copy(RgbOfYCbCr(static_cast<int>(pixel[0]), pixel[1], pixel[2]), pixel.begin());
    for (int i = 0; is_premultiplied_ && i < image_.channels - 1; ++i)
      pixel[i] = alpha == 0 ? 0 : std::min(pixel[i] * most / alpha, most);
    if (has_alpha_) pixel[image_.channels - 1] = alpha;
  }

  // For subsampled colours, which the library converts itself.
  absl::Status DecodeColours(char* out) const {
    std::vector<uint32_t> raster(image_.height * image_.width);
    // Asking for the file's own orientation leaves the pixels as they are stored.
    if (TIFFReadRGBAImageOriented(tiff_.get(), image_.width, image_.height, raster.data(),
                                  image_.orientation, /*stop=*/1) == 0) {
      return Damaged("its pixels can't be decoded");
    }
    for (const uint32_t pixel : raster) {
      for (const uint32_t value : {TIFFGetR(pixel), TIFFGetG(pixel), TIFFGetB(pixel)})
        *out++ = static_cast<char>(value);
    }
    return absl::OkStatus();
  }

  static absl::Status Damaged(const std::string& why) {
    return absl::InvalidArgumentError(absl::StrCat("the TIFF is damaged: ", why));
  }

  const std::string_view bytes_;
  toff_t offset_ = 0;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_ = {nullptr, TIFFClose};
  StoredImage image_;
  int bits_ = 0;
  int samples_ = 0;
  // The first samples of a pixel, which any alpha follows.
  int colour_samples_ = 0;
  int planes_ = 1;
  int format_ = 0;
  int colours_ = 0;
  int compression_ = 0;
  std::array<uint16_t*, 3> palette_ = {};
  // The values are signed, floats, or of 32 bits.
  bool is_wide_ = false;
  bool has_alpha_ = false;
  bool is_premultiplied_ = false;
  bool uses_library_colours_ = false;
  // A block is a tile, or a strip of whole lines. The bytes are those of one plane.
  bool is_tiled_ = false;
  int64_t block_height_ = 0;
  int64_t block_width_ = 0;
  int64_t line_bytes_ = 0;
  int64_t block_bytes_ = 0;
};

absl::StatusOr<StoredImage> ReadTiffHeader(std::string_view bytes) {
  return TiffReader(bytes).ReadHeader();
}

absl::Status DecodeTiff(std::string_view bytes, char* out) {
  TiffReader reader(bytes);
  const absl::Status status = reader.ReadHeader().status();
  return status.ok() ? reader.Decode(out) : status;
}

absl::Status DecodeTiffNumbers(std::string_view bytes, int64_t* out) {
  TiffReader reader(bytes);
  const absl::Status status = reader.ReadHeader().status();
  return status.ok() ? reader.DecodeNumbers(out) : status;
}

}  // namespace

const ModuleCodec kFeedlineTiff = {ReadTiffHeader, DecodeTiff, DecodeTiffNumbers};

}  // namespace feedline
