#include "server/calls/open_request.h"

#include "core/base/hash.h"
#include "core/ops/framework/rank_slices.h"
#include "core/plan/identity.h"
#include "core/plan/request.h"
#include "core/runtime/execution/joined_stream.h"
#include "core/tensor/spec_proto.h"
#include "core/tfdata/import.h"

namespace feedline {
namespace {

struct ResolvedRequest {
  Plan plan;
  StreamSpec spec;
};

StatusOr<ResolvedRequest> ResolveFor(const v1::StreamRequest& request, const Consumer& consumer,
                                     bool is_assigned, const Tenant& tenant, Runtime& runtime) {
  ResolvedRequest resolved;
  FL_ASSIGN_OR_RETURN(resolved.plan, tfdata::ImportAndPlan(request.pipeline(), tenant.roots,
                                                           runtime.settings, consumer));
  FL_ASSIGN_OR_RETURN(resolved.spec,
                      ResolveRequest(request, *tenant.roots, runtime, resolved.plan, is_assigned));
  resolved.spec.quota = tenant.memory;
  return resolved;
}

// A new era begins only if the cursor does not fit the spec as it is.
StatusOr<ResolvedRequest> Resolve(const v1::StreamRequest& request, bool is_assigned,
                                  const Tenant& tenant, Runtime& runtime) {
  Consumer consumer = ConsumerOf(request, tenant.python);
  consumer.memory = tenant.memory;
  StatusOr<ResolvedRequest> same = ResolveFor(request, consumer, is_assigned, tenant, runtime);
  if (!consumer.rules.allows_changes || !absl::IsFailedPrecondition(same.status())) return same;
  if (const Status begun = BeginChange(request, *consumer.history); !begun.ok())
    return FailedPrecondition("{}. {}", MessageOf(same.status()), MessageOf(begun));
  return ResolveFor(request, consumer, is_assigned, tenant, runtime);
}

v1::StreamHeader HeaderOf(const ResolvedRequest& resolved) {
  v1::StreamHeader header;
  Summarize(resolved.plan, resolved.spec.identity, header);
  *header.mutable_description() = resolved.plan.description;
  for (const std::string& change : resolved.plan.changes) header.add_changes(change);
  if (const std::optional<Cursor>& cursor = resolved.spec.cursor) {
    header.set_next_index(cursor->consumed.next_index);
    header.mutable_consumed_ahead()->Add(cursor->consumed.ahead.begin(),
                                         cursor->consumed.ahead.end());
  }
  return header;
}

// Opens the lanes that a rank's slice touches.
class SideBySideOpener {
 public:
  SideBySideOpener(const v1::StreamRequest& request, const Tenant& tenant, Runtime& runtime)
      : request_(request),
        tenant_(tenant),
        runtime_(runtime),
        lanes_(request.pipeline().lanes()),
        slice_(ConsumerOf(request, nullptr).rank),
        lane_request_(request) {}

  StatusOr<OpenedRequest> Open(const std::function<void()>& on_ready) {
    FL_RETURN_IF_ERROR(CheckLanesAndRank(lanes_, slice_));
    if (!request_.cursor().empty()) {
      FL_ASSIGN_OR_RETURN(cursor_, ParseJoinedCursor(request_.cursor(), lanes_));
    }
    const int64_t first_lane = slice_.rank * lanes_ / slice_.world_size;
    FL_RETURN_IF_ERROR(CheckCursorElsewhere(first_lane));
    FL_ASSIGN_OR_RETURN(ResolvedRequest first, ResolveLane(first_lane));
    FL_RETURN_IF_ERROR(CheckRequest(first, first_lane));

    const int64_t size = first.plan.side_by_side.batch_size;
    const int64_t begin = slice_.Begin(size * lanes_);
    const int64_t end = slice_.End(size * lanes_);
    JoinedSpec joined = {
        .all_lanes = lanes_,
        .next_index = first.spec.cursor ? first.spec.cursor->consumed.next_index : 0};
    if (request_.sizes_only()) joined.size = end - begin;
    const int64_t last_lane = joined.size ? first_lane : std::max(first_lane, (end - 1) / size);
    for (int64_t lane = first_lane; lane <= last_lane; ++lane) {
      FL_ASSIGN_OR_RETURN(const ResolvedRequest own,
                          lane == first_lane ? first : ResolveLane(lane));
      FL_ASSIGN_OR_RETURN(auto stream, Stream::Open(runtime_, own.spec, on_ready));
      joined.lanes.push_back(ranks_per_lane() > 1
                                 ? JoinedLane{lane, std::move(stream), end - begin, 0, end - begin}
                                 : JoinedLane{lane, std::move(stream), size,
                                              std::max<int64_t>(begin - lane * size, 0),
                                              std::min(end - lane * size, size)});
    }
    if (!joined.size && !request_.origins_only()) {
      *first.plan.description.mutable_element_spec() =
          ToProto(WithRows(first.plan.element, end - begin));
    }
    first.plan.changes = changes_;
    v1::StreamHeader header = HeaderOf(first);
    // Ranks compare this, and a lane's own differs from the next lane's.
    header.set_spec_fingerprint(Hash(request_.pipeline().SerializeAsString()));
    auto stream = JoinLanes(runtime_, first.spec, std::move(joined));
    return OpenedRequest{std::move(first.plan), std::move(header), std::move(stream)};
  }

 private:
  // 0 unless each rank's slice lies within one lane, whose own slices they then are.
  int64_t ranks_per_lane() const {
    return slice_.world_size % lanes_ == 0 ? slice_.world_size / lanes_ : 0;
  }

  const v1::StreamRequest& RequestFor(int64_t lane) {
    const int64_t ranks = std::max<int64_t>(ranks_per_lane(), 1);
    lane_request_.set_lane(static_cast<int>(lane));
    lane_request_.set_rank(static_cast<int>(slice_.rank % ranks));
    lane_request_.set_world_size(static_cast<int>(ranks));
    lane_request_.set_cursor(cursor_ ? cursor_->lanes[lane] : "");
    return lane_request_;
  }

  // For a lane that has no position of its own, and so goes over its order from the start.
  Consumer ConsumerFromStart(int64_t lane) {
    Consumer consumer = ConsumerOf(RequestFor(lane), tenant_.python);
    consumer.history = history_;
    consumer.memory = tenant_.memory;
    return consumer;
  }

  StatusOr<ResolvedRequest> ResolveLane(int64_t lane) {
    if (cursor_ && cursor_->lanes[lane].empty()) {
      FL_ASSIGN_OR_RETURN(ResolvedRequest resolved,
                          ResolveFor(RequestFor(lane), ConsumerFromStart(lane),
                                     /*is_assigned=*/false, tenant_, runtime_));
      if (!request_.has_first_step())
        FL_RETURN_IF_ERROR(StartAt(cursor_->next_index, resolved.plan, resolved.spec));
      return resolved;
    }
    FL_ASSIGN_OR_RETURN(ResolvedRequest resolved,
                        Resolve(RequestFor(lane), /*is_assigned=*/false, tenant_, runtime_));
    const StreamIdentity& identity = resolved.spec.identity;
    lane_request_.set_seed(identity.seed);
    history_ = {.changes = identity.changes,
                .outline = identity.outline,
                .edited_at = identity.edited_at,
                .first_era_given = resolved.plan.history.first_era_given};
    changes_ = resolved.plan.changes;
    return resolved;
  }

  // If the cursor lacks the rank's first lane, another lane's part shows that the pipeline and the
  // data are the same, and gives the seed.
  Status CheckCursorElsewhere(int64_t first_lane) {
    if (!cursor_ || !cursor_->lanes[first_lane].empty()) return OkStatus();
    const auto present = std::ranges::find_if_not(cursor_->lanes, &std::string::empty);
    return ResolveLane(present - cursor_->lanes.begin()).status();
  }

  Status CheckRequest(const ResolvedRequest& first, int64_t first_lane) {
    const Plan& plan = first.plan;
    const bool has_seed = request_.has_seed() || request_.pipeline().has_seed() || cursor_;
    if (plan.needs_seed && !has_seed && !slice_.is_whole()) return RanksNeedOneSeed();
    if (plan.has_map_per_rank && ranks_per_lane() == 0) {
      return BadSpec(
          "map_per_rank needs each rank's slice to lie within one lane, but {} ranks share {} "
          "lanes side by side. Use a number of lanes that divides the number of ranks",
          slice_.world_size, lanes_);
    }
    const int64_t rows = SaturatingMultiply(plan.side_by_side.batch_size, lanes_);
    if (rows == kInt64Max) return BadSpec("batch_size is too large for {} lanes", lanes_);
    if (slice_.refuses_empty && rows < slice_.world_size)
      return TooFewRows(rows, slice_.world_size);
    for (int64_t lane = 0; !plan.side_by_side.have_one_length && lane < lanes_; ++lane) {
      if (lane == first_lane) continue;
      FL_ASSIGN_OR_RETURN(const Plan other,
                          tfdata::ImportAndPlan(request_.pipeline(), tenant_.roots,
                                                runtime_.settings, ConsumerFromStart(lane)));
      if (other.description.cardinality() == plan.description.cardinality()) continue;
      return BadSpec(
          "lanes side by side must have one length, but lane {} has {} batches and lane {} has {}. "
          "Use repeat(), and take(steps) after the batch if an epoch should end",
          first_lane, plan.description.cardinality(), lane, other.description.cardinality());
    }
    return OkStatus();
  }

  const v1::StreamRequest& request_;
  const Tenant& tenant_;
  Runtime& runtime_;
  const int64_t lanes_;
  const RankSlice slice_;
  v1::StreamRequest lane_request_;
  std::optional<JoinedCursor> cursor_;
  // From a lane that the cursor has, for those that it lacks.
  History history_;
  std::vector<std::string> changes_;
};

}  // namespace

StatusOr<OpenedRequest> OpenRequest(const v1::StreamRequest& request, bool is_assigned,
                                    const Tenant& tenant, Runtime& runtime,
                                    const std::function<void()>& on_ready) {
  if (HasLanesSideBySide(request.pipeline())) {
    if (is_assigned || request.lane() != 0)
      return BadSpec("the daemon itself joins lanes side by side. Upgrade the client");
    return SideBySideOpener(request, tenant, runtime).Open(on_ready);
  }
  FL_ASSIGN_OR_RETURN(ResolvedRequest resolved, Resolve(request, is_assigned, tenant, runtime));
  v1::StreamHeader header = HeaderOf(resolved);
  FL_ASSIGN_OR_RETURN(auto stream, Stream::Open(runtime, std::move(resolved.spec), on_ready));
  return OpenedRequest{std::move(resolved.plan), std::move(header), std::move(stream)};
}

}  // namespace feedline
