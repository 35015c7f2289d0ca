// Checks that a WAV file is whole. libsndfile, which decodes it, would silently give what is left.
#include <optional>

#include "core/formats/audio/sound_file.h"

namespace feedline {
namespace {

constexpr size_t kChunkHeaderSize = 8;
constexpr size_t kFirstChunk = 12;

// The sizes that programs declare when they write to a pipe: FFmpeg's, LAME's, arecord's, and that
// of SoX and eSpeak, which is rounded down to whole samples.
bool IsUnknownSize(uint64_t size, uint64_t block_size) {
  constexpr uint64_t kSoxSize = 0x7FFFF000;
  return size == 0xFFFFFFFF || size == 0x7FFFFFFF || size == 0x80000000 || size == kSoxSize ||
         (block_size > 0 && size == kSoxSize - kSoxSize % block_size);
}

Status CheckChunks(std::string_view bytes) {
  const auto number = [&](size_t at, size_t size) {
    uint64_t value = 0;
    if (bytes.starts_with("RIFX")) return BigEndianAt(bytes, at, size);
    bytes.copy(reinterpret_cast<char*>(&value), size, at);
    return value;
  };
  uint64_t block_size = 0;
  std::optional<uint64_t> long_size;
  for (size_t at = kFirstChunk; at + kChunkHeaderSize <= bytes.size();) {
    const std::string_view id = bytes.substr(at, 4);
    uint64_t size = number(at + 4, 4);
    at += kChunkHeaderSize;
    const size_t left = bytes.size() - at;
    if (id == "data") {
      size = long_size.value_or(size);
      if (size > left && (long_size || !IsUnknownSize(size, block_size))) {
        return DataLoss("the WAV file is cut short: it declares {} bytes of samples, and has {}",
                        size, left);
      }
      if (size == 0 && left > 0 && number(4, 4) + kChunkHeaderSize != bytes.size()) {
        return DataLoss("the WAV file was never finished: it declares no samples, and has {} bytes",
                        left);
      }
      return OkStatus();
    }
    if (id == "ds64" && left >= 16) long_size = number(at + 8, 8);
    if (id == "fmt " && left >= 16) {
      constexpr uint64_t kMp2 = 0x50;
      constexpr uint64_t kMp3 = 0x55;
      if (number(at, 2) == kMp2 || number(at, 2) == kMp3)
        return UnreadableRecording("MPEG audio in a WAV file");
      block_size = number(at + 12, 2);
    }
    at += size + size % 2;
  }
  return DataLoss("the WAV file is damaged or cut short: it has no data chunk");
}

}  // namespace

OpenedReader OpenWav(std::string_view bytes, Allocator& memory) {
  // GSM, the densest encoding, has about five samples in a byte.
  constexpr int64_t kMaxSamplesPerByte = 8;
  FL_RETURN_IF_ERROR(CheckChunks(bytes));
  return OpenWithLibsndfile(bytes,
                            {.name = "WAV file",
                             .working_bytes = 256 << 10,
                             .max_samples = kMaxSamplesPerByte * std::ssize(bytes)},
                            memory);
}

}  // namespace feedline
