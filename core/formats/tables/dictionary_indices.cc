// The first byte gives the bits of an index. Then come runs, which each start with a varint. If
// that is even, it is twice the count of one index, which follows in whole bytes. If it is odd,
// half of it counts groups of eight indices, which are packed from the lowest bit up.
#include "core/formats/tables/dictionary_indices.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/base/endian.h"

namespace feedline {
namespace {

constexpr int kMostIndexBits = 32;
constexpr int64_t kGroup = 8;

// It may read eight bytes past the last group.
template <typename T, int kBits>
bool LookUpGroups(const char* __restrict in, int64_t groups, const T* __restrict dictionary,
                  uint64_t size, T* __restrict out) {
  for (; groups > 0; --groups, in += kBits, out += kGroup) {
#pragma GCC unroll 8
    for (int i = 0; i < kGroup; ++i) {
      const uint64_t word = LoadLittleEndian<uint64_t>(in + i * kBits / 8);
      const uint64_t index = word >> i * kBits % 8 & ((uint64_t{1} << kBits) - 1);
      if (index >= size) [[unlikely]]
        return false;
      out[i] = dictionary[index];
    }
  }
  return true;
}

// By the bits of an index.
template <typename T>
constexpr auto kGroupLoops = []<int... kBits>(std::integer_sequence<int, kBits...>) {
  return std::array{LookUpGroups<T, kBits>...};
}
(std::make_integer_sequence<int, kMostIndexBits + 1>());

// Reads up to eight bytes, and none past the end.
uint64_t LoadUpToWord(std::string_view bytes) {
  std::array<char, sizeof(uint64_t)> word = {};
  bytes.copy(word.data(), word.size());
  return LoadLittleEndian<uint64_t>(word.data());
}

}  // namespace

DictionaryIndices::DictionaryIndices(std::string_view page) {
  if (page.empty() || static_cast<uint8_t>(page[0]) > kMostIndexBits) return;
  bits_ = static_cast<uint8_t>(page[0]);
  rest_ = page.substr(1);
}

bool DictionaryIndices::BeginRun() {
  int64_t header = 0;
  for (int shift = 0, byte = 128; byte >= 128; shift += 7) {
    if (rest_.empty() || shift > 28) return false;
    byte = static_cast<uint8_t>(rest_[0]);
    rest_.remove_prefix(1);
    header |= int64_t{byte & 127} << shift;
  }
  is_packed_ = header % 2 == 1;
  const int64_t count = is_packed_ ? header / 2 * kGroup : header / 2;
  const int64_t bytes = is_packed_ ? header / 2 * bits_ : (bits_ + 7) / 8;
  if (count == 0 || count > INT32_MAX || bytes > std::ssize(rest_)) return false;
  left_in_run_ = count;
  if (!is_packed_) repeated_ = LoadUpToWord(rest_.substr(0, bytes));
  packed_ = rest_;
  place_ = 0;
  rest_.remove_prefix(bytes);
  return true;
}

uint64_t DictionaryIndices::TakeIndex() {
  const int64_t place = std::exchange(place_, place_ + bits_);
  return LoadUpToWord(packed_.substr(place / 8)) >> place % 8 & ((uint64_t{1} << bits_) - 1);
}

template <typename T>
bool DictionaryIndices::LookUp(std::span<const T> dictionary, std::span<T> out) {
  while (!out.empty()) {
    if (left_in_run_ == 0 && !BeginRun()) return false;
    int64_t count = std::min(left_in_run_, std::ssize(out));
    // The whole groups that lie well before the end of the page.
    int64_t groups = is_packed_ && left_in_run_ % kGroup == 0 ? count / kGroup : 0;
    const int64_t room = std::ssize(packed_) - place_ / 8 - 8;
    if (groups * bits_ > room) groups = room / std::max(bits_, 1);
    if (groups > 0) {
      if (!kGroupLoops<T>[bits_](&packed_[place_ / 8], groups, dictionary.data(), dictionary.size(),
                                 out.data()))
        return false;
      count = groups * kGroup;
      place_ += count * bits_;
    } else {
      const uint64_t index = is_packed_ ? TakeIndex() : repeated_;
      if (index >= dictionary.size()) return false;
      if (is_packed_) count = 1;
      std::fill_n(out.begin(), count, dictionary[index]);
    }
    left_in_run_ -= count;
    out = out.subspan(count);
  }
  return true;
}

template bool DictionaryIndices::LookUp(std::span<const uint32_t>, std::span<uint32_t>);
template bool DictionaryIndices::LookUp(std::span<const uint64_t>, std::span<uint64_t>);

}  // namespace feedline
