// What the daemon needs of libtiff and libavif. A module provides it (core/formats/images/module).
//
// Calls are thread-safe. An error is UNIMPLEMENTED for a sound file that can't be read,
// RESOURCE_EXHAUSTED if memory ran out, and INVALID_ARGUMENT for damage.
#pragma once

#include <cstdint>
#include <string_view>

#include <absl/status/statusor.h>

namespace feedline {

struct StoredImage {
  int64_t height = 0;
  int64_t width = 0;
  // Grey, grey and alpha, RGB, or RGBA.
  int channels = 0;
  bool has_16_bits = false;
  // EXIF's number.
  int orientation = 1;
  // About how much the library allocates for itself while it decodes.
  int64_t working_bytes = 0;
  bool is_lossy = false;
  // Each pixel is a number that `decode` would change or refuse: an index, a bit or a wide value.
  bool has_numbers = false;
};

struct ModuleCodec {
  absl::StatusOr<StoredImage> (*read_header)(std::string_view bytes);
  // Writes [height, width, channels] values, as the header has them.
  absl::Status (*decode)(std::string_view bytes, char* out);
  // Writes [height, width] values. Only for an image that `has_numbers`.
  absl::Status (*decode_numbers)(std::string_view bytes, int64_t* out);
};

extern "C" const ModuleCodec kFeedlineTiff;
extern "C" const ModuleCodec kFeedlineAvif;

}  // namespace feedline
