#include "core/formats/video/packets.h"

#include <bit>

namespace feedline {
namespace {

// The types of units, from table 7-1 of each standard.
namespace h264 {
constexpr int kSlice = 1, kIdrSlice = 5, kMessages = 6, kSequenceSet = 7, kPictureSet = 8,
              kFiller = 12;
constexpr int kUserMessage = 5, kRecoveryPoint = 6;
}  // namespace h264
namespace hevc {
constexpr int kRaslN = 8, kRaslR = 9, kFirstKey = 16, kCra = 21, kVideoSet = 32, kPictureSet = 34,
              kMessagesBefore = 39, kMessagesAfter = 40;
}  // namespace hevc

// 0 past the end.
int ByteAt(std::string_view bytes, size_t at) {
  return at < bytes.size() ? static_cast<uint8_t>(bytes[at]) : 0;
}

int TypeOfUnit(VideoCodec codec, std::string_view unit) {
  return codec == VideoCodec::kH264 ? ByteAt(unit, 0) & 31 : ByteAt(unit, 0) >> 1 & 63;
}

// Calls `visit(unit, with_size)` for each unit. Returns false if their sizes don't add up.
template <typename Visit>
bool ForEachUnit(std::string_view packet, size_t size_bytes, const Visit& visit) {
  // FFmpeg, too, lets a few bytes be left over.
  while (packet.size() > size_bytes && packet.size() >= 4) {
    size_t size = 0;
    for (size_t i = 0; i < size_bytes; ++i) size = size << 8 | ByteAt(packet, i);
    if (size == 0 || size > packet.size() - size_bytes) return false;
    visit(packet.substr(size_bytes, size), packet.substr(0, size_bytes + size));
    packet.remove_prefix(size_bytes + size);
  }
  return true;
}

// Whether one of the messages says that the frames are right from this one on.
bool RecoversAtOnce(std::string_view unit) {
  // An encoder puts a 3 after two zeros, so that no data looks like a start code.
  std::string body;
  for (size_t i = 1; i < unit.size(); ++i) {
    if (i < 3 || unit.substr(i - 2, 3) != std::string_view("\0\0\3", 3)) body += unit[i];
  }
  size_t at = 0;
  const auto read_number = [&] {
    size_t sum = 0;
    while (ByteAt(body, at) == 255) sum += ByteAt(body, at++);
    return sum + ByteAt(body, at++);
  };
  while (at + 2 < body.size()) {
    const size_t type = read_number();
    const size_t size = read_number();
    // It starts with the number of frames to wait, where a set bit is the code for 0.
    if (type == h264::kRecoveryPoint) return ByteAt(body, at) >= 128;
    at += size;
  }
  return false;
}

enum class SliceType : uint8_t { kP, kB, kI, kOther };

// It is the second Exp-Golomb number in the slice's header.
SliceType TypeOfH264Slice(std::string_view unit) {
  uint64_t bits = 0;
  for (size_t i = 1; i <= 8; ++i) bits = bits << 8 | ByteAt(unit, i);
  uint64_t value = 0;
  for (int number = 0; number < 2; ++number) {
    const int length = 2 * std::countl_zero(bits) + 1;
    if (length >= 64) return SliceType::kOther;
    value = (bits >> (64 - length)) - 1;
    bits <<= length;
  }
  return value % 5 < 3 ? static_cast<SliceType>(value % 5) : SliceType::kOther;
}

// These three return false for a malformed packet.
bool ReadH264Traits(std::string_view packet, PacketTraits& traits) {
  bool recovers = false;
  bool has_odd_units = false;
  const bool adds_up = ForEachUnit(packet, traits.size_bytes, [&](std::string_view unit, auto) {
    const int type = TypeOfUnit(VideoCodec::kH264, unit);
    if (type == h264::kMessages) recovers = recovers || RecoversAtOnce(unit);
    if (type != h264::kSlice && type != h264::kIdrSlice) {
      has_odd_units = has_odd_units || type < h264::kMessages || type > h264::kFiller;
      return;
    }
    const bool is_unreferenced = (ByteAt(unit, 0) & 0x60) == 0;
    if (traits.gives_frame) {
      traits.is_unreferenced = traits.is_unreferenced && is_unreferenced;
      return;
    }
    traits.gives_frame = true;
    traits.is_intra = TypeOfH264Slice(unit) == SliceType::kI;
    traits.is_closed = type == h264::kIdrSlice;
    traits.may_lead = TypeOfH264Slice(unit) == SliceType::kB;
    traits.is_unreferenced = is_unreferenced;
  });
  traits.is_key = traits.is_closed || (traits.is_intra && recovers);
  return adds_up && (traits.gives_frame || !has_odd_units);
}

bool ReadHevcTraits(std::string_view packet, PacketTraits& traits) {
  bool has_odd_units = false;
  const bool adds_up = ForEachUnit(packet, traits.size_bytes, [&](std::string_view unit, auto) {
    const int type = TypeOfUnit(VideoCodec::kHevc, unit);
    const bool is_base_layer = (ByteAt(unit, 0) & 1) == 0 && ByteAt(unit, 1) < 8;
    const bool is_key = type >= hevc::kFirstKey && type <= hevc::kCra;
    if (!is_base_layer || (type > hevc::kRaslR && !is_key)) {
      has_odd_units = has_odd_units || type < hevc::kVideoSet || type > hevc::kMessagesAfter;
      return;
    }
    traits.gives_frame = true;
    traits.is_intra = traits.is_key = is_key;
    traits.is_closed = is_key && type != hevc::kCra;
    traits.may_lead = type == hevc::kRaslN || type == hevc::kRaslR;
    traits.is_unreferenced = !is_key && type % 2 == 0;
    traits.temporal_layer = ByteAt(unit, 1);
  });
  return adds_up && (traits.gives_frame || !has_odd_units);
}

bool ReadVp9Traits(std::string_view packet, PacketTraits& traits) {
  const int header = ByteAt(packet, 0) << 8 | ByteAt(packet, 1);
  // After the marker and the profile, which has one more bit if it is 3.
  const int flags = header >> ((header >> 12 & 3) == 3 ? 8 : 9);
  const bool shows_an_earlier_frame = (flags & 4) != 0;
  traits.is_key = traits.is_closed = traits.is_intra = (flags & 6) == 0;

  // A superframe is hidden frames and then a shown one. It ends in an index between two markers.
  const int marker = ByteAt(packet, packet.size() - 1);
  const size_t index_bytes = 2 + ((marker >> 3 & 3) + 1) * ((marker & 7) + 1);
  const bool is_superframe = marker >> 5 == 6 && index_bytes <= packet.size() &&
                             ByteAt(packet, packet.size() - index_bytes) == marker;
  traits.gives_frame = shows_an_earlier_frame || (flags & 1) != 0 || is_superframe;
  return header >> 14 == 2;
}

template <typename Keep>
void AppendUnits(VideoCodec codec, const PacketTraits& traits, std::string_view packet,
                 std::string& out, const Keep& keep) {
  ForEachUnit(packet, traits.size_bytes, [&](std::string_view unit, std::string_view with_size) {
    if (keep(TypeOfUnit(codec, unit), unit)) out += with_size;
  });
}

}  // namespace

StatusOr<PacketTraits> ReadPacketTraits(VideoCodec codec, std::string_view configuration,
                                        std::string_view packet) {
  PacketTraits traits;
  if (codec != VideoCodec::kVp9) {
    const size_t at = codec == VideoCodec::kH264 ? 4 : 21;
    if (configuration.size() <= at || configuration.starts_with(std::string_view("\0\0", 2)))
      return BadData("the video is damaged: it lacks its codec's configuration");
    traits.size_bytes = 1 + (ByteAt(configuration, at) & 3);
  }
  const auto read = codec == VideoCodec::kH264   ? ReadH264Traits
                    : codec == VideoCodec::kHevc ? ReadHevcTraits
                                                 : ReadVp9Traits;
  if (!read(packet, traits)) return BadData("the video is damaged: a frame's header is malformed");
  return traits;
}

void AppendPacket(VideoCodec codec, const PacketTraits& traits, std::string_view packet,
                  std::string& out) {
  if (codec != VideoCodec::kHevc) {
    out += packet;
    return;
  }
  // HEVC's decoder is made to stop at any error, but encoders write faulty messages in sound files.
  AppendUnits(codec, traits, packet, out,
              [](int type, std::string_view) { return type != hevc::kMessagesBefore; });
}

void AppendParameters(VideoCodec codec, const PacketTraits& traits, std::string_view packet,
                      std::string& out) {
  if (codec == VideoCodec::kVp9) return;
  AppendUnits(codec, traits, packet, out, [codec](int type, std::string_view unit) {
    if (codec == VideoCodec::kHevc) return type >= hevc::kVideoSet && type <= hevc::kPictureSet;
    // x264 names its release in the first packet, and the decoder allows for the bugs of old ones.
    const bool names_x264 = type == h264::kMessages && ByteAt(unit, 1) == h264::kUserMessage &&
                            unit.find("x264 - core") != std::string_view::npos;
    return type == h264::kSequenceSet || type == h264::kPictureSet || names_x264;
  });
}

}  // namespace feedline
