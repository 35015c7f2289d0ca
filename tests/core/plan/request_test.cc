#include "core/plan/request.h"

#include <random>
#include <thread>

#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

namespace feedline {
namespace {

constexpr char kEveryKindOfState[] = R"pb(
  pipeline {
    nodes {
      name: "a"
      range { stop: 9 }
    }
    nodes {
      name: "b"
      shuffle { buffer_size: 4 seed: 1 }
    }
    nodes {
      inputs: [ "b", "b" ]
      choose_fastest { num_experiments: 3 adaptive: true }
    }
    nodes { shuffle { buffer_size: 12 seed: 2 } }
    nodes { repeat { count: 3 } }
    nodes { skip { count: 1 } }
    nodes {
      name: "c"
      shard { num_shards: 2 }
    }
    nodes {
      inputs: [ "c", "b" ]
      zip {}
    }
    nodes { batch { batch_size: 2 } }
    nodes { repeat { count: 2 } }
    nodes { take { count: 9 } }
  })pb";

// Gives the cursor after each batch.
StatusOr<std::vector<std::string>> ReadAll(const v1::StreamRequest& request, Runtime& runtime) {
  const auto roots = std::make_shared<DataRoots>();
  FL_ASSIGN_OR_RETURN(Plan plan, MakePlan(request.pipeline(), roots, runtime.settings));
  FL_ASSIGN_OR_RETURN(StreamSpec spec, ResolveRequest(request, *roots, runtime, plan));
  FL_ASSIGN_OR_RETURN(const auto stream, Stream::Open(runtime, std::move(spec), [] {}));
  std::vector<std::string> cursors;
  for (;; std::this_thread::yield()) {
    const Delivery delivery = stream->Take(1 << 20, 100);
    for (const Batch& batch : delivery.batches) cursors.push_back(batch.cursor.Whole());
    if (delivery.end)
      return delivery.end->ok() ? StatusOr<std::vector<std::string>>(cursors) : *delivery.end;
  }
}

// The checksum catches accidents, but anyone can compute it.
TEST(Request, ACursorWithWrongCountsGivesRowsOrAnError) {
  Runtime runtime({.threads = 2, .io_threads = 1});
  v1::StreamRequest request;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(kEveryKindOfState, &request));
  const std::vector<std::string> cursors = ReadAll(request, runtime).value();
  ASSERT_EQ(cursors.size(), 9U);

  std::mt19937 random(1);
  const std::vector<int64_t> values = {-1, 0, 1, 2, 3, 5, 13, 4096, INT64_MAX, INT64_MIN};
  int refused = 0;
  constexpr int kTrials = 2000;
  for (int trial = 0; trial < kTrials; ++trial) {
    Cursor cursor = ParseCursor(cursors[trial % 8]).value();
    std::vector<int64_t>& fields = trial % 20 == 0 ? cursor.winners : cursor.snapshot.positions;
    for (int changes = trial % 2; changes >= 0; --changes)
      fields[random() % fields.size()] = values[random() % values.size()];
    request.set_cursor(
        FinishCursor(BeginCursor(cursor.identity, cursor.snapshot, cursor.winners, cursor.layouts),
                     cursor.consumed)
            .Whole());
    const Status status = ReadAll(request, runtime).status();
    ASSERT_TRUE(status.ok() || absl::IsInvalidArgument(status) ||
                absl::IsFailedPrecondition(status))
        << status;
    refused += status.ok() ? 0 : 1;
  }
  EXPECT_GT(refused, kTrials / 4);
  EXPECT_LT(refused, kTrials);
}

}  // namespace
}  // namespace feedline
