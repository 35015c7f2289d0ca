#pragma once

#include <cstdint>
#include <string_view>

#include "core/base/status.h"

namespace feedline {

// Encoders write about 4 KB.
inline constexpr size_t kMaxVorbisSetupSize = 1 << 20;

// About how much memory libvorbis takes for the codebooks of this setup header. A few bytes can
// declare gigabytes, which is refused.
StatusOr<int64_t> VorbisCodebookBytes(std::string_view setup);

}  // namespace feedline
