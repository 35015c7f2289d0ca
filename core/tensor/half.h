// The two 16-bit float types, which C++20 lacks. Both round to nearest, ties to even.
#pragma once

#include <bit>
#include <cstdint>

namespace feedline {

class BFloat16 {
 public:
  BFloat16() = default;
  explicit BFloat16(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    const bool is_nan = (wide & 0x7FFFFFFF) > 0x7F800000;
    bits_ = is_nan ? (wide >> 16) | 0x40 : (wide + 0x7FFF + ((wide >> 16) & 1)) >> 16;
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits_} << 16); }

 private:
  uint16_t bits_;
};

class Float16 {
 public:
  Float16() = default;
  explicit Float16(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = wide & 0x7FFFFFFF;
    uint32_t narrow = 0;
    if (magnitude > 0x7F800000) {
      narrow = 0x7E00;
    } else if (magnitude >= std::bit_cast<uint32_t>(65536.0F)) {
      narrow = 0x7C00;
    } else if (magnitude < std::bit_cast<uint32_t>(0x1p-14F)) {
      // Next to 0.5 a float's last bit is worth one subnormal half, so the sum does the rounding.
      narrow = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) -
               std::bit_cast<uint32_t>(0.5F);
    } else {
      narrow = (magnitude - kBiasGap + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
    }
    bits_ = ((wide >> 16) & 0x8000) | narrow;
  }
  explicit operator float() const {
    const uint32_t magnitude = bits_ & 0x7FFF;
    uint32_t wide = (magnitude << 13) + kBiasGap;
    if (magnitude >= 0x7C00) wide |= 0x7F800000;
    if (magnitude < 0x400) wide = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    return std::bit_cast<float>(wide | (uint32_t{bits_} & 0x8000) << 16);
  }

 private:
  static constexpr uint32_t kBiasGap = uint32_t{127 - 15} << 23;
  uint16_t bits_;
};

}  // namespace feedline
