// Finds the frames of an MP3 file, which give its exact length and the places to start decoding.
#pragma once

#include <optional>
#include <string_view>

#include "core/formats/audio/recording.h"

namespace feedline {

// A frame is its header, its side information, and a payload. The payloads of all frames form one
// *reservoir*, and the side information says how far back in it the frame's own data starts.
struct Mp3Frame {
  // Absent unless the bytes start with a frame's header. The rest of the frame may be missing.
  static std::optional<Mp3Frame> At(std::string_view bytes);

  int samples() const { return is_mpeg1 ? 1152 : 576; }
  int max_reach() const { return is_mpeg1 ? 511 : 255; }
  int payload_start() const { return side_start + side_size; }
  int payload_size() const { return size - payload_start(); }

  bool is_mpeg1;
  int layer;
  int sample_rate;
  int channels;
  // The fields from here on hold only for layer III. The size is 0 if the bit rate is free.
  int size;
  int side_start;
  int side_size;
};

struct Mp3Stream {
  AudioHeader header;
  // From the first frame of sound to the end of the last. There may be tags among them.
  std::string_view frames;
  Mp3Frame first;
  // How many decoded samples come before the recording's first.
  int64_t delay = 0;
  int smallest_payload = 0;
};

// `bytes` must start with a frame's header.
StatusOr<Mp3Stream> ScanMp3(std::string_view bytes);

// Removes the next frame from a stream's `frames`, and returns it.
std::string_view TakeMp3Frame(std::string_view& frames);

}  // namespace feedline
