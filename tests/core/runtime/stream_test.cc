#include "core/runtime/execution/stream.h"

#include <latch>
#include <numeric>
#include <semaphore>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/base/endian.h"
#include "core/ops/framework/counting_iterator.h"

namespace feedline {
namespace {

// The numbers from 0. Evaluating 0 waits for a gate, which makes it as slow as a test likes.
class GatedNumbers final : public SourceNode {
 public:
  explicit GatedNumbers(int64_t count)
      : SourceNode({.signature = {
                        ElementSpec::Single(LeafSpec::Dense(DType::kInt64, PartialShape::Scalar())),
                        count}}) {}

  std::unique_ptr<Iterator> Open(const Permit& /*permit*/, uint64_t /*pass*/) const override {
    return std::make_unique<CountingIterator>(signature().cardinality);
  }

  mutable std::latch gate{1};

 private:
  StatusOr<Columns> Compute(RowsView rows, RankSlice /*slice*/,
                            Evaluation& evaluation) const override {
    if (rows[0].index == 0) gate.wait();
    FL_ASSIGN_OR_RETURN(
        const Column column,
        Column::Allocate(DType::kInt64, Layout(rows.size(), {}), evaluation.memory()));
    for (int64_t i = 0; i < rows.size(); ++i) column.data<int64_t>()[i] = rows[i].index;
    return Columns{column};
  }
};

class StreamTest : public testing::Test {
 protected:
  std::shared_ptr<Stream> Open(const NodePtr& root, const std::string& cursor = "",
                               int64_t epochs = 1) {
    StreamSpec spec = {.root = root,
                       .layout = {.nodes = 1},
                       .selection = {epochs},
                       .execution = {.deterministic = false, .threads = 2, .parallel_calls = 2}};
    if (!cursor.empty()) spec.cursor = ParseCursor(cursor).value();
    return Stream::Open(runtime_, spec, [this] { ready_.release(); }).value();
  }

  // Up to `count` numbers.
  std::vector<int64_t> Read(Stream& stream, int64_t count) {
    std::vector<int64_t> numbers;
    while (std::ssize(numbers) < count) {
      const Delivery delivery = stream.Take(1 << 20, count - std::ssize(numbers));
      for (const Batch& batch : delivery.batches) {
        numbers.push_back(LoadLittleEndian<int64_t>(batch.parts[0].bytes.get()));
        cursor_ = batch.cursor.Whole();
      }
      if (delivery.end) break;
      if (delivery.batches.empty()) (void)ready_.try_acquire_for(std::chrono::milliseconds(100));
    }
    return numbers;
  }

  static std::vector<int64_t> Numbers(int64_t begin, int64_t end) {
    std::vector<int64_t> numbers(end - begin);
    std::iota(numbers.begin(), numbers.end(), begin);
    return numbers;
  }

  std::string cursor_;
  std::counting_semaphore<> ready_{0};
  Runtime runtime_{{.threads = 2, .io_threads = 1}};
};

TEST_F(StreamTest, OvertakingStopsAtTheWindowWhichTheCursorRecords) {
  const auto numbers = std::make_shared<GatedNumbers>(200);
  const auto stream = Open(numbers);
  EXPECT_EQ(Read(*stream, 64), Numbers(1, 65));
  const std::string cursor = cursor_;
  EXPECT_TRUE(stream->Take(1 << 20, 10).batches.empty());
  numbers->gate.count_down();
  EXPECT_EQ(Read(*stream, 1), std::vector<int64_t>{0});
  stream->Cancel();

  std::vector<int64_t> rest = Numbers(65, 200);
  rest.push_back(0);
  EXPECT_THAT(Read(*Open(numbers, cursor), 1000), testing::UnorderedElementsAreArray(rest));
}

TEST_F(StreamTest, NoBatchOvertakesTheEndOfAnEpoch) {
  const auto numbers = std::make_shared<GatedNumbers>(3);
  const auto stream = Open(numbers, "", 2);
  EXPECT_EQ(Read(*stream, 2), Numbers(1, 3));
  numbers->gate.count_down();
  EXPECT_EQ(Read(*stream, 1), std::vector<int64_t>{0});
  EXPECT_THAT(Read(*stream, 9), testing::UnorderedElementsAre(0, 1, 2));
}

TEST_F(StreamTest, CancellingDuringWorkFreesEverythingOnceItEnds) {
  const auto numbers = std::make_shared<GatedNumbers>(1000);
  auto stream = Open(numbers);
  Read(*stream, 5);
  stream->Cancel();
  const std::weak_ptr<Stream> watched = std::exchange(stream, nullptr);
  numbers->gate.count_down();
  runtime_.workers.Stop();
  EXPECT_TRUE(watched.expired());
  EXPECT_EQ(runtime_.memory->used(), 0);
}

}  // namespace
}  // namespace feedline
