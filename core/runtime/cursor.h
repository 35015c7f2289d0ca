// A position in a stream: fingerprints, seeds and counts, never payloads. See cursor.proto.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/status.h"

namespace feedline {

// Which stream a cursor belongs to.
struct StreamIdentity {
  uint64_t spec_fingerprint = 0;
  std::vector<uint64_t> data_fingerprints;
  int64_t seed = 0;
};

// The state of every operator just before the batch `index`.
struct Anchor {
  int64_t index = 0;
  int64_t epoch = 0;
  int64_t epoch_start = 0;
  std::vector<int64_t> seed_draws;
  bool opened = false;
  std::vector<int64_t> positions;
};

// What the trainer has consumed.
struct Consumed {
  void Add(int64_t index, bool overtook);

  // Everything before this.
  int64_t next_index = 0;
  // And these, which overtook it.
  std::set<int64_t> ahead;
};

struct Cursor {
  StreamIdentity identity;
  Anchor anchor;
  std::vector<int64_t> winners;
  Consumed consumed;
};

// A cursor is made in two halves, since many batches share the first.
std::string BeginCursor(const StreamIdentity& identity, const Anchor& anchor,
                        const std::vector<int64_t>& winners);
std::string FinishCursor(const std::string& beginning, const Consumed& consumed);

StatusOr<Cursor> ParseCursor(std::string_view bytes);

Status DamagedCursor();

}  // namespace feedline
