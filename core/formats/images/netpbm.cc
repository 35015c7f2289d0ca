// PBM, PGM and PPM. Hand-written, since Netpbm's own library keeps its errors in global state.
#include <algorithm>
#include <charconv>
#include <cmath>

#include <absl/strings/ascii.h>

#include "core/base/arithmetic.h"
#include "core/formats/images/image_codecs.h"

namespace feedline {
namespace {

class NetpbmReader {
 public:
  // `bytes` start with "P1" to "P6".
  explicit NetpbmReader(std::string_view bytes)
      : is_text_(bytes[1] <= '3'),
        is_bitmap_(bytes[1] == '1' || bytes[1] == '4'),
        channels_(bytes[1] == '3' || bytes[1] == '6' ? 3 : 1),
        rest_(bytes.substr(2)) {}

  StatusOr<ImageHeader> ReadHeader() {
    width_ = TakeNumber();
    height_ = TakeNumber();
    most_ = is_bitmap_ ? 1 : TakeNumber();
    if (width_ < 0 || height_ < 0 || most_ < 1 || most_ > UINT16_MAX || rest_.empty())
      return BadData("the Netpbm image is damaged: its header can't be read");
    // One byte of white space ends the header, after any comment.
    if (rest_[0] == '#')
      rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size() - 1));
    rest_.remove_prefix(1);
    line_bytes_ = is_text_     ? width_ * channels_
                  : is_bitmap_ ? DivideRoundingUp(width_, 8)
                               : width_ * channels_ * (most_ > UINT8_MAX ? 2 : 1);
    if (SaturatingMultiply(line_bytes_, height_) > std::ssize(rest_))
      return BadData("the Netpbm image is damaged: it is cut short");
    return ImageHeader{ImageFormat::kNetpbm, height_,           width_,
                       channels_ == 1,       /*orientation=*/1, static_cast<int>(channels_)};
  }

  // Needs ReadHeader first.
  StatusOr<Column> Decode(const ImageOptions& options, Allocator& allocator) {
    const bool is_deep = most_ > UINT8_MAX && (options.keep_depth || channels_ == 1);
    const auto white = static_cast<double>(options.gives_numbers ? most_
                                           : is_deep             ? UINT16_MAX
                                                                 : UINT8_MAX);
    FL_ASSIGN_OR_RETURN(const Column image,
                        Column::Allocate(is_deep ? DType::kUInt16 : DType::kUInt8,
                                         Layout(1, {height_, width_, channels_}), allocator));
    const int64_t count = image.layout().total();
    if (most_ == UINT8_MAX && !is_text_) {
      std::copy_n(rest_.data(), count, image.bytes());
      return image;
    }
    for (int64_t i = 0; i < count; ++i) {
      const int64_t value = is_text_ ? TakeNumber(is_bitmap_) : RawValue(i);
      if (value < 0 || (value > most_ && is_text_))
        return BadData("the Netpbm image is damaged: value {} is missing or out of range", i + 1);
      const double share = static_cast<double>(is_bitmap_ ? 1 - value : std::min(value, most_)) /
                           static_cast<double>(most_);
      if (is_deep) {
        image.data<uint16_t>()[i] = std::lrint(share * white);
      } else {
        image.data<uint8_t>()[i] = std::lrint(share * white);
      }
    }
    return image;
  }

 private:
  // -1 if there is none. A bitmap's digits need no space between them.
  int64_t TakeNumber(bool is_one_digit = false) {
    while (!rest_.empty() && (absl::ascii_isspace(rest_[0]) || rest_[0] == '#'))
      rest_.remove_prefix(rest_[0] == '#' ? std::min(rest_.find_first_of("\r\n"), rest_.size())
                                          : 1);
    const std::string_view text = rest_.substr(0, is_one_digit ? 1 : rest_.size());
    uint32_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    rest_.remove_prefix(end - text.begin());
    return error == std::errc() ? int64_t{number} : -1;
  }

  int64_t RawValue(int64_t i) const {
    const auto byte = [&](int64_t at) { return static_cast<uint8_t>(rest_[at]); };
    if (is_bitmap_)
      return byte(i / width_ * line_bytes_ + i % width_ / 8) >> (7 - i % width_ % 8) & 1;
    return most_ > UINT8_MAX ? byte(2 * i) << 8 | byte(2 * i + 1) : byte(i);
  }

  const bool is_text_;
  const bool is_bitmap_;
  const int64_t channels_;
  std::string_view rest_;
  int64_t height_ = 0;
  int64_t width_ = 0;
  // The value of white.
  int64_t most_ = 0;
  // For text, this is the least that a line can take.
  int64_t line_bytes_ = 0;
};

}  // namespace

StatusOr<ImageHeader> ReadNetpbmHeader(std::string_view bytes) {
  return NetpbmReader(bytes).ReadHeader();
}

StatusOr<Column> DecodeNetpbm(std::string_view bytes, const ImageOptions& options,
                              Allocator& allocator) {
  NetpbmReader reader(bytes);
  FL_RETURN_IF_ERROR(reader.ReadHeader().status());
  FL_ASSIGN_OR_RETURN(const Column stored, reader.Decode(options, allocator));
  return FitToOptions(stored, options, allocator);
}

}  // namespace feedline
