// Where a stream gets its batches.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "feedline/transport/assembler.h"
#include "feedline/transport/daemons.h"

namespace feedline::client {

enum class SourceKind {
  // One daemon at a time.
  kFailover,
  // All daemons, each with some of the batches.
  kFleet,
  // All daemons, each with some of the pipeline's lanes.
  kLanes,
};

// `has_batch` says whether the stream has delivered one yet.
inline SourceKind ChooseSource(const v1::StreamRequest& request, size_t daemons, bool has_batch) {
  if (request.pipeline().lanes() > 1) {
    // One daemon joins the lanes that lie side by side.
    const bool takes_turns = request.pipeline().lane_merge() == v1::Pipeline::TURNS;
    return takes_turns ? SourceKind::kLanes : SourceKind::kFailover;
  }
  // Only a batch tells at which index a later epoch begins, so one daemon fetches the first.
  const bool seeks_epoch = request.first_epoch() > 0 && !has_batch;
  // Counting sizes is all ordering work, which every daemon of a fleet would repeat.
  const bool is_alone =
      daemons == 1 || request.sizes_only() || request.origins_only() || seeks_epoch;
  return is_alone ? SourceKind::kFailover : SourceKind::kFleet;
}

// For a cursor that this stream gave. It clears allow_changes and first_step, which are for the
// cursor that a user gave.
inline v1::StreamRequest WithOwnCursor(v1::StreamRequest request, const absl::Cord& cursor) {
  request.set_cursor(std::string(cursor));
  request.clear_allow_changes();
  request.clear_first_step();
  return request;
}

// The methods are those of Stream.
class BatchSource {
 public:
  virtual ~BatchSource() = default;
  virtual absl::StatusOr<std::optional<ReceivedBatch>> Next() = 0;
  virtual const v1::StreamHeader& header() const = 0;
  virtual std::vector<v1::StreamReport> reports() = 0;
  virtual void Cancel() = 0;
};

using OpenedSource = absl::StatusOr<std::unique_ptr<BatchSource>>;

OpenedSource OpenFailoverSource(const std::shared_ptr<Daemons>& daemons,
                                const v1::StreamRequest& request);
OpenedSource OpenFleetSource(const std::shared_ptr<Daemons>& daemons,
                             const v1::StreamRequest& request);
OpenedSource OpenLaneSource(const std::shared_ptr<Daemons>& daemons,
                            const v1::StreamRequest& request);

}  // namespace feedline::client
