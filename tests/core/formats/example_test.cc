#include "core/formats/records/example.h"

#include <random>
#include <vector>

#include <gtest/gtest.h>

namespace feedline {
namespace {

std::string Field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

std::string Entry(const std::string& key, int kind, const std::string& values) {
  return Field(1, Field(1, key) + Field(2, Field(kind, Field(1, values))));
}

// The kernel allocates by `count`, so decoding must write exactly that much, whatever the bytes.
TEST(Example, DecodesExactlyWhatItCountedInDamagedRecords) {
  const std::string whole = Field(
      1, Entry("b", 1, "text") + Entry("f", 2, "12345678") + Entry("i", 3, "\x01\xFF\xFF\x03\x05"));
  const std::vector<std::string> keys = {"b", "f", "i"};
  std::mt19937 random(1);
  int accepted = 0;
  constexpr int kTrials = 50'000;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::vector<char> record(whole.begin(), whole.end());
    for (int damage = trial % 3; damage >= 0; --damage)
      record[random() % record.size()] = static_cast<char>(random());
    std::vector<EncodedFeature> features(keys.size());
    if (!FindFeatures({record.data(), record.size()}, keys, features)) continue;
    ++accepted;
    for (const EncodedFeature& feature : features) {
      const int64_t size = feature.count * SizeOf(feature.dtype());
      std::vector<char> over_zeros(size + 16, 0);
      std::vector<char> over_ones(size + 16, 1);
      DecodeFeature(feature, over_zeros.data());
      DecodeFeature(feature, over_ones.data());
      for (int64_t i = 0; i < size + 16; ++i)
        ASSERT_EQ(over_zeros[i] == over_ones[i], i < size) << trial;
    }
  }
  EXPECT_GT(accepted, kTrials / 10);
  EXPECT_LT(accepted, kTrials * 9 / 10);
}

// Examples of one size are compared with the first, and not parsed.
TEST(Example, FindsTheSameInManyAsInEach) {
  const std::vector<std::string> keys = {"b", "f", "i", "missing"};
  const std::vector<std::string> entries = {
      Entry("b", 1, "text"),         Entry("f", 2, "12345678"), Entry("i", 3, "\x01\xFF\x03"),
      Entry("other", 3, "\x01\x02"), Entry("i", 3, "\x07"),     Entry("b", 1, "")};
  std::mt19937 random(1);
  for (int trial = 0; trial < 20'000; ++trial) {
    std::string map;
    for (int count = 0; count <= trial % 4; ++count) map += entries[random() % entries.size()];
    std::vector<std::string> records(10, Field(1, map));
    for (int damage = 0; damage < 3; ++damage) {
      std::string& record = records[random() % records.size()];
      record[random() % record.size()] = static_cast<char>(random());
    }
    const std::vector<std::string_view> examples(records.begin(), records.end());
    std::vector<EncodedFeature> table(examples.size() * keys.size());
    const size_t good = FindFeaturesOfAll(examples, keys, table.data());
    for (size_t row = 0; row < std::min(good + 1, examples.size()); ++row) {
      std::vector<EncodedFeature> alone(keys.size());
      ASSERT_EQ(FindFeatures(examples[row], keys, alone), row < good) << trial;
      ASSERT_TRUE(row == good || std::equal(alone.begin(), alone.end(), &table[row * keys.size()]))
          << trial;
    }
  }
}

}  // namespace
}  // namespace feedline
