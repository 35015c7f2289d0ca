#include "feedline/client.h"

#include <unistd.h>

#include <future>

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>
#include <spdlog/spdlog.h>

#include "server/daemon.h"

namespace feedline::client {
namespace {

using testing::ElementsAre;

template <typename T>
std::vector<T> Values(const Tensor& tensor) {
  return {tensor.values<T>().begin(), tensor.values<T>().end()};
}

class ClientTest : public testing::Test {
 protected:
  static void SetUpTestSuite() { spdlog::set_level(spdlog::level::off); }

  static v1::StreamRequest Request(const std::string& spec) {
    v1::StreamRequest request;
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(spec, request.mutable_pipeline()));
    return request;
  }

  std::unique_ptr<Daemon> daemon_ = Daemon::Start({.listen = "127.0.0.1:0"}).value();
  Client client_{daemon_->address()};
};

TEST_F(ClientTest, StreamsNestedDenseSparseAndRaggedLeaves) {
  const v1::StreamRequest request = Request(R"pb(
    nodes {
      tensors {
        slices: true
        structure {
          kind: DICT
          keys: [ "names", "pair" ]
          items {}
          items {
            kind: TUPLE
            items {}
            items {}
          }
        }
        leaves {
          dense {
            shape: 2
            strings: [ "", "two" ]
          }
        }
        leaves {
          sparse {
            indices {
              shape: [ 1, 2 ]
              ints: [ 1, 3 ]
            }
            values { shape: 1 floats: 2.5 }
            dense_shape: [ 2, 4 ]
          }
        }
        leaves {
          ragged {
            flat_values {
              shape: 3
              ints: [ 7, 8, 9 ]
            }
            row_splits {
              shape: 3
              ints: [ 0, 1, 3 ]
            }
          }
        }
      }
    }
    nodes { batch { batch_size: 2 drop_remainder: true } })pb");
  const auto stream = client_.Open(request).value();
  for (const v1::ElementSpec& spec :
       {stream->element_spec(), client_.Describe(request.pipeline()).value().element_spec()}) {
    EXPECT_EQ(GetOutputClasses(spec)["names"].leaf, v1::TENSOR);
    EXPECT_EQ(GetOutputClasses(spec)["pair"][0].leaf, v1::SPARSE_TENSOR);
    EXPECT_EQ(GetOutputClasses(spec)["pair"][1].leaf, v1::RAGGED_TENSOR);
    EXPECT_EQ(GetOutputTypes(spec)["pair"][0].leaf, v1::FLOAT32);
    EXPECT_THAT(GetOutputShapes(spec)["pair"][1].leaf.value().dims(), ElementsAre(2, -1));
  }

  const Nested<Value> batch = Nest(stream->element_spec(), stream->Next().value().value().leaves);
  EXPECT_THAT(batch["names"].leaf.value().values().strings(), ElementsAre("", "two"));
  const Value& sparse = batch["pair"][0].leaf.value();
  EXPECT_THAT(Values<int64_t>(sparse.indices()), ElementsAre(1, 3));
  EXPECT_THAT(Values<float>(sparse.values()), ElementsAre(2.5));
  EXPECT_THAT(Values<int64_t>(sparse.dense_shape()), ElementsAre(2, 4));
  const Value& ragged = batch["pair"][1].leaf.value();
  EXPECT_THAT(Values<int64_t>(ragged.row_splits()[0]), ElementsAre(0, 1, 3));
  EXPECT_THAT(Values<int32_t>(ragged.values()), ElementsAre(7, 8, 9));
  EXPECT_FALSE(stream->Next().value().has_value());
}

TEST_F(ClientTest, AssemblesLargeBatchesAndResumesAfterDroppingTheStream) {
  constexpr int64_t kSize = 700'000;
  v1::StreamRequest request =
      Request("nodes { range { stop: 7000000000 } } nodes { batch { batch_size: 700000 } }");
  for (int64_t index = 0; index < 3; ++index) {
    const auto stream = client_.Open(request).value();
    EXPECT_EQ(client_.DescribeStream(stream->header().stream_id()).value().cardinality(), 10'000);
    const Batch batch = stream->Next().value().value();
    const std::span<int64_t> numbers = batch.leaves[0].values().values<int64_t>();
    ASSERT_EQ(std::ssize(numbers), kSize);
    for (int64_t i = 0; i < kSize; ++i) ASSERT_EQ(numbers[i], index * kSize + i);
    request.set_cursor(stream->cursor());
  }
  EXPECT_TRUE(daemon_->WaitUntilIdle(std::chrono::seconds(30)));
}

TEST_F(ClientTest, BatchesInSharedMemoryStayValidWhileOthersAreReturnedAndAfterTheEnd) {
  constexpr int64_t kSize = 30'000;
  auto stream =
      client_
          .Open(Request("nodes { range { stop: 30000000 } } nodes { batch { batch_size: 30000 } }"))
          .value();
  std::vector<Batch> kept;
  while (std::optional<Batch> batch = stream->Next().value()) {
    if (batch->index % 50 == 0) kept.push_back(*std::move(batch));
  }
  EXPECT_EQ(stream->report().bytes_lent(), 1000 * kSize * 8);
  stream = nullptr;
  daemon_ = nullptr;
  ASSERT_EQ(kept.size(), 20U);
  for (const Batch& batch : kept) {
    const std::span<int64_t> numbers = batch.leaves[0].values().values<int64_t>();
    for (int64_t i = 0; i < kSize; ++i) ASSERT_EQ(numbers[i], batch.index * kSize + i);
  }
}

TEST_F(ClientTest, WaitsForADaemonThatIsNotUpYet) {
  const std::string address = fmt::format("unix:{}feedline-{}", testing::TempDir(), getpid());
  EXPECT_TRUE(
      absl::IsUnavailable(Client(address, std::chrono::milliseconds(10)).GetStatus().status()));
  auto status = std::async(std::launch::async,
                           [&] { return Client(address, std::chrono::seconds(30)).GetStatus(); });
  EXPECT_EQ(status.wait_for(std::chrono::milliseconds(200)), std::future_status::timeout);
  const auto late = Daemon::Start({.listen = address}).value();
  EXPECT_TRUE(status.get().ok());
}

TEST_F(ClientTest, ErrorsKeepTheirCodeAndMessage) {
  const absl::Status refusal =
      client_.Open(Request("nodes { name: 'n' range { step: 0 } }")).status();
  EXPECT_TRUE(absl::IsInvalidArgument(refusal));
  EXPECT_THAT(std::string(refusal.message()), testing::StartsWith("node \"n\" (range): step is 0"));

  const auto stream =
      client_.Open(Request("nodes { range { stop: 1 } } nodes { repeat {} }")).value();
  stream->Cancel();
  while (stream->Next().ok()) {
  }
  EXPECT_TRUE(absl::IsCancelled(stream->Next().status()));
}

}  // namespace
}  // namespace feedline::client
