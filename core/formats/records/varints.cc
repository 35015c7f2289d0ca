// Highway compiles this file once for each target, by including it.
#include "core/formats/records/varints.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/base/endian.h"
#include "core/formats/records/varints_avx512.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/formats/records/varints.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace feedline::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr uint64_t kLowBits = 0x0101010101010101;
constexpr uint64_t kHighBits = kLowBits << 7;
constexpr size_t kWord = sizeof(uint64_t);
// Decoding takes this many bytes at a time.
constexpr size_t kBlock = 256;

int64_t CountOneByOne(std::string_view bytes) {
  int64_t count = 0;
  int length = 0;
  bool too_long = false;
  for (const char byte : bytes) {
    const bool is_last = (byte & 0x80) == 0;
    count += is_last ? 1 : 0;
    length = is_last ? 0 : length + 1;
    too_long |= length >= 10;
  }
  return length == 0 && !too_long ? count : -1;
}

int64_t* DecodeOneByOne(std::string_view bytes, int64_t* out) {
  uint64_t value = 0;
  int shift = 0;
  // The last byte ends a varint, so `out` is always in bounds.
  for (const char byte : bytes) {
    const bool is_last = (byte & 0x80) == 0;
    value |= static_cast<uint64_t>(byte & 0x7F) << shift;
    *out = static_cast<int64_t>(value);
    out += is_last ? 1 : 0;
    value = is_last ? 0 : value;
    shift = is_last ? 0 : shift + 7;
  }
  return out;
}

// A bit for each byte of the word that its varint goes on from.
HWY_INLINE unsigned GoesOn(uint64_t word) {
  // The product gathers each byte's bit in the top byte.
  return (word & kHighBits) * 0x0002040810204081 >> 56;
}

int64_t CountAll(std::string_view bytes) {
#if HWY_TARGET == HWY_AVX3
  if (avx512::HasByteOperations()) {
    if (const int64_t count = avx512::CountShortVarints(bytes); count >= 0) return count;
  }
#endif
  if (bytes.size() < kWord || (bytes.back() & 0x80) != 0) return CountOneByOne(bytes);
  int64_t continued = 0;
  // A varint that is too long has continuation bits on all of some aligned four bytes.
  bool may_be_too_long = false;
  size_t at = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<int8_t> d;
  const hn::Repartition<int32_t, decltype(d)> fours;
  auto whole = hn::FirstN(fours, 0);
  for (; at + hn::Lanes(d) <= bytes.size(); at += hn::Lanes(d)) {
    const auto goes_on =
        hn::Lt(hn::LoadU(d, reinterpret_cast<const int8_t*>(bytes.data() + at)), hn::Zero(d));
    continued += static_cast<int64_t>(hn::CountTrue(d, goes_on));
    whole =
        hn::Or(whole, hn::Eq(hn::BitCast(fours, hn::VecFromMask(d, goes_on)), hn::Set(fours, -1)));
  }
  may_be_too_long = !hn::AllFalse(fours, whole);
#endif
  for (; at < bytes.size(); at += kWord) {
    const size_t from = std::min(at, bytes.size() - kWord);
    const unsigned bits = GoesOn(LoadLittleEndian<uint64_t>(bytes.data() + from)) >> (at - from);
    continued += std::popcount(bits);
    may_be_too_long |= (bits % 16 == 15) | (bits / 16 == 15);
  }
  return may_be_too_long ? CountOneByOne(bytes) : std::ssize(bytes) - continued;
}

#if HWY_TARGET == HWY_SCALAR
int64_t* DecodeAll(std::string_view bytes, int64_t* out) { return DecodeOneByOne(bytes, out); }
#else
// For each set of places among 8 bytes at which varints start: the four bytes from each.
constexpr auto kFourFromEach = [] {
  std::array<std::array<uint8_t, 32>, 256> table = {};
  for (unsigned starts = 0; starts < table.size(); ++starts) {
    for (unsigned left = starts, at = 0; left != 0; left &= left - 1) {
      for (int byte = 0; byte < 4; ++byte) table[starts][at++] = std::countr_zero(left) + byte;
    }
  }
  return table;
}();

// Writes the first four bytes of each varint that starts in the 8 at `bytes`, of which 16 must be
// readable. It may write 8 words in all.
HWY_INLINE uint32_t* Spread(const char* bytes, unsigned starts, uint32_t* words) {
  const hn::CappedTag<uint8_t, 16> d;
  const auto in = hn::LoadU(d, reinterpret_cast<const uint8_t*>(bytes));
  for (const size_t half : {0, 16}) {
    hn::StoreU(hn::TableLookupBytes(in, hn::LoadU(d, &kFourFromEach[starts][half])), d,
               reinterpret_cast<uint8_t*>(words) + half);
  }
  return words + std::popcount(starts);
}

// Decodes whole varints, of at most kBlock bytes in all.
int64_t* DecodeBlock(std::string_view bytes, int64_t* out) {
  const hn::CappedTag<uint32_t, 8> d;
  std::array<char, kBlock + 2 * kWord> padded;
  std::memcpy(padded.data(), bytes.data(), bytes.size());
  std::memset(padded.data() + bytes.size(), 0, 2 * kWord);
  std::array<uint32_t, kBlock + 16> words;
  uint32_t* end = words.data();
  unsigned carry = 0;
  for (size_t at = 0; at < bytes.size(); at += kWord) {
    const unsigned goes_on = GoesOn(LoadLittleEndian<uint64_t>(&padded[at]));
    end = Spread(&padded[at], ~(goes_on << 1 | carry) & 0xFF, end);
    carry = goes_on >> 7;
  }
  hn::StoreU(hn::Zero(d), d, end);
  // Each byte of padding was taken for a varint.
  const size_t count = end - words.data() - -bytes.size() % kWord;

  auto is_long = hn::FirstN(d, 0);
  for (size_t at = 0; at < count; at += hn::Lanes(d)) {
    auto bits = hn::LoadU(d, &words[at]);
    const auto lasts = hn::AndNot(bits, hn::Set(d, 0x80808080));
    is_long = hn::Or(is_long, hn::Eq(lasts, hn::Zero(d)));
    const auto own = hn::Xor(lasts, hn::Sub(lasts, hn::Set(d, 1)));
    bits = hn::And(hn::And(bits, own), hn::Set(d, 0x7F7F7F7F));
    bits = hn::Sub(bits, hn::ShiftRight<1>(hn::And(bits, hn::Set(d, 0x7F007F00))));
    bits = hn::Or(hn::And(bits, hn::Set(d, 0x3FFF)), hn::ShiftLeft<14>(hn::ShiftRight<16>(bits)));
    hn::StoreU(bits, d, &words[at]);
  }
  if (!hn::AllFalse(d, is_long)) return DecodeOneByOne(bytes, out);
  const hn::CappedTag<uint64_t, 4> wide;
  const hn::Rebind<uint32_t, decltype(wide)> narrow;
  if (count < hn::Lanes(wide)) return std::copy_n(words.data(), count, out);
  for (size_t next = 0; next < count; next += hn::Lanes(wide)) {
    const size_t at = std::min(next, count - hn::Lanes(wide));
    hn::StoreU(hn::PromoteTo(wide, hn::LoadU(narrow, &words[at])), wide,
               reinterpret_cast<uint64_t*>(out + at));
  }
  return out + count;
}

int64_t* DecodeAll(std::string_view bytes, int64_t* out) {
#if HWY_TARGET == HWY_AVX3
  if (avx512::HasByteOperations()) out = avx512::DecodeShortVarints(bytes, out);
#endif
  while (bytes.size() > kWord) {
    size_t size = std::min(bytes.size(), kBlock);
    while ((bytes[size - 1] & 0x80) != 0) --size;
    out = DecodeBlock(bytes.substr(0, size), out);
    bytes.remove_prefix(size);
  }
  return DecodeOneByOne(bytes, out);
}
#endif

}  // namespace
}  // namespace feedline::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline {

HWY_EXPORT(CountAll);
HWY_EXPORT(DecodeAll);

int64_t CountVarints(std::string_view bytes) { return HWY_DYNAMIC_DISPATCH(CountAll)(bytes); }

int64_t* DecodeVarints(std::string_view bytes, int64_t* out) {
  if (bytes.size() != 1) return HWY_DYNAMIC_DISPATCH(DecodeAll)(bytes, out);
  *out = static_cast<uint8_t>(bytes[0]);
  return out + 1;
}

}  // namespace feedline
#endif
