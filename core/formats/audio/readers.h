// The reader of each format, for OpenRecording. Each is given bytes that start as its format does.
#pragma once

#include "core/formats/audio/recording.h"

namespace feedline {

using OpenedReader = StatusOr<std::unique_ptr<AudioReader>>;

OpenedReader OpenWav(std::string_view bytes, Allocator& memory);
OpenedReader OpenFlac(std::string_view bytes, Allocator& memory);
OpenedReader OpenMp3(std::string_view bytes, Allocator& memory);
OpenedReader OpenOgg(std::string_view bytes, Allocator& memory);

// Whether the bytes start with the header of an MPEG audio frame.
bool StartsAsMp3(std::string_view bytes);

// The size of the ID3 tag, of either version, that the bytes start with. 0 if there is none.
size_t Id3TagSize(std::string_view bytes);

// The error for a sound file that is `what`, such as "an AIFF file".
Status UnreadableRecording(std::string_view what);

// A number of `size` bytes, which must be there.
inline uint64_t BigEndianAt(std::string_view bytes, size_t at, size_t size) {
  uint64_t value = 0;
  for (const char byte : bytes.substr(at, size)) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

}  // namespace feedline
