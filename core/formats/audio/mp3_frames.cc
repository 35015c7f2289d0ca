#include "core/formats/audio/mp3_frames.h"

#include <algorithm>
#include <array>

#include "core/formats/audio/readers.h"

namespace feedline {
namespace {

// What an encoder says of the file, in a first frame that has no sound.
struct XingTag {
  std::optional<int64_t> frames;
  // The samples of silence that it added at each end.
  int64_t delay = 0;
  int64_t padding = 0;
};

std::optional<XingTag> ReadXingTag(std::string_view bytes, const Mp3Frame& frame) {
  // The tag does not move to make room for a checksum.
  std::string_view rest = bytes.substr(0, frame.size).substr(4 + frame.side_size);
  if (rest.size() < 12 || !(rest.starts_with("Xing") || rest.starts_with("Info")))
    return std::nullopt;
  XingTag tag;
  const uint64_t flags = BigEndianAt(rest, 4, 4);
  if ((flags & 1) != 0 && BigEndianAt(rest, 8, 4) > 0) tag.frames = BigEndianAt(rest, 8, 4);
  constexpr std::array<size_t, 4> kFieldSizes = {4, 4, 100, 4};
  size_t encoder = 8;
  for (size_t i = 0; i < kFieldSizes.size(); ++i) encoder += (flags >> i & 1) * kFieldSizes[i];
  if (rest.size() >= encoder + 24 && rest[encoder] != 0) {
    const auto both = static_cast<int64_t>(BigEndianAt(rest, encoder + 21, 3));
    tag.delay = both >> 12;
    tag.padding = both & 0xFFF;
  }
  return tag;
}

// Files that were joined have tags between their frames.
std::string_view WithoutLeadingTags(std::string_view bytes) {
  while (const size_t size = Id3TagSize(bytes)) bytes.remove_prefix(std::min(size, bytes.size()));
  return bytes;
}

bool HaveSameFormat(const Mp3Frame& a, const Mp3Frame& b) {
  return a.layer == b.layer && a.sample_rate == b.sample_rate && a.channels == b.channels &&
         b.payload_size() > 0;
}

// Whether the bytes are what taggers put after the last frame, or a little padding.
bool IsMp3Trailer(std::string_view bytes) {
  constexpr size_t kMaxPadding = 2048;
  return bytes.find("APETAGEX") != std::string_view::npos || bytes.starts_with("LYRICSBEGIN") ||
         (bytes.size() <= kMaxPadding &&
          WithoutLeadingTags(bytes.substr(std::min(bytes.find_first_not_of('\0'), bytes.size())))
              .empty());
}

// Whether two frames in a row lie anywhere in the bytes, which other tags and padding don't have.
bool HasMoreFrames(std::string_view bytes, const Mp3Frame& first) {
  for (size_t at = 0; (at = bytes.find('\xFF', at)) != std::string_view::npos; ++at) {
    const std::optional<Mp3Frame> frame = Mp3Frame::At(bytes.substr(at));
    if (!frame || !HaveSameFormat(first, *frame) || at + frame->size > bytes.size()) continue;
    const std::optional<Mp3Frame> next = Mp3Frame::At(bytes.substr(at + frame->size));
    if (next && HaveSameFormat(first, *next)) return true;
  }
  return false;
}

}  // namespace

std::optional<Mp3Frame> Mp3Frame::At(std::string_view bytes) {
  static constexpr std::array<std::array<int, 15>, 2> kKilobits = {
      {{0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160},
       {0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320}}};
  static constexpr std::array<int, 3> kRates = {44100, 48000, 32000};
  if (bytes.size() < 4) return std::nullopt;
  const uint64_t word = BigEndianAt(bytes, 0, 4);
  const auto field = [&](int shift, int bits) {
    return static_cast<int>(word >> shift & ((1 << bits) - 1));
  };
  // The versions 3, 2 and 0 stand for MPEG-1, 2 and 2.5.
  const int version = field(19, 2);
  if (field(21, 11) != 0x7FF || version == 1 || field(17, 2) == 0 || field(12, 4) == 15 ||
      field(10, 2) == 3) {
    return std::nullopt;
  }
  Mp3Frame frame = {.is_mpeg1 = version == 3,
                    .layer = 4 - field(17, 2),
                    .sample_rate = kRates[field(10, 2)] / (version == 0 ? 4 : 4 - version),
                    .channels = field(6, 2) == 3 ? 1 : 2,
                    .side_start = field(16, 1) == 0 ? 6 : 4};
  const int bytes_per_second = kKilobits[frame.is_mpeg1 ? 1 : 0][field(12, 4)] * 125;
  if (bytes_per_second > 0)
    frame.size = frame.samples() * bytes_per_second / frame.sample_rate + field(9, 1);
  frame.side_size =
      frame.is_mpeg1 ? (frame.channels == 1 ? 17 : 32) : (frame.channels == 1 ? 9 : 17);
  return frame;
}

bool StartsAsMp3(std::string_view bytes) {
  const std::optional<Mp3Frame> frame = Mp3Frame::At(bytes);
  // The header of layer I also fits text in UTF-16.
  return frame && frame->layer != 1;
}

StatusOr<Mp3Stream> ScanMp3(std::string_view bytes) {
  // Every decoder's filters delay the sound by this many samples.
  constexpr int64_t kDecoderDelay = 529;
  const Mp3Frame first = *Mp3Frame::At(bytes);
  if (first.layer != 3 || first.size == 0) {
    // In a sound file, a header like the first soon follows.
    if (bytes.substr(4, 1 << 13).find(bytes.substr(0, 3)) == std::string_view::npos)
      return DataLoss("the MP3 file is damaged, in its first frame");
    return UnreadableRecording(first.layer != 3 ? "an MP2 file" : "MP3 with a free bit rate");
  }
  if (std::ssize(bytes) < first.size) return DataLoss("the MP3 file is cut short");
  const std::optional<XingTag> tag = ReadXingTag(bytes, first);
  const std::string_view all = bytes.substr(tag ? first.size : 0);
  Mp3Stream stream = {.first = first, .smallest_payload = first.max_reach()};
  int64_t count = 0;
  std::string_view rest = WithoutLeadingTags(all);
  for (; const std::optional<Mp3Frame> frame = Mp3Frame::At(rest); ++count) {
    // The tag's frame may have other channels than the sound.
    if (count == 0) stream.first.channels = frame->channels;
    if (!HaveSameFormat(stream.first, *frame)) {
      return DataLoss("the MP3 file is damaged: its format changes after {} frames", count);
    }
    if (std::ssize(rest) < frame->size)
      return DataLoss("the MP3 file is cut short, after {} frames", count);
    stream.smallest_payload = std::min(stream.smallest_payload, frame->payload_size());
    rest.remove_prefix(frame->size);
    stream.frames = all.substr(0, all.size() - rest.size());
    rest = WithoutLeadingTags(rest);
  }
  const bool is_complete = (tag && tag->frames == count) || IsMp3Trailer(rest);
  if (!is_complete || HasMoreFrames(rest, stream.first))
    return DataLoss("the MP3 file is damaged or cut short, after {} frames", count);
  int64_t end = count * first.samples();
  if (tag && tag->frames) {
    // Some encoders count the tag's own frame.
    if (count + 1 < *tag->frames || count == 0) {
      return DataLoss("the MP3 file is cut short: it declares {} frames, and has {}", *tag->frames,
                      count);
    }
    stream.delay = tag->delay + kDecoderDelay;
    if (count == *tag->frames) end -= std::max<int64_t>(tag->padding - kDecoderDelay, 0);
  }
  stream.header = {first.sample_rate, stream.first.channels,
                   std::max<int64_t>(end - stream.delay, 0)};
  return stream;
}

std::string_view TakeMp3Frame(std::string_view& frames) {
  frames = WithoutLeadingTags(frames);
  const std::string_view frame = frames.substr(0, Mp3Frame::At(frames)->size);
  frames.remove_prefix(frame.size());
  return frame;
}

}  // namespace feedline
