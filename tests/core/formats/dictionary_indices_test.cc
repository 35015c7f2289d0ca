#include "core/formats/tables/dictionary_indices.h"

#include <numeric>
#include <random>
#include <vector>

#include <gtest/gtest.h>

namespace feedline {
namespace {

// Writes runs of both kinds, and keeps the indices that they stand for.
struct IndexWriter {
  explicit IndexWriter(int bits) : bits(bits), page(1, static_cast<char>(bits)) {}

  void AddHeader(size_t number) {
    for (; number >= 128; number >>= 7) page.push_back(static_cast<char>(number | 128));
    page.push_back(static_cast<char>(number));
  }

  void AddRepeated(uint32_t index, size_t count) {
    AddHeader(2 * count);
    for (int shift = 0; shift < bits; shift += 8) page.push_back(static_cast<char>(index >> shift));
    indices.insert(indices.end(), count, index);
  }

  void AddPacked(const std::vector<uint32_t>& added) {
    AddHeader(added.size() / 4 + 1);
    size_t place = 8 * page.size();
    page.resize(page.size() + added.size() / 8 * bits);
    for (const uint32_t index : added) {
      for (int bit = 0; bit < bits; ++bit, ++place)
        page[place / 8] = static_cast<char>(page[place / 8] | (index >> bit & 1) << place % 8);
    }
    indices.insert(indices.end(), added.begin(), added.end());
  }

  // A copy of the exact size, so that AddressSanitizer sees any overrun.
  std::vector<char> Finish(size_t cut = 0) const { return {page.begin(), page.end() - cut}; }

  int bits;
  std::vector<char> page;
  std::vector<uint64_t> indices;
};

// Each of the dictionary's values is its own index. It reads `piece` at a time.
std::optional<std::vector<uint64_t>> ReadIndices(const std::vector<char>& page, size_t values,
                                                 size_t count, size_t piece) {
  std::vector<uint64_t> dictionary(values);
  std::iota(dictionary.begin(), dictionary.end(), 0);
  DictionaryIndices indices({page.data(), page.size()});
  std::vector<uint64_t> out(count);
  for (size_t done = 0; done < count; done += piece) {
    if (!indices.LookUp<uint64_t>(dictionary, {&out[done], std::min(piece, count - done)}))
      return std::nullopt;
  }
  return out;
}

TEST(DictionaryIndices, AnyRunsOfAnyWidthAreReadInAnyPieces) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 660; ++trial) {
    IndexWriter writer(trial % 33);
    const size_t values = size_t{1} << std::min(writer.bits, 12);
    for (size_t left = 1 + random() % 6; left > 0; --left) {
      std::vector<uint32_t> packed(8 * (1 + random() % 70));
      for (uint32_t& index : packed) index = random() % values;
      random() % 3 == 0 ? writer.AddRepeated(packed[0], 1 + random() % 200)
                        : writer.AddPacked(packed);
    }
    const size_t count = writer.indices.size();
    const size_t piece = 1 + random() % (trial % 2 == 0 ? 30 : 900);
    ASSERT_EQ(ReadIndices(writer.Finish(), values, count, piece), writer.indices) << trial;
    ASSERT_EQ(ReadIndices(writer.Finish(), values, count + 1, piece), std::nullopt) << trial;
    ASSERT_EQ(ReadIndices(writer.Finish(1), values, count, piece), std::nullopt) << trial;
    ASSERT_EQ(ReadIndices(writer.Finish(), std::ranges::max(writer.indices), count, piece),
              std::nullopt)
        << trial;
  }
}

TEST(DictionaryIndices, EveryBitOfAnIndexCounts) {
  for (int bits = 1; bits <= 32; ++bits) {
    for (size_t place = 0; place < 80; ++place) {
      IndexWriter writer(bits);
      std::vector<uint32_t> packed(80);
      packed[place] = 1U << (bits - 1);
      writer.AddPacked(packed);
      ASSERT_EQ(ReadIndices(writer.Finish(), 1, 80, 80), std::nullopt) << bits << " " << place;
      ASSERT_EQ(ReadIndices(writer.Finish(), 1, place, 80), std::vector<uint64_t>(place));
    }
  }
}

}  // namespace
}  // namespace feedline
