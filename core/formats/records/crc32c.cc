#include "core/formats/records/crc32c.h"

#include <algorithm>
#include <array>

#include <isa-l/crc.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace feedline {
namespace {

#ifdef __x86_64__
// ISA-L branches on the length several times. For small records of varied lengths, the processor's
// wrong guesses then take most of the time. The loop below has only its own end to guess.
constexpr size_t kCrcBlock = 64;
constexpr size_t kMostBytesToFold = 2048;

// x to that power, modulo the CRC's polynomial, with its bits reversed.
consteval int64_t PowerOfX(int exponent) {
  uint32_t power = 1U << 31;
  while (exponent-- > 0) power = power >> 1 ^ (power % 2 == 1 ? 0x82F63B78 : 0);
  return power;
}

// Multiplying the two halves of 16 bytes by these gives 16 bytes that have the same effect on the
// CRC if they stand so much further on.
consteval std::array<int64_t, 2> FoldingBy(int bytes) {
  return {PowerOfX(8 * bytes + 31), PowerOfX(8 * bytes - 33)};
}

using Foldings = std::array<std::array<int64_t, 2>, 4>;
constexpr Foldings kToNextBlock = {FoldingBy(64), FoldingBy(64), FoldingBy(64), FoldingBy(64)};
constexpr Foldings kToLastQuarter = {FoldingBy(48), FoldingBy(32), FoldingBy(16)};

// A CRC begins by inverting the first four bytes.
constexpr auto kInversion = [] {
  std::array<uint8_t, 3 * kCrcBlock> bytes = {};
  std::fill_n(&bytes[kCrcBlock], 4, 0xFF);
  return bytes;
}();

#define FL_CRC_TARGET gnu::target("avx512f,avx512bw,vpclmulqdq")

[[FL_CRC_TARGET]] inline __m512i Fold(__m512i sum, const Foldings& foldings, __m512i onto) {
  constexpr int kXorOfThree = 0x96;
  const __m512i factors = _mm512_loadu_si512(foldings.data());
  return _mm512_ternarylogic_epi64(_mm512_clmulepi64_epi128(sum, factors, 0x00),
                                   _mm512_clmulepi64_epi128(sum, factors, 0x11), onto, kXorOfThree);
}

// For more than one block. Zeros in front, which change nothing, make the blocks whole.
[[FL_CRC_TARGET]] uint32_t FoldedCrc(std::string_view bytes) {
  const size_t zeros = -bytes.size() % kCrcBlock;
  const char* const end = bytes.data() + bytes.size();
  const char* block = bytes.data() + (kCrcBlock - zeros);
  const uint8_t* const inversion = &kInversion[kCrcBlock - zeros];
  __m512i sum = _mm512_maskz_loadu_epi8(~uint64_t{0} << zeros, block - kCrcBlock) ^
                _mm512_loadu_si512(inversion);
  sum = Fold(sum, kToNextBlock,
             _mm512_loadu_si512(block) ^ _mm512_loadu_si512(inversion + kCrcBlock));
  while ((block += kCrcBlock) < end) sum = Fold(sum, kToNextBlock, _mm512_loadu_si512(block));

  sum = Fold(sum, kToLastQuarter, _mm512_maskz_mov_epi64(0xC0, sum));
  const __m256i half = _mm512_castsi512_si256(sum) ^ _mm512_extracti64x4_epi64(sum, 1);
  const __m128i last = _mm256_castsi256_si128(half) ^ _mm256_extracti128_si256(half, 1);
  return ~static_cast<uint32_t>(_mm_crc32_u64(_mm_crc32_u64(0, last[0]), last[1]));
}

#undef FL_CRC_TARGET
#endif

}  // namespace

uint32_t Crc32c(std::string_view bytes) {
#ifdef __x86_64__
  if (bytes.size() > kCrcBlock && bytes.size() <= kMostBytesToFold &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("vpclmulqdq"))
    return FoldedCrc(bytes);
#endif
  uint32_t crc = 0xFFFFFFFF;
  while (!bytes.empty()) {  // ISA-L takes an int.
    const auto size = static_cast<int>(std::min<size_t>(bytes.size(), 1 << 30));
    crc = crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())), size, crc);
    bytes.remove_prefix(size);
  }
  return ~crc;
}

}  // namespace feedline
