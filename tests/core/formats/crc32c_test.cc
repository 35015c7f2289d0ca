#include "core/formats/records/crc32c.h"

#include <random>
#include <vector>

#include <gtest/gtest.h>

namespace feedline {
namespace {

uint32_t BitByBit(const std::vector<char>& bytes) {
  uint32_t crc = 0xFFFFFFFF;
  for (const char byte : bytes) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc % 2 == 1 ? 0x82F63B78 : 0);
  }
  return ~crc;
}

TEST(Crc32c, GivesTheStandardsCheckValue) { EXPECT_EQ(Crc32c("123456789"), 0xE3069283); }

TEST(Crc32c, EqualsItsDefinitionAtEveryLength) {
  std::mt19937 random(1);
  for (size_t size = 0; size < 2200; ++size) {
    std::vector<char> bytes(size);
    for (char& byte : bytes) byte = static_cast<char>(random());
    ASSERT_EQ(Crc32c({bytes.data(), size}), BitByBit(bytes)) << size;
  }
}

}  // namespace
}  // namespace feedline
