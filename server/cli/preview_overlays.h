#pragma once

#include "server/cli/preview_pictures.h"

namespace feedline::cli {

// Draws the picture's masks, boxes and keypoints on `thumbnail`, which is that picture as uint8
// [height, width, 3] at any scale. Returns false if it left out a mask of another size.
bool DrawAnnotations(const Picture& picture, const Column& thumbnail);

}  // namespace feedline::cli
