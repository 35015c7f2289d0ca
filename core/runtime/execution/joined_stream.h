// Lanes side by side: each batch is the lanes' batches of that index, joined along the first axis.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/runtime/execution/stream.h"

namespace feedline {

// A lane that has some of the rank's rows.
struct JoinedLane {
  int64_t number = 0;
  std::shared_ptr<Stream> stream;
  // The size of each batch that `stream` gives, and the rows of it that the rank gets.
  int64_t rows = 0;
  int64_t begin = 0;
  int64_t end = 0;
};

struct JoinedSpec {
  // Not empty, and in the order of their numbers. Their leaves are dense.
  std::vector<JoinedLane> lanes;
  int64_t all_lanes = 0;
  // The index of the first batch.
  int64_t next_index = 0;
  // If set, the one lane gives sizes in place of batches, and each is replaced by this.
  std::optional<int64_t> size;
};

// `like` is the spec of any of the lanes.
std::shared_ptr<Stream> JoinLanes(Runtime& runtime, const StreamSpec& like, JoinedSpec spec);

// The parts of a cursor of lanes side by side. LaneCursors in service.proto has the format.
struct JoinedCursor {
  // Empty for a lane whose position the cursor does not have. Not all are empty.
  std::vector<std::string> lanes;
  int64_t next_index = 0;
};

StatusOr<JoinedCursor> ParseJoinedCursor(const std::string& bytes, int64_t lanes);

}  // namespace feedline
