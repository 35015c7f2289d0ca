// Images whose pixels are class numbers.
#pragma once

#include "core/formats/images/image.h"

namespace feedline {

// Gives one row of [height, width] in the integer `dtype`: a palette image's indices, or a grey
// one's values. Of the options, only `exif_orientation` and `max_pixels` count.
StatusOr<Column> DecodeClassNumbers(std::string_view bytes, ImageOptions options, DType dtype,
                                    Allocator& allocator);

}  // namespace feedline
