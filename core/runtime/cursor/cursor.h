// A position in a stream: fingerprints, seeds and counts, never payloads. See cursor.proto.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "core/base/hash.h"
#include "core/base/status.h"
#include "core/io/fingerprint.h"
#include "core/runtime/cursor/read_log.h"

namespace feedline {

// The largest count in a cursor. No stream gets this far, and sums of such counts can't overflow.
inline constexpr int64_t kMaxCursorCount = int64_t{1} << 60;

// A resume that began a new era. See core/runtime/order/eras.h.
struct Change {
  int64_t next_index = 0;
  // A hash of the data of the era before.
  uint64_t data_before = 0;
};

// Which stream a cursor belongs to.
struct StreamIdentity {
  uint64_t spec_fingerprint = 0;
  // A one-byte digest of each of the first nodes.
  std::string node_digests;
  // Such as "lane 2 of 8", or empty for the whole pipeline.
  std::string part;
  std::vector<DataFingerprint> data;
  int64_t seed = 0;
  // SpecFingerprint explains these four.
  uint64_t order_fingerprint = 0;
  uint64_t variant = 0;
  uint64_t code_fingerprint = 0;
  int64_t min_batch_size = 0;
  // See Rules::has_old_cursor.
  bool has_old_cursor = false;
  // cursor.proto explains these three.
  std::vector<Change> changes;
  std::string outline;
  int64_t edited_at = 0;
};

// The state of every operator just before the batch `index`.
struct Snapshot {
  int64_t index = 0;
  int64_t epoch = 0;
  int64_t epoch_start = 0;
  std::vector<int64_t> seed_draws;
  bool opened = false;
  std::vector<int64_t> positions;
  // See Position::since(). It is not stored in the cursor.
  int64_t since = 0;
  int64_t era = 0;
  int64_t oldest_era = 0;
};

// What the trainer has consumed.
struct Consumed {
  void Add(int64_t index, bool overtook);

  // Every batch with a lower index has been consumed.
  int64_t next_index = 0;
  // Later batches that were consumed out of order.
  std::set<int64_t> ahead;
};

struct Cursor {
  uint32_t version = 0;
  StreamIdentity identity;
  Snapshot snapshot;
  std::vector<int64_t> winners;
  Consumed consumed;
  std::vector<SourceLayout> layouts;
};

// The part of a serialized cursor that many batches share.
struct CursorBeginning {
  CursorBeginning(std::string own, size_t first)
      : bytes(std::move(own)), first_size(first), hash(bytes) {}

  const std::string bytes;
  // Its size before any AmendCursor.
  const size_t first_size;
  const HashedPrefix hash;
};
using BeginningPtr = std::shared_ptr<const CursorBeginning>;

// A serialized cursor that refers to its beginnings, so that a large one costs a batch no more than
// a small one.
class SplitCursor {
 public:
  using Pieces = absl::InlinedVector<std::string_view, 4>;

  SplitCursor() = default;
  SplitCursor(BeginningPtr beginning, std::string ending) {
    stretches_.push_back({std::move(beginning), std::move(ending)});
  }

  void Append(std::string_view bytes);
  void Append(SplitCursor other);

  size_t size() const;
  // None is empty. The large ones are mostly those of the batch before.
  Pieces pieces() const;
  std::string Whole() const;

 private:
  struct Stretch {
    // May be null.
    BeginningPtr beginning;
    std::string ending;
  };

  absl::InlinedVector<Stretch, 1> stretches_;
};

BeginningPtr BeginCursor(const StreamIdentity& identity, const Snapshot& snapshot,
                         const std::vector<int64_t>& winners,
                         const std::vector<SourceLayout>& layouts);
// Appends layouts, which take the place of the same sources' earlier ones.
BeginningPtr AmendCursor(const CursorBeginning& beginning,
                         const std::vector<SourceLayout>& layouts);
SplitCursor FinishCursor(BeginningPtr beginning, const Consumed& consumed);

StatusOr<Cursor> ParseCursor(std::string_view bytes);

Status DamagedCursor();

}  // namespace feedline
