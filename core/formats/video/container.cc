#include "core/formats/video/container.h"

#include <algorithm>
#include <initializer_list>

#include "core/base/arithmetic.h"

namespace feedline {
namespace {

bool IsOneOf(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

// Empty if the bytes end before `at`.
std::string_view FourBytesAt(std::string_view bytes, size_t at) {
  return bytes.substr(std::min(at, bytes.size()), 4);
}

int64_t BigEndianAt(std::string_view bytes, size_t at) {
  int64_t value = 0;
  for (const char byte : FourBytesAt(bytes, at)) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

// Null unless the bytes start as a video in a container that is not read.
const char* NameOtherContainer(std::string_view bytes) {
  constexpr size_t kTransportPacket = 188;
  const auto has_sync_bytes = [&](size_t first, size_t step) {
    for (size_t at = first; at < first + 5 * step; at += step) {
      if (at >= bytes.size() || bytes[at] != 0x47) return false;
    }
    return true;
  };
  if (bytes.starts_with("RIFF") && FourBytesAt(bytes, 8) == "AVI ") return "AVI";
  if (bytes.starts_with("FLV\1")) return "FLV";
  if (bytes.starts_with("OggS")) return "Ogg";
  if (bytes.starts_with("GIF8")) return "GIF";
  if (bytes.starts_with("\x30\x26\xB2\x75")) return "WMV";
  if (BigEndianAt(bytes, 0) == 0x1BA || has_sync_bytes(0, kTransportPacket) ||
      has_sync_bytes(4, kTransportPacket + 4))
    return "an MPEG stream";
  return nullptr;
}

// Adds up the tables of an MP4's boxes.
class Mp4Tables {
 public:
  Status Read(std::string_view boxes, int depth) {
    constexpr int kMaxDepth = 12;
    if (depth > kMaxDepth) return BadData("the MP4's boxes nest too deep");
    while (boxes.size() >= 8) {
      const std::string_view type = FourBytesAt(boxes, 4);
      int64_t size = BigEndianAt(boxes, 0);
      int64_t header = 8;
      if (size == 1) {
        size = SaturatingAdd(SaturatingMultiply(BigEndianAt(boxes, 8), int64_t{1} << 32),
                             BigEndianAt(boxes, 12));
        header = 16;
      }
      if (size == 0) size = std::ssize(boxes);
      // Some cameras append data of their own, which reads as a box of any type and size.
      if (size > std::ssize(boxes) && depth == 0 && IsOneOf(type, {"mdat", "moov", "moof"}))
        return BadData("the video is cut short: its {} box lacks {} bytes", type,
                       size - std::ssize(boxes));
      size = std::min<int64_t>(size, std::ssize(boxes));
      if (size < header) break;
      FL_RETURN_IF_ERROR(ReadBox(type, boxes.substr(header, size - header), depth));
      boxes.remove_prefix(size);
    }
    return OkStatus();
  }

  // The samples that the file declares, and the most entries that the index can have.
  int64_t samples() const { return samples_; }
  int64_t entries() const { return entries_; }

 private:
  struct Track {
    int64_t samples = 0;
    int64_t edits = 0;
    bool is_sound = false;
    bool has_a_sample_each_tick = false;
  };

  Status ReadBox(std::string_view type, std::string_view body, int depth) {
    // FFmpeg also looks for a movie in a free box.
    const bool is_hidden_movie =
        IsOneOf(type, {"free", "hoov"}) && IsOneOf(FourBytesAt(body, 4), {"mvhd", "cmov"});
    if (is_hidden_movie || IsOneOf(type, {"moov", "trak", "edts", "mdia", "minf", "dinf", "stbl",
                                          "mvex", "udta", "tref", "moof", "traf"}))
      FL_RETURN_IF_ERROR(Read(body, depth + 1));
    if (type == "cmov") return UnsupportedVideo("the video's header is compressed");
    if (type == "stsz" || type == "stz2") track_.samples = BigEndianAt(body, 8);
    if (type == "elst") track_.edits = std::ssize(body) / 12;
    if (type == "hdlr" && FourBytesAt(body, 8) == "soun") track_.is_sound = true;
    if (type == "stts")
      track_.has_a_sample_each_tick = BigEndianAt(body, 4) == 1 && BigEndianAt(body, 12) == 1;
    if (type == "trun") Add(BigEndianAt(body, 4), 1);
    if (type == "trak") {
      // Uncompressed sound is indexed in chunks, each of at least so many samples.
      constexpr int64_t kSoundChunk = 160;
      const bool is_chunked = track_.is_sound && track_.has_a_sample_each_tick;
      Add(track_.samples / (is_chunked ? kSoundChunk : 1), 1 + track_.edits);
      track_ = {};
    }
    return OkStatus();
  }

  // Each edit may list all samples again.
  void Add(int64_t samples, int64_t times) {
    samples_ = SaturatingAdd(samples_, samples);
    entries_ = SaturatingAdd(entries_, SaturatingMultiply(samples, times));
  }

  Track track_;
  int64_t samples_ = 0;
  int64_t entries_ = 0;
};

}  // namespace

Status UnsupportedVideo(std::string_view reason) {
  return BadSpec(
      "{}, which decode_video does not read. Convert it, as with `ffmpeg -i FILE -c:v libx264 "
      "NEW.mp4`, or decode it in map_python",
      reason);
}

StatusOr<VideoContainer> DetectContainer(std::string_view bytes) {
  if (bytes.starts_with("\x1A\x45\xDF\xA3")) return VideoContainer::kMatroska;
  if (IsOneOf(FourBytesAt(bytes, 4), {"ftyp", "moov", "mdat", "free", "skip", "wide", "pnot"}))
    return VideoContainer::kMp4;
  if (bytes.starts_with("version https://git-lfs.github.com/spec/"))
    return BadSpec(
        "the file is a Git LFS pointer, and not the video. Fetch that with `git lfs pull`");
  if (const char* const name = NameOtherContainer(bytes))
    return UnsupportedVideo(fmt::format("the file is {}", name));
  return BadData(
      "the {} bytes are not an MP4, WebM or MKV. Give the content of a video, not its path or a "
      "playlist",
      bytes.size());
}

StatusOr<int64_t> MeasureMp4Index(std::string_view bytes) {
  Mp4Tables tables;
  FL_RETURN_IF_ERROR(tables.Read(bytes, 0));
  if (tables.samples() > std::ssize(bytes)) {
    return BadData("the video declares {} frames and samples, which its {} bytes can't hold",
                   tables.samples(), bytes.size());
  }
  if (tables.entries() > std::ssize(bytes) + (1 << 18))
    return BadData("the video declares more edits than its {} bytes can hold", bytes.size());
  constexpr int64_t kBytesOfAnEntry = 48;
  return tables.entries() * kBytesOfAnEntry;
}

}  // namespace feedline
