#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "core/base/endian.h"

namespace feedline {

// Reads FLAC's bits, the highest first. Bits past the end are zero.
class FlacBits {
 public:
  explicit FlacBits(std::string_view bytes) : bytes_(bytes) {}

  bool is_past_end() const { return position_ > 8 * bytes_.size(); }
  // Counts a byte that is partly read.
  size_t bytes_read() const { return (position_ + 7) / 8; }

  // Up to 32 bits.
  uint32_t Take(int bits) {
    const uint64_t value = Peek() >> 1 >> (63 - bits);
    position_ += bits;
    return static_cast<uint32_t>(value);
  }
  int32_t TakeSigned(int bits) {
    return bits == 0 ? 0 : static_cast<int32_t>(Take(bits) << (32 - bits)) >> (32 - bits);
  }
  // Counts the zeros before the next one.
  uint32_t TakeUnary();

  // Reads `count` Rice codes with `parameter` low bits, to every `step`-th place of `out`.
  void TakeRiceCodes(int parameter, int64_t count, uint32_t* out, int64_t step);

 private:
  // How many of the bits that Peek gives are sure to be the stream's.
  static constexpr int kPeekBits = 57;

  uint64_t Peek() const {
    uint64_t word = 0;
    if (position_ / 8 + sizeof word <= bytes_.size()) {
      word = LoadLittleEndian<uint64_t>(&bytes_[position_ / 8]);
    } else if (!is_past_end()) {
      bytes_.copy(reinterpret_cast<char*>(&word), sizeof word, position_ / 8);
    }
    return __builtin_bswap64(word) << position_ % 8;
  }

  template <int kCodes>
  int64_t TakeRuns(int parameter, int64_t count, uint32_t* out, int64_t step);
  void TakeCodes(int parameter, int64_t count, uint32_t* out, int64_t step);
  void TakeCodesWithBmi(int parameter, int64_t count, uint32_t* out, int64_t step);

  const std::string_view bytes_;
  uint64_t position_ = 0;
};

}  // namespace feedline
