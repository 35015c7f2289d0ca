// Reading through libsndfile.
#pragma once

#include "core/base/arithmetic.h"
#include "core/formats/audio/readers.h"

namespace feedline {

// What the caller has learned by checking the file's structure.
struct SoundFileFacts {
  // For errors, such as "WAV file".
  std::string_view name;
  // About how much the library allocates for itself.
  int64_t working_bytes = 0;
  // The most that the file has room for.
  int64_t max_samples = kInt64Max;
  // The library is not asked to seek among this many of the last samples.
  int64_t unseekable_samples = 0;
  // Every sample depends a little on all earlier ones, as in Opus.
  bool has_endless_memory = false;
};

OpenedReader OpenWithLibsndfile(std::string_view bytes, const SoundFileFacts& facts,
                                Allocator& memory);

}  // namespace feedline
