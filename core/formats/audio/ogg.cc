// Checks the pages of an Ogg file (RFC 3533). libsndfile, which decodes it, would pass over a
// damaged page, and would take a file that is cut short for a shorter one.
#include <algorithm>
#include <string>

#include <isa-l/crc.h>

#include "core/base/endian.h"
#include "core/formats/audio/sound_file.h"
#include "core/formats/audio/vorbis_setup.h"

namespace feedline {
namespace {

constexpr size_t kPageHeaderSize = 27;

struct OggPage {
  size_t size() const { return kPageHeaderSize + segments.size() + body.size(); }

  bool starts_stream;
  uint32_t stream;
  uint32_t number;
  // The size of each segment of the body. A packet ends with a segment of fewer than 255 bytes.
  std::string_view segments;
  std::string_view body;
};

bool HasRightChecksum(std::string_view page) {
  constexpr size_t kField = 22;
  // ISA-L inverts the value before and after, and Ogg does not.
  uint32_t crc = ~uint32_t{0};
  for (const std::string_view part :
       {page.substr(0, kField), std::string_view("\0\0\0\0", 4), page.substr(kField + 4)}) {
    crc = crc32_ieee(crc, reinterpret_cast<const uint8_t*>(part.data()), part.size());
  }
  return ~crc == LoadLittleEndian<uint32_t>(&page[kField]);
}

StatusOr<OggPage> ReadOggPage(std::string_view file, size_t at) {
  const std::string_view bytes = file.substr(at);
  const auto cut_short = [&] {
    return DataLoss("the Ogg file is cut short, in its page at byte {}", at);
  };
  if (bytes.size() < kPageHeaderSize) return cut_short();
  const size_t count = static_cast<uint8_t>(bytes[kPageHeaderSize - 1]);
  const std::string_view segments = bytes.substr(kPageHeaderSize, count);
  size_t size = 0;
  for (const char segment : segments) size += static_cast<uint8_t>(segment);
  if (bytes.size() < kPageHeaderSize + count + size) return cut_short();
  const OggPage page = {(bytes[5] & 2) != 0, LoadLittleEndian<uint32_t>(&bytes[14]),
                        LoadLittleEndian<uint32_t>(&bytes[18]), segments,
                        bytes.substr(kPageHeaderSize + count, size)};
  if (!bytes.starts_with("OggS") || !HasRightChecksum(bytes.substr(0, page.size())))
    return DataLoss("the Ogg file is damaged: its page at byte {} has a wrong checksum", at);
  return page;
}

struct OggContents {
  void Add(const OggPage& page) {
    size += page.size();
    last_page_packets = 0;
    std::string_view body = page.body;
    for (const char segment : page.segments) {
      const auto own = static_cast<uint8_t>(segment);
      if (packets == 2 && third_packet.size() < kMaxVorbisSetupSize)
        third_packet += body.substr(0, own);
      body.remove_prefix(own);
      packet_size += own;
      largest_packet = std::max(largest_packet, packet_size);
      if (own == UINT8_MAX) continue;
      ++packets;
      ++last_page_packets;
      packet_size = 0;
    }
  }

  // Of all pages, without any tag after them.
  size_t size = 0;
  std::string_view first_body;
  // In Vorbis, this one has the codebooks.
  std::string third_packet;
  int64_t packets = 0;
  int64_t last_page_packets = 0;
  int64_t largest_packet = 0;
  // So far, of the packet that is being added.
  int64_t packet_size = 0;
};

StatusOr<OggContents> ReadOggPages(std::string_view bytes) {
  FL_ASSIGN_OR_RETURN(OggPage last, ReadOggPage(bytes, 0));
  OggContents contents = {.first_body = last.body};
  contents.Add(last);
  for (size_t at = last.size(); at < bytes.size(); at += last.size()) {
    if (Id3TagSize(bytes.substr(at)) == bytes.size() - at) break;
    FL_ASSIGN_OR_RETURN(const OggPage page, ReadOggPage(bytes, at));
    if (page.starts_stream || page.stream != last.stream)
      return UnreadableRecording("an Ogg file of several streams");
    if (page.number != last.number + 1)
      return DataLoss("the Ogg file is damaged: a page is missing at byte {}", at);
    contents.Add(page);
    last = page;
  }
  if (contents.packet_size > 0) return DataLoss("the Ogg file is cut short, in its last packet");
  return contents;
}

}  // namespace

OpenedReader OpenOgg(std::string_view bytes, Allocator& memory) {
  // The most that one packet can give, and about what the libraries need for one channel.
  constexpr int64_t kOpusPacketSamples = 5760;
  constexpr int64_t kVorbisPacketSamples = 4096;
  constexpr int64_t kChannelBytes = 192 << 10;
  // A packet of comments may be split into a string for each four of its bytes.
  constexpr int64_t kPacketExpansion = 16;

  FL_ASSIGN_OR_RETURN(const OggContents contents, ReadOggPages(bytes));
  const std::string_view first = contents.first_body;
  const bool is_opus = first.starts_with("OpusHead");
  if (!is_opus && !first.starts_with("\1vorbis"))
    return UnreadableRecording("an Ogg file that holds neither Vorbis nor Opus");
  const size_t channels_at = is_opus ? 9 : 11;
  const int64_t channels =
      first.size() > channels_at ? static_cast<uint8_t>(first[channels_at]) : 0;
  SoundFileFacts facts = {
      .name = is_opus ? "Opus file" : "Vorbis file",
      .working_bytes = (channels + 1) * kChannelBytes + kPacketExpansion * contents.largest_packet,
      .max_samples = contents.packets * (is_opus ? kOpusPacketSamples : kVorbisPacketSamples),
      .has_endless_memory = is_opus};
  if (!is_opus) {
    FL_ASSIGN_OR_RETURN(const int64_t codebooks, VorbisCodebookBytes(contents.third_packet));
    facts.working_bytes += codebooks;
    // libsndfile counts back from a page's end, which is wrong for the last, whose end is trimmed.
    facts.unseekable_samples = (contents.last_page_packets + 2) * kVorbisPacketSamples;
  }
  return OpenWithLibsndfile(bytes.substr(0, contents.size), facts, memory);
}

}  // namespace feedline
