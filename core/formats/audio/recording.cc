#include "core/formats/audio/recording.h"

#include <algorithm>
#include <array>

#include "core/formats/audio/readers.h"

namespace feedline {
namespace {

struct OtherFormat {
  size_t offset;
  std::string_view signature;
  std::string_view name;
};

constexpr auto kOtherFormats = std::to_array<OtherFormat>({
    {4, "ftyp", "an MP4 or M4A file"},
    {0, "\x1A\x45\xDF\xA3", "a WebM or Matroska file"},
    {0, "\xFF\xF1", "an AAC file"},
    {0, "\xFF\xF9", "an AAC file"},
    {8, "AIF", "an AIFF file"},
    {0, "NIST_1A", "a NIST SPHERE file"},
    {0, ".snd", "an AU file"},
    {0, "caff", "a CAF file"},
    {0, "riff", "a Wave64 file"},
    {0, "#!AMR", "an AMR file"},
    {0, "wvpk", "a WavPack file"},
    {0, "\x30\x26\xB2\x75", "a WMA file"},
});

bool HasAt(std::string_view bytes, size_t offset, std::string_view signature) {
  return bytes.size() >= offset && bytes.substr(offset).starts_with(signature);
}

// libsndfile is never left to detect a format, since it then looks for files beside its input.
OpenedReader OpenByContent(std::string_view bytes, Allocator& memory) {
  if (bytes.empty()) return BadData("the recording is empty");
  while (bytes.starts_with("ID3") && Id3TagSize(bytes) > 0) {
    // Some taggers pad beyond the size that they declare.
    const size_t end = bytes.find_first_not_of('\0', Id3TagSize(bytes));
    if (end == std::string_view::npos) return DataLoss("the recording ends in its ID3 tag");
    bytes.remove_prefix(end);
  }
  if ((bytes.starts_with("RIFF") || bytes.starts_with("RIFX") || bytes.starts_with("RF64")) &&
      HasAt(bytes, 8, "WAVE")) {
    return OpenWav(bytes, memory);
  }
  if (bytes.starts_with("fLaC")) return OpenFlac(bytes, memory);
  if (bytes.starts_with("OggS")) return OpenOgg(bytes, memory);
  if (StartsAsMp3(bytes)) return OpenMp3(bytes, memory);
  if (bytes.starts_with("version https://git-lfs.github.com/spec/")) {
    return BadSpec(
        "the file is a Git LFS pointer, and not the recording. Fetch that with `git lfs pull`");
  }
  for (const OtherFormat& other : kOtherFormats) {
    if (HasAt(bytes, other.offset, other.signature)) return UnreadableRecording(other.name);
  }
  return BadData("the bytes are not a WAV, FLAC, MP3 or Ogg recording; they start with \"{}\"",
                 Printable(bytes.substr(0, 16)));
}

}  // namespace

size_t Id3TagSize(std::string_view bytes) {
  constexpr size_t kHeaderSize = 10;
  if (bytes.starts_with("TAG")) return 128;
  if (!bytes.starts_with("ID3") || bytes.size() < kHeaderSize) return 0;
  size_t size = 0;
  for (const char byte : bytes.substr(6, 4)) size = size << 7 | (byte & 0x7F);
  const bool has_footer = (bytes[5] & 0x10) != 0;
  return size + kHeaderSize * (has_footer ? 2 : 1);
}

Status UnreadableRecording(std::string_view what) {
  return BadSpec(
      "the recording is {}, which decode_audio can't read. Convert it to FLAC, or decode it in "
      "map_python",
      what);
}

OpenedReader OpenRecording(std::string_view bytes, double max_seconds, Allocator& memory) {
  FL_ASSIGN_OR_RETURN(std::unique_ptr<AudioReader> reader, OpenByContent(bytes, memory));
  const AudioHeader& header = reader->header();
  if (header.sample_rate < kMinSampleRate || header.sample_rate > kMaxSampleRate) {
    return BadData("the recording declares a sample rate of {}, which is not from {} to {}",
                   header.sample_rate, kMinSampleRate, kMaxSampleRate);
  }
  if (header.channels > kMaxAudioChannels) {
    return BadData("the recording declares {} channels; the most is {}", header.channels,
                   kMaxAudioChannels);
  }
  if (header.seconds() > max_seconds) {
    return BadData(
        "the recording declares {:g} seconds, which is more than the max_duration of {:g}",
        header.seconds(), max_seconds);
  }
  return reader;
}

}  // namespace feedline
