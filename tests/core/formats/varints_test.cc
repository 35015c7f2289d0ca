#include "core/formats/records/varints.h"

#include <array>
#include <random>
#include <vector>

#include <google/protobuf/io/coded_stream.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>

namespace feedline {
namespace {

using google::protobuf::io::CodedOutputStream;

void ExpectProtobufsValues() {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 3000; ++trial) {
    const int most_bits = std::array{7, 22, 28, 29, 64}[trial % 5];
    std::vector<int64_t> values(random() % (trial % 3 == 0 ? 400 : 40));
    std::vector<char> bytes;
    for (int64_t& value : values) {
      value = static_cast<int64_t>(random() >> (63 - random() % most_bits));
      uint8_t encoded[10];
      bytes.insert(bytes.end(), encoded, CodedOutputStream::WriteVarint64ToArray(value, encoded));
    }
    bytes.shrink_to_fit();
    ASSERT_EQ(CountVarints({bytes.data(), bytes.size()}), std::ssize(values));
    std::vector<int64_t> decoded(values.size());
    ASSERT_EQ(DecodeVarints({bytes.data(), bytes.size()}, decoded.data()),
              decoded.data() + decoded.size());
    ASSERT_EQ(decoded, values) << trial;
  }
}

void ExpectFaultsToBeFound() {
  for (int before = 0; before < 70; ++before) {
    const std::string start(before, '\1');
    EXPECT_EQ(CountVarints(start + '\x80'), -1);
    for (int after = 1; after < 40; ++after) {
      const std::string end(after, '\1');
      EXPECT_EQ(CountVarints(std::string(start).append(9, '\x80').append(end)), before + after);
      EXPECT_EQ(CountVarints(std::string(start).append(10, '\x80').append(end)), -1);
    }
  }
}

void OnEverySimdTarget(void (*check)()) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Varints, AreReadAsProtobufWritesThem) { OnEverySimdTarget(ExpectProtobufsValues); }

TEST(Varints, OneThatIsTooLongOrUnfinishedIsFoundAnywhere) {
  OnEverySimdTarget(ExpectFaultsToBeFound);
}

}  // namespace
}  // namespace feedline
