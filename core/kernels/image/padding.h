// Padding that repeats the image's own pixels. No mode here may be CONSTANT.
#pragma once

#include "core/tensor/box.h"
#include "core/tensor/column.h"
#include "feedline/v1/image.pb.h"

namespace feedline {

// The image's coordinate that is shown at `place`, which may lie in the padding.
int64_t Shown(int64_t place, int64_t size, v1::PadAndCrop::Mode mode);

// Copies `window` of the padded image, which is never made. Each column is one image.
void CopyPadded(const Column& in, const Box& window, v1::PadAndCrop::Mode mode, const Column& out);

}  // namespace feedline
