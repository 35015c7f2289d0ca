#include "core/runtime/execution/pacer.h"

#include <gtest/gtest.h>

namespace feedline {
namespace {

constexpr int64_t kSmallBatchBytes = 100'000;

// One that has seen a few quick units.
Pacer WarmPacer(int workers, int streams) {
  Pacer pacer({.threads = workers, .parallel_calls = workers});
  pacer.Tune({}, streams);
  for (int unit = 0; unit < 10; ++unit) {
    const int64_t batches = pacer.NextUnitBatches();
    pacer.Started(batches);
    pacer.Finished(batches, batches * kSmallBatchBytes, /*nanos=*/batches * 10'000);
    for (int64_t batch = 0; batch < batches; ++batch) pacer.Delivered(kSmallBatchBytes);
  }
  return pacer;
}

TEST(PacerTest, QuickUnitsKeepManyWorkersBusy) {
  for (const int workers : {2, 16, 32}) {
    Pacer pacer = WarmPacer(workers, /*streams=*/1);
    int running = 0;
    for (; pacer.HasRoom(/*memory_to_spare=*/true); ++running)
      pacer.Started(pacer.NextUnitBatches());
    EXPECT_EQ(running, workers);
  }
}

TEST(PacerTest, StreamsThatShareTheWorkersReadLessAhead) {
  EXPECT_EQ(WarmPacer(64, /*streams=*/1).prefetch_bytes(), 128 << 20);
  EXPECT_EQ(WarmPacer(64, /*streams=*/8).prefetch_bytes(), 32 << 20);
  EXPECT_EQ(WarmPacer(64, /*streams=*/64).prefetch_bytes(), 4 << 20);
}

TEST(PacerTest, DeliveriesGrowWithTheWorkersUpToABound) {
  EXPECT_EQ(WarmPacer(2, /*streams=*/1).delivery_bytes(/*is_lent=*/false), 8 << 20);
  EXPECT_EQ(WarmPacer(2, /*streams=*/1).delivery_bytes(/*is_lent=*/true), 4 << 20);
  EXPECT_EQ(WarmPacer(256, /*streams=*/1).delivery_bytes(/*is_lent=*/true), 16 << 20);
}

}  // namespace
}  // namespace feedline
