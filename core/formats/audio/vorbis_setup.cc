// Follows section 3.2.1 of the Vorbis I specification, but only as far as the codebooks' sizes.
#include "core/formats/audio/vorbis_setup.h"

#include <bit>
#include <cmath>

namespace feedline {
namespace {

constexpr int64_t kMaxCodebookBytes = 32 << 20;

// Vorbis packs the lowest bit first. Bits past the end are zero.
class PackedBits {
 public:
  explicit PackedBits(std::string_view bytes) : bytes_(bytes) {}

  bool is_past_end() const { return position_ > 8 * bytes_.size(); }
  void Skip(uint64_t bits) { position_ += bits; }

  uint64_t Take(uint64_t bits) {
    uint64_t word = 0;
    if (!is_past_end()) bytes_.copy(reinterpret_cast<char*>(&word), sizeof word, position_ / 8);
    word = word >> position_ % 8 & ((uint64_t{1} << bits) - 1);
    position_ += bits;
    return word;
  }

 private:
  const std::string_view bytes_;
  uint64_t position_ = 0;
};

void SkipCodeLengths(PackedBits& bits, uint64_t entries) {
  constexpr int kLengthBits = 5;
  if (const bool is_ordered = bits.Take(1) != 0; is_ordered) {
    bits.Skip(kLengthBits);
    for (uint64_t done = 0; done < entries && !bits.is_past_end();)
      done += bits.Take(std::bit_width(entries - done));
    return;
  }
  const bool is_sparse = bits.Take(1) != 0;
  for (uint64_t i = 0; i < entries; ++i) {
    if (!is_sparse || bits.Take(1) != 0) bits.Skip(kLengthBits);
  }
}

// The greatest whole number whose power is at most `entries`.
uint64_t LatticeSide(uint64_t entries, uint64_t dimensions) {
  // The half keeps an exact root from being rounded down.
  return static_cast<uint64_t>(
      std::pow(static_cast<double>(entries) + 0.5, 1 / static_cast<double>(dimensions)));
}

}  // namespace

StatusOr<int64_t> VorbisCodebookBytes(std::string_view setup) {
  constexpr std::string_view kSignature = "\5vorbis";
  constexpr uint64_t kCodebookSync = 0x564342;
  constexpr uint64_t kEntryBytes = 32;
  const auto damaged = [] {
    return DataLoss("the Vorbis file is damaged or cut short: its codebooks can't be read");
  };
  if (!setup.starts_with(kSignature)) return damaged();
  PackedBits bits(setup.substr(kSignature.size()));
  int64_t bytes = 0;
  for (uint64_t books = bits.Take(8) + 1; books > 0; --books) {
    if (bits.Take(24) != kCodebookSync) return damaged();
    const uint64_t dimensions = bits.Take(16);
    const uint64_t entries = bits.Take(24);
    bytes += static_cast<int64_t>(entries * (kEntryBytes + dimensions * sizeof(float)));
    if (bytes > kMaxCodebookBytes) {
      return BadData("the Vorbis file declares codebooks of more than {} MiB",
                     kMaxCodebookBytes >> 20);
    }
    SkipCodeLengths(bits, entries);
    const uint64_t lookup = bits.Take(4);
    if (lookup == 0) continue;
    if (dimensions == 0) return damaged();
    bits.Skip(64);  // The least value, and the step.
    const uint64_t width = bits.Take(4) + 1;
    bits.Skip(1 + width * (lookup == 1 ? LatticeSide(entries, dimensions) : entries * dimensions));
  }
  if (bits.is_past_end()) return damaged();
  return bytes;
}

}  // namespace feedline
