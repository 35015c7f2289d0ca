// Reads WAV, FLAC, MP3, Ogg Vorbis and Ogg Opus recordings from memory.
//
// Positions and counts are in samples of one channel. A run of samples is *interleaved* floats: the
// first sample of each channel, then the second of each, and so on.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "core/tensor/buffer.h"

namespace feedline {

inline constexpr int kMinSampleRate = 1000;
inline constexpr int kMaxSampleRate = 1'000'000;
inline constexpr int kMaxAudioChannels = 255;
inline constexpr double kDefaultMaxSeconds = 24 * 3600;

struct AudioHeader {
  double seconds() const { return static_cast<double>(samples) / sample_rate; }

  int sample_rate = 0;
  int channels = 0;
  int64_t samples = 0;
};

// One pass over a recording. A sample has the same bits wherever the pass starts. Used by one
// thread at a time, and not after an error.
class AudioReader {
 public:
  explicit AudioReader(const AudioHeader& header) : header_(header) {}
  virtual ~AudioReader() = default;

  const AudioHeader& header() const { return header_; }

  // Call it once, before Read. Returns where the pass starts, which is `sample` or an earlier one.
  // `sample` must be in the recording.
  virtual StatusOr<int64_t> StartNear(int64_t sample) = 0;
  // Gives the next `count` samples, which must be in the recording.
  virtual Status Read(int64_t count, float* out) = 0;

 private:
  const AudioHeader header_;
};

// Decodes nothing, but refuses a recording that is cut short or whose header is absurd. `bytes` and
// `memory` must outlive the reader.
StatusOr<std::unique_ptr<AudioReader>> OpenRecording(std::string_view bytes, double max_seconds,
                                                     Allocator& memory);

}  // namespace feedline
