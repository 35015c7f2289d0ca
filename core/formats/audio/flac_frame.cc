#include "core/formats/audio/flac_frame.h"

#include <algorithm>
#include <cstring>

#include "core/formats/audio/flac_bits.h"

namespace feedline {
namespace {

// For a CRC whose highest bit comes first.
template <typename T>
constexpr std::array<T, 256> CrcTable(T polynomial) {
  constexpr int kBits = 8 * sizeof(T);
  std::array<T, 256> table = {};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t crc = byte << (kBits - 8);
    for (int bit = 0; bit < 8; ++bit) crc = crc << 1 ^ ((crc >> (kBits - 1) & 1) * polynomial);
    table[byte] = static_cast<T>(crc);
  }
  return table;
}

bool EndsWithCrc8(std::string_view bytes) {
  static constexpr auto kTable = CrcTable<uint8_t>(0x07);
  uint8_t crc = 0;
  for (const char byte : bytes) crc = kTable[crc ^ static_cast<uint8_t>(byte)];
  return crc == 0;
}

// A number of up to 36 bits, in the manner of UTF-8.
int64_t TakeCodedNumber(FlacBits& bits) {
  const auto first = static_cast<uint8_t>(bits.Take(8));
  const int ones = std::countl_one(first);
  int64_t number = first & (0x7F >> ones);
  for (int i = 1; i < ones; ++i) number = number << 6 | (bits.Take(8) & 0x3F);
  return number;
}

uint32_t Folded(int32_t value) {
  return static_cast<uint32_t>(value) << 1 ^ static_cast<uint32_t>(value >> 31);
}

void TakePlainValues(FlacBits& bits, int width, int64_t count, uint32_t* out) {
  for (int64_t i = 0; i < count; ++i) out[i * kAudioLanes] = Folded(bits.TakeSigned(width));
}

// `values` is the start of the lane.
bool TakeResiduals(FlacBits& bits, int samples, int order, uint32_t* values) {
  const uint32_t method = bits.Take(2);
  const int width = method == 0 ? 4 : 5;
  const int partitions = 1 << bits.Take(4);
  const int size = samples / partitions;
  if (method > 1 || size * partitions != samples || size < order) return false;
  for (int64_t at = order, end = size; end <= samples && !bits.is_past_end(); end += size) {
    const auto parameter = static_cast<int>(bits.Take(width));
    if (parameter == (1 << width) - 1) {
      TakePlainValues(bits, static_cast<int>(bits.Take(5)), end - at, values + at * kAudioLanes);
    } else {
      bits.TakeRiceCodes(parameter, end - at, values + at * kAudioLanes, kAudioLanes);
    }
    at = end;
  }
  return true;
}

bool TakeSubframe(FlacBits& bits, int samples, int width, int lane, FlacLanes& lanes) {
  enum : uint32_t { kConstant = 0, kVerbatim = 1, kFixed = 8, kLastFixed = 12, kLinear = 32 };
  static constexpr std::array<std::array<double, 4>, 5> kFixedWeights = {
      {{}, {1}, {2, -1}, {3, -3, 1}, {4, -6, 4, -1}}};
  const uint32_t type = bits.Take(7);
  const int64_t wasted = bits.Take(1) != 0 ? int64_t{bits.TakeUnary()} + 1 : 0;
  if (wasted >= width) return false;
  width -= static_cast<int>(wasted);
  lanes.wasted_bits[lane] = static_cast<int>(wasted);
  lanes.limits[lane] = 1 << (width - 1);
  lanes.counts[lane] = samples;
  uint32_t* const values = lanes.values + lane;
  if (type == kConstant) {
    const uint32_t value = Folded(bits.TakeSigned(width));
    for (int64_t i = 0; i < samples; ++i) values[i * kAudioLanes] = value;
    return true;
  }
  if (type == kVerbatim) {
    TakePlainValues(bits, width, samples, values);
    return true;
  }
  const bool is_fixed = type >= kFixed && type <= kLastFixed;
  const auto order = static_cast<int>(is_fixed ? type - kFixed : type - kLinear + 1);
  if (order < (is_fixed ? 0 : 1) || order > std::min(samples, kMaxFlacOrder)) return false;
  lanes.orders[lane] = order;
  TakePlainValues(bits, width, order, values);
  if (is_fixed) {
    for (int j = 0; j < order; ++j) lanes.weights[j][lane] = kFixedWeights[order][j];
  } else {
    const int precision = static_cast<int>(bits.Take(4)) + 1;
    const int shift = bits.TakeSigned(5);
    if (precision == 16 || shift < 0) return false;
    for (int j = 0; j < order; ++j)
      lanes.weights[j][lane] = static_cast<double>(bits.TakeSigned(precision)) / (1 << shift);
  }
  return TakeResiduals(bits, samples, order, values);
}

}  // namespace

std::optional<FlacFrameHeader> FlacFrameHeader::At(std::string_view bytes,
                                                   const FlacStreamInfo& stream) {
  constexpr uint32_t kSync = 0x7FFC;
  static constexpr std::array<int, 8> kWidths = {0, 8, 12, -1, 16, 20, 24, 32};
  FlacBits bits(bytes);
  if (bits.Take(15) != kSync) return std::nullopt;
  const bool counts_samples = bits.Take(1) != 0 || stream.min_block != stream.max_block;
  const auto size_code = static_cast<int>(bits.Take(4));
  const uint32_t rate_code = bits.Take(4);
  const auto layout = static_cast<int>(bits.Take(4));
  const int width = kWidths[bits.Take(3)];
  if (bits.Take(1) != 0 || size_code == 0 || rate_code == 15 || layout > 10 ||
      (layout < 8 ? layout + 1 : 2) != stream.header.channels ||
      (width != 0 && width != stream.bits)) {
    return std::nullopt;
  }
  FlacFrameHeader header = {
      .first_sample = TakeCodedNumber(bits) * (counts_samples ? 1 : stream.max_block),
      .stereo = static_cast<Stereo>(std::max(layout - 7, 0))};
  header.samples = size_code == 1   ? 192
                   : size_code <= 5 ? 144 << size_code
                   : size_code <= 7 ? static_cast<int>(bits.Take(8 * (size_code - 5))) + 1
                                    : 1 << size_code;
  if (rate_code >= 12) bits.Take(rate_code == 12 ? 8 : 16);
  bits.Take(8);
  header.size = bits.bytes_read();
  if (bits.is_past_end() || header.samples > stream.max_block ||
      !EndsWithCrc8(bytes.substr(0, header.size))) {
    return std::nullopt;
  }
  return header;
}

std::optional<size_t> ReadFlacFrame(std::string_view bytes, const FlacFrameHeader& header,
                                    const FlacStreamInfo& stream, int first_lane,
                                    FlacLanes& lanes) {
  using Stereo = FlacFrameHeader::Stereo;
  const int side = header.stereo == Stereo::kApart       ? -1
                   : header.stereo == Stereo::kSideRight ? 0
                                                         : 1;
  FlacBits bits(bytes.substr(header.size));
  for (int channel = 0; channel < stream.header.channels; ++channel) {
    const int width = stream.bits + (channel == side ? 1 : 0);
    if (!TakeSubframe(bits, header.samples, width, first_lane + channel, lanes))
      return std::nullopt;
  }
  const size_t size = header.size + bits.bytes_read() + sizeof(uint16_t);
  if (size > bytes.size() || !EndsWithFlacChecksum(bytes.substr(0, size))) return std::nullopt;
  return size;
}

// The polynomial x^16 + x^15 + x^2 + 1 is (x + 1)(x^15 + x + 1). The first factor divides the bytes
// if their parity is even. The second also divides its own 64th power, x^960 + x^64 + 1, by which
// they can be reduced a word at a time. Only what is left needs the table.
bool EndsWithFlacChecksum(std::string_view bytes) {
  static constexpr auto kTable = CrcTable<uint16_t>(0x8005);
  constexpr size_t kDegree = 15;
  constexpr size_t kPiece = 256;
  // The first kDegree words are the remainder so far.
  std::array<uint64_t, kDegree + kPiece> words = {};
  uint64_t parity = 0;
  // Zeros at the end don't change whether the bytes are divisible.
  for (size_t at = 0; at < bytes.size(); at += kPiece * sizeof(uint64_t)) {
    const std::string_view piece = bytes.substr(at, kPiece * sizeof(uint64_t));
    const size_t count = (piece.size() + 7) / 8;
    words[kDegree + count - 1] = 0;
    piece.copy(reinterpret_cast<char*>(&words[kDegree]), piece.size());
    for (size_t i = 0; i < count; ++i) parity ^= words[kDegree + i];
    words[kDegree - 1] ^= words[0];
    for (size_t i = 0; i + 1 < count; ++i) words[kDegree + i] ^= words[i] ^ words[i + 1];
    words[kDegree + count - 1] ^= words[count - 1];
    std::memmove(words.data(), &words[count], kDegree * sizeof(uint64_t));
  }
  uint16_t crc = 0;
  for (const char byte :
       std::string_view(reinterpret_cast<char*>(words.data()), kDegree * sizeof(uint64_t))) {
    crc = static_cast<uint16_t>(crc << 8) ^ kTable[crc >> 8 ^ static_cast<uint8_t>(byte)];
  }
  constexpr uint16_t kSecondFactor = 0x8003;
  return std::popcount(parity) % 2 == 0 && (crc == 0 || crc == kSecondFactor);
}

}  // namespace feedline
