#include "core/formats/images/masks.h"

#include <algorithm>
#include <utility>

namespace feedline {
namespace {

// Tools often save class numbers in three equal channels, or with an alpha that says nothing.
template <typename T>
StatusOr<Column> FirstChannel(const Column& image, Allocator& allocator) {
  const Shape& shape = image.shape(0);
  const int64_t channels = shape[2];
  const Layout layout(1, {shape[0], shape[1]});
  if (channels == 1) return image.Relabeled(layout);
  FL_ASSIGN_OR_RETURN(const Column mask, Column::Allocate(image.dtype(), layout, allocator));
  const T* pixel = image.data<T>();
  const T first_alpha = pixel[channels - 1];
  for (T& value : mask.all_values<T>()) {
    if (channels >= 3 && (pixel[0] != pixel[1] || pixel[0] != pixel[2])) {
      return BadSpec(
          "the image has colours, such as ({}, {}, {}), and not class numbers. Save it with a "
          "palette, or read it with decode_image and turn each colour into its class",
          pixel[0], pixel[1], pixel[2]);
    }
    if (channels % 2 == 0 && pixel[channels - 1] != first_alpha) {
      return BadSpec(
          "the image's alpha varies, so the mask may be in either its alpha or its grey. Read it "
          "with decode_image(data, 4), and take the channel that you mean");
    }
    value = pixel[0];
    pixel += channels;
  }
  return mask;
}

template <typename From>
StatusOr<Column> ToMaskType(const Column& mask, DType dtype, Allocator& allocator) {
  if (mask.dtype() == dtype) return mask;
  const std::span<From> values = mask.all_values<From>();
  const auto extremes = std::minmax_element(values.begin(), values.end());
  const int64_t least = *extremes.first;
  const int64_t most = *extremes.second;
  FL_ASSIGN_OR_RETURN(const Column result, Column::Allocate(dtype, mask.layout(), allocator));
  const std::optional<int64_t> unfit =
      VisitDType(dtype, [&]<typename To>(To) -> std::optional<int64_t> {
        if constexpr (std::is_integral_v<To> && !std::is_same_v<To, bool>) {
          if (!std::in_range<To>(most)) return most;
          if (!std::in_range<To>(least)) return least;
          std::copy(values.begin(), values.end(), result.data<To>());
        }
        return std::nullopt;
      });
  if (!unfit) return result;
  return BadSpec(R"(the mask has the value {}, which {} can't hold. Pass dtype="{}")", *unfit,
                 NameOf(dtype), std::in_range<int32_t>(most) ? "int32" : "int64");
}

template <typename T>
StatusOr<Column> ToMask(const Column& image, DType dtype, Allocator& allocator) {
  FL_ASSIGN_OR_RETURN(const Column mask, FirstChannel<T>(image, allocator));
  return ToMaskType<T>(mask, dtype, allocator);
}

}  // namespace

StatusOr<Column> DecodeClassNumbers(std::string_view bytes, ImageOptions options, DType dtype,
                                    Allocator& allocator) {
  options.channels = 0;
  options.keep_depth = options.gives_numbers = true;
  FL_ASSIGN_OR_RETURN(const ImageHeader header, ReadImageHeader(bytes, options));
  if (header.is_lossy) {
    return BadSpec(
        "the image is compressed with loss, as a JPEG is, which blurs class numbers. Save masks as "
        "PNG. For a mask of black and white, use decode_image(data, 1)[..., 0] > 127");
  }
  FL_ASSIGN_OR_RETURN(const ImagePart part,
                      DecodeImage(bytes, header, options, header.whole(), allocator));
  const Column& image = part.pixels;
  if (image.dtype() == DType::kInt64) return ToMask<int64_t>(image, dtype, allocator);
  if (image.dtype() == DType::kUInt16) return ToMask<uint16_t>(image, dtype, allocator);
  return ToMask<uint8_t>(image, dtype, allocator);
}

}  // namespace feedline
