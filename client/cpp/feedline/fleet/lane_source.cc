// The lanes of a pipeline, each from one daemon at a time, merged into one stream.
#include <algorithm>
#include <numeric>

#include <absl/strings/str_cat.h>

#include "core/base/proto_fields.h"
#include "feedline/fleet/failover_source.h"
#include "feedline/fleet/lanes.h"

namespace feedline::client {
namespace {

// Empty if the stream starts afresh.
absl::StatusOr<v1::LaneCursors> SplitCursor(const v1::StreamRequest& request) {
  v1::LaneCursors cursors;
  if (request.cursor().empty()) return cursors;
  const auto& own = cursors.lanes();
  if (!cursors.ParseFromString(request.cursor()) || std::count(own.begin(), own.end(), "") > 0)
    return absl::InvalidArgumentError(
        "the cursor is damaged. Pass the bytes of cursor() unchanged");
  if (own.size() == request.pipeline().lanes()) return cursors;
  return absl::FailedPreconditionError(absl::StrCat("the cursor can't resume this stream: it has ",
                                                    own.empty() ? "no" : absl::StrCat(own.size()),
                                                    " lanes, not ", request.pipeline().lanes()));
}

// A content fingerprint of 0 is unknown, and matches any.
bool HaveSameData(const v1::StreamHeader& one, const v1::StreamHeader& other) {
  const uint64_t content = one.content_fingerprint();
  const uint64_t other_content = other.content_fingerprint();
  return one.data_fingerprint() == other.data_fingerprint() &&
         (content == other_content || content == 0 || other_content == 0);
}

LaneLoad LoadOf(int number, FailoverSource& lane) {
  const v1::StreamReport report = lane.reports()[0];
  LaneLoad load = {.lane = number,
                   .address = lane.address(),
                   .batches = report.batches_sent() - report.batches_shared(),
                   .threads = lane.header().description().execution().threads()};
  for (const v1::NodeReport& node : report.nodes()) load.seconds += node.seconds();
  return load;
}

// Has a FailoverSource for each lane. lanes.h decides their order and their daemons.
class LaneSource final : public BatchSource {
 public:
  explicit LaneSource(std::shared_ptr<Daemons> daemons) : daemons_(std::move(daemons)) {}

  absl::Status Open(v1::StreamRequest request) {
    Changes changes;
    if (request.first_step() > 0) {
      if (absl::Status status = Seek(request, changes); !status.ok()) return status;
    }
    const absl::StatusOr<v1::LaneCursors> split = SplitCursor(request);
    if (!split.ok()) return split.status();
    const v1::LaneCursors& saved = *split;
    std::vector<int64_t> next_indices;
    for (int number = 0; number < request.pipeline().lanes(); ++number) {
      request.set_lane(number);
      request.set_cursor(saved.lanes().empty() ? "" : saved.lanes(number));
      FailoverSource& lane =
          *lanes_.emplace_back(Lane{std::make_unique<FailoverSource>(daemons_, request)}).source;
      if (absl::Status status = lane.OpenAnywhere(); !status.ok()) return status;
      if (number == 0) header_ = lane.header();
      if (saved.lanes().empty()) request.set_seed(header_.seed());
      if (!HaveSameData(lane.header(), header_)) {
        return absl::FailedPreconditionError(
            absl::StrCat("the daemons ", lanes_[0].source->address(), " and ", lane.address(),
                         " see different data or Python code, or are of different releases"));
      }
      lanes_.back().cursor = lane.header().cursor();
      next_indices.push_back(lane.header().next_index());
    }
    header_.set_next_index(std::reduce(next_indices.begin(), next_indices.end()));
    header_.mutable_changes()->MergeFrom(changes);
    merger_ = LaneMerger(std::move(next_indices));
    balancer_ = LaneBalancer(MonotonicSeconds());
    header_.set_cursor(std::string(Cursor()));
    return absl::OkStatus();
  }

  absl::StatusOr<std::optional<ReceivedBatch>> Next() override {
    if (balancer_.IsDue(MonotonicSeconds())) {
      if (absl::Status status = Balance(); !status.ok() && !IsTransient(status)) return status;
    }
    while (const std::optional<int> number = merger_.LaneToRead()) {
      Lane& lane = lanes_[*number];
      absl::StatusOr<std::optional<ReceivedBatch>> received = lane.source->Next();
      if (!received.ok()) return received.status();
      lane.head = *std::move(received);
      if (const std::optional<ReceivedBatch>& head = lane.head) {
        merger_.BatchReceived(head->batch.epoch, head->index_in_epoch, head->batch.index);
      } else {
        lane.has_ended = true;
        merger_.LaneEnded();
      }
    }
    const std::optional<std::pair<int, int64_t>> chosen = merger_.Pop();
    if (!chosen) return std::nullopt;
    const auto [number, index] = *chosen;
    std::optional<ReceivedBatch> next = std::exchange(lanes_[number].head, std::nullopt);
    lanes_[number].cursor = std::move(next->cursor);
    next->cursor = Cursor();
    next->batch.index = index;
    return next;
  }

  const v1::StreamHeader& header() const override { return header_; }

  std::vector<v1::StreamReport> reports() override {
    std::vector<v1::StreamReport> reports;
    reports.reserve(lanes_.size());
    for (const Lane& lane : lanes_) reports.push_back(lane.source->reports()[0]);
    return reports;
  }

  void Cancel() override {
    for (const Lane& lane : lanes_) lane.source->Cancel();
  }

 private:
  using Changes = google::protobuf::RepeatedPtrField<std::string>;

  // Replaces first_step with a cursor, by counting, since the lanes may differ in length. `changes`
  // are those that were made on the way.
  absl::Status Seek(v1::StreamRequest& request, Changes& changes) const {
    v1::StreamRequest counting = request;
    counting.clear_first_step();
    counting.clear_origins_only();
    counting.set_sizes_only(true);
    std::optional<LaneSource> source(daemons_);
    if (absl::Status status = source->Open(counting); !status.ok()) return status;
    changes = source->header().changes();
    if (source->header().next_index() > request.first_step()) {
      counting = WithOwnCursor(std::move(counting), absl::Cord(source->header().cursor()));
      counting.set_first_step(0);
      if (absl::Status status = source.emplace(daemons_).Open(counting); !status.ok())
        return status;
    }
    absl::Cord cursor(source->header().cursor());
    for (int64_t index = source->header().next_index(); index < request.first_step();) {
      absl::StatusOr<std::optional<ReceivedBatch>> received = source->Next();
      if (!received.ok()) return received.status();
      if (!received->has_value()) break;
      index = (*received)->batch.index + 1;
      if (index <= request.first_step()) cursor = std::move((*received)->cursor);
    }
    request = WithOwnCursor(std::move(request), cursor);
    return absl::OkStatus();
  }

  struct Lane {
    std::unique_ptr<FailoverSource> source;
    // The batch that has been read and not yet delivered.
    std::optional<ReceivedBatch> head;
    bool has_ended = false;
    // After its last batch that has been delivered.
    absl::Cord cursor;
  };

  // A serialized LaneCursors.
  absl::Cord Cursor() const {
    absl::Cord all;
    for (const Lane& lane : lanes_) {
      all.Append(BytesFieldPrefix(v1::LaneCursors::kLanesFieldNumber, lane.cursor.size()));
      all.Append(lane.cursor);
    }
    return all;
  }

  absl::Status Balance() {
    std::vector<LaneLoad> loads;
    for (int number = 0; number < std::ssize(lanes_); ++number) {
      if (!lanes_[number].has_ended) loads.push_back(LoadOf(number, *lanes_[number].source));
    }
    const std::optional<LaneMove> move = balancer_.Balance(loads, Reachable(), MonotonicSeconds());
    return move ? lanes_[move->lane].source->OpenAt(move->address) : absl::OkStatus();
  }

  std::vector<std::string> Reachable() {
    if (daemons_->count() == 1) return {};
    std::vector<std::string> addresses = daemons_->addresses();
    std::erase_if(addresses, [&](const auto& address) { return !daemons_->IsConnected(address); });
    return addresses;
  }

  const std::shared_ptr<Daemons> daemons_;
  std::vector<Lane> lanes_;
  v1::StreamHeader header_;
  LaneMerger merger_;
  LaneBalancer balancer_{0};
};

}  // namespace

OpenedSource OpenLaneSource(const std::shared_ptr<Daemons>& daemons,
                            const v1::StreamRequest& request) {
  if (request.stride() > 1)
    return absl::InvalidArgumentError("a pipeline with lanes can't be read with a stride");
  auto lanes = std::make_unique<LaneSource>(daemons);
  if (absl::Status status = lanes->Open(request); !status.ok()) return status;
  return lanes;
}

}  // namespace feedline::client
