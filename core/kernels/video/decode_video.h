#pragma once

#include <optional>

#include "core/kernels/framework/kernel.h"

namespace feedline {

// For a Kernel::fuse. If `first` decodes a video, returns a kernel that gives each frame to
// `second` as soon as it is decoded, so that no clip is ever held at its full size. `second` must
// treat each frame of a clip alike, whatever the frame's number.
std::optional<Kernel> FuseWithDecodeVideo(const Kernel& first, std::optional<uint64_t> first_salt,
                                          const Kernel& second,
                                          std::optional<uint64_t> second_salt);

}  // namespace feedline
