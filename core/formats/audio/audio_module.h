// What the daemon needs of libsndfile, mpg123 and soxr. A module provides it
// (core/formats/audio/module). Each object is used by one thread at a time.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include <absl/status/statusor.h>

namespace feedline {

// Null if the library could not make it.
using LibraryObject = std::unique_ptr<void, void (*)(void*)>;

struct SoundFileInfo {
  int sample_rate = 0;
  int channels = 0;
  int64_t samples = 0;
  bool is_seekable = false;
  bool holds_floats = false;
};

struct SoundFileLibrary {
  // `bytes` must outlive the file.
  LibraryObject (*open)(std::string_view bytes, SoundFileInfo& info);
  // These two return false if the file is damaged.
  bool (*seek)(void* file, int64_t sample);
  bool (*read)(void* file, int64_t count, float* out);
};

struct Mp3Library {
  LibraryObject (*open)(int sample_rate, int channels);
  // Decodes the next frame, which must give exactly `values` floats. Returns false if it does not.
  bool (*decode)(void* decoder, std::string_view frame, int64_t values, float* out);
};

struct ResamplerLibrary {
  struct Progress {
    size_t taken = 0;
    size_t given = 0;
  };
  LibraryObject (*open)(int64_t from, int64_t to, int channels);
  // Takes up to `count` samples, and gives up to `room`. A null `in` stands for the input's end.
  Progress (*process)(void* resampler, const float* in, size_t count, float* out, size_t room);
};

extern "C" const SoundFileLibrary kFeedlineSoundFile;
extern "C" const Mp3Library kFeedlineMp3;
extern "C" const ResamplerLibrary kFeedlineResampler;

}  // namespace feedline
