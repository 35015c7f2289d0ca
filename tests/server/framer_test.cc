#include "server/transport/framer.h"

#include <gtest/gtest.h>

#include "core/runtime/memory/memory_budget.h"

namespace feedline {
namespace {

TEST(Framer, SlicesPointIntoTheBatchBufferAndKeepItAlive) {
  constexpr int64_t kSize = 9'000'000;
  const auto memory = std::make_shared<MemoryBudget>(2 * kSize, "limit");
  std::vector<Framer::Bytes> payload;
  payload.push_back({memory->Allocate(kSize).value(), kSize});
  const char* next = payload[0].buffer.get();
  const char* const end = next + kSize;
  Framer framer;
  framer.Add({}, std::move(payload));

  std::vector<grpc::ByteBuffer> messages;
  while (!framer.empty()) {
    messages.push_back(framer.Next({}));
    EXPECT_LT(messages.back().Length(), 4U << 20);
    std::vector<grpc::Slice> slices;
    ASSERT_TRUE(messages.back().Dump(&slices).ok());
    ASSERT_EQ(slices.size(), 2U);
    EXPECT_EQ(static_cast<const void*>(slices[1].begin()), static_cast<const void*>(next));
    next += slices[1].size();
  }
  EXPECT_EQ(static_cast<const void*>(next), static_cast<const void*>(end));
  EXPECT_GE(memory->used(), kSize);
  messages.clear();
  EXPECT_EQ(memory->used(), 0);
}

}  // namespace
}  // namespace feedline
