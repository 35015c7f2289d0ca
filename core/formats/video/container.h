// What the daemon finds out about a video's file before it lets FFmpeg read it.
#pragma once

#include <string_view>

#include "core/base/status.h"
#include "core/formats/video/video_module.h"

namespace feedline {

// The error for a sound video that can't be read, for the given reason. It is not damage.
Status UnsupportedVideo(std::string_view reason);

StatusOr<VideoContainer> DetectContainer(std::string_view bytes);

// FFmpeg builds an index of all samples that an MP4 declares, whether the file has them or not.
// Returns about how many bytes that can take. Refuses a file that declares more than it can hold.
StatusOr<int64_t> MeasureMp4Index(std::string_view bytes);

}  // namespace feedline
