#include "core/formats/records/varints_avx512.h"

#ifdef __x86_64__
#include <immintrin.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#define FL_VARINT_TARGET gnu::target("avx512f,avx512bw,avx512vbmi,avx512vbmi2,bmi,bmi2,popcnt")

namespace feedline::avx512 {
namespace {

constexpr size_t kVectorBytes = 64;
// A vector holds this many varints, in 32 bits each.
constexpr int kWordsInVector = 16;

constexpr auto kPlaces = [] {
  std::array<uint8_t, kVectorBytes> places;
  std::iota(places.begin(), places.end(), 0);
  return places;
}();

constexpr auto kEachPlaceFourTimes = [] {
  std::array<uint8_t, 4 * kVectorBytes> places;
  for (size_t i = 0; i < places.size(); ++i) places[i] = i / 4;
  return places;
}();

[[FL_VARINT_TARGET]] inline uint64_t FirstBytes(size_t count) {
  return _bzhi_u64(~uint64_t{0}, std::min(count, kVectorBytes));
}

// Takes a bit for each byte that its varint goes on from.
inline bool HasFourInARow(uint64_t goes_on) {
  const uint64_t pairs = goes_on & goes_on >> 1;
  return (pairs & pairs >> 2) != 0;
}

// Each word is the four bytes from a varint's start.
[[FL_VARINT_TARGET]] inline __m512i DecodeWords(__m512i words) {
  const __m512i lasts = _mm512_andnot_si512(words, _mm512_set1_epi8(-0x80));
  const __m512i own = lasts ^ _mm512_sub_epi32(lasts, _mm512_set1_epi32(1));
  const __m512i sevens = words & own & _mm512_set1_epi8(0x7F);
  const __m512i fourteens =
      _mm512_maddubs_epi16(_mm512_set1_epi32(static_cast<int>(0x80018001)), sevens);
  return _mm512_madd_epi16(fourteens, _mm512_set1_epi32(0x40000001));
}

// Of the varints that start at `starts` in `window`, writes those from `first` that are `wanted`.
[[FL_VARINT_TARGET]] inline void DecodeSixteen(__m512i window, __m512i starts, int first,
                                               uint64_t wanted, int64_t* out) {
  const __m512i places = _mm512_add_epi8(
      _mm512_permutexvar_epi8(_mm512_loadu_si512(&kEachPlaceFourTimes[4 * first]), starts),
      _mm512_set1_epi32(0x03020100));
  const __m512i values = DecodeWords(_mm512_permutexvar_epi8(places, window));
  _mm512_mask_storeu_epi64(out + first, wanted >> first,
                           _mm512_cvtepu32_epi64(_mm512_castsi512_si256(values)));
  _mm512_mask_storeu_epi64(out + first + 8, wanted >> (first + 8),
                           _mm512_cvtepu32_epi64(_mm512_extracti64x4_epi64(values, 1)));
}

}  // namespace

[[FL_VARINT_TARGET]] int64_t CountShortVarints(std::string_view bytes) {
  int64_t count = std::ssize(bytes);
  bool has_long = false;
  uint64_t before = 0;
  for (size_t at = 0; at < bytes.size(); at += kVectorBytes) {
    const uint64_t goes_on =
        _mm512_movepi8_mask(_mm512_maskz_loadu_epi8(FirstBytes(bytes.size() - at), &bytes[at]));
    count -= _mm_popcnt_u64(goes_on);
    has_long |= HasFourInARow(goes_on) || HasFourInARow(goes_on << 3 | before >> 61);
    before = goes_on;
  }
  return has_long || (!bytes.empty() && (bytes.back() & 0x80) != 0) ? -1 : count;
}

[[FL_VARINT_TARGET]] int64_t* DecodeShortVarints(std::string_view& bytes, int64_t* out) {
  // Each window decodes the varints that start in so many of its bytes. With a fixed stride, the
  // processor can work on several windows at once.
  constexpr size_t kStride = kVectorBytes - 4;
  const std::string_view all = std::exchange(bytes, {});
  uint64_t carry = 0;
  for (size_t at = 0; at < all.size(); at += kStride) {
    const uint64_t present = FirstBytes(all.size() - at);
    const __m512i window = _mm512_maskz_loadu_epi8(present, &all[at]);
    const uint64_t goes_on = _mm512_movepi8_mask(window);
    const uint64_t is_start = ~(goes_on << 1 | carry) & present;
    if (HasFourInARow(goes_on)) {
      bytes = all.substr(at + _tzcnt_u64(is_start));
      break;
    }
    carry = goes_on >> (kStride - 1) & 1;
    const uint64_t own = is_start & FirstBytes(kStride);
    const __m512i starts = _mm512_maskz_compress_epi8(own, _mm512_loadu_si512(kPlaces.data()));
    const int64_t count = _mm_popcnt_u64(own);
    const uint64_t wanted = FirstBytes(count);
    // Two at a time, since a branch on whether there are more than 16 is often guessed wrong.
    for (int first = 0; first < count; first += 2 * kWordsInVector) {
      DecodeSixteen(window, starts, first, wanted, out);
      DecodeSixteen(window, starts, first + kWordsInVector, wanted, out);
    }
    out += count;
  }
  return out;
}

}  // namespace feedline::avx512

#undef FL_VARINT_TARGET
#endif
