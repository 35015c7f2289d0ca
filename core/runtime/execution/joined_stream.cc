#include "core/runtime/execution/joined_stream.h"

#include <algorithm>
#include <cstring>
#include <deque>

#include "core/base/endian.h"
#include "core/base/proto_fields.h"
#include "feedline/v1/service.pb.h"

namespace feedline {
namespace {

constexpr uint32_t kSideBySideVersion = 1;

// Some rows of one lane's tensor.
struct Stretch {
  const PackedTensor& tensor;
  int64_t begin;
  int64_t end;
};

StatusOr<PackedTensor> JoinTensors(const std::vector<Stretch>& stretches, Allocator& memory) {
  const PackedTensor& first = stretches[0].tensor;
  const Shape row_shape = WithoutFirst(first.shape);
  const int64_t row_values = NumValues(row_shape);
  std::vector<Column> columns;
  int64_t rows = 0;
  for (const auto& [tensor, begin, end] : stretches) {
    if (WithoutFirst(tensor.shape) != row_shape) {
      return BadSpec(
          "lanes side by side gave batches of the shapes {} and {}, which can't be joined. Pad or "
          "resize the examples to one shape",
          ToString(first.shape), ToString(tensor.shape));
    }
    rows += end - begin;
    const Layout layout(end - begin, row_shape);
    if (tensor.dtype != DType::kString) {
      char* const start = tensor.bytes.get() + begin * row_values * SizeOf(tensor.dtype);
      columns.emplace_back(tensor.dtype, layout, Buffer(tensor.bytes, start));
      continue;
    }
    FL_ASSIGN_OR_RETURN(columns.emplace_back(), Column::Allocate(tensor.dtype, layout, memory));
    const auto* const ends = reinterpret_cast<const int64_t*>(tensor.bytes.get());
    const auto* const text = reinterpret_cast<const char*>(ends + NumValues(tensor.shape));
    int64_t value = begin * row_values;
    for (std::string_view& view : columns.back().all_values<std::string_view>()) {
      view = {text + (value > 0 ? ends[value - 1] : 0), text + ends[value]};
      ++value;
    }
  }
  FL_ASSIGN_OR_RETURN(const Column joined, Concatenate(columns, memory));
  return Pack(joined.Relabeled(Layout(1, Prepend(rows, row_shape))), 0, memory);
}

class JoinedStream final : public Stream {
 public:
  JoinedStream(Runtime& runtime, const StreamSpec& like, JoinedSpec spec)
      : spec_(std::move(spec)),
        nodes_(like.layout.nodes),
        is_one_whole_lane_(spec_.lanes.size() == 1 && spec_.lanes[0].begin == 0 &&
                           spec_.lanes[0].end == spec_.lanes[0].rows),
        usage_(runtime, like),
        queues_(spec_.lanes.size()) {
    std::vector<SplitCursor> cursors;
    for (const JoinedLane& lane : spec_.lanes)
      cursors.emplace_back(nullptr, lane.stream->first_cursor());
    first_cursor_ = Cursor(std::move(cursors), spec_.next_index).Whole();
  }

  const std::string& first_cursor() const override { return first_cursor_; }
  StreamUsage& usage() override {
    return spec_.lanes.size() == 1 ? spec_.lanes[0].stream->usage() : usage_;
  }
  int PeakThreads() override { return spec_.lanes[0].stream->PeakThreads(); }
  Status Assign(std::span<const int64_t> /*indices*/) override {
    return Bug("lanes side by side take no assignments");
  }

  // Batches that will be cut or joined must stay where only the daemon can write to them.
  void MakeFor(std::shared_ptr<const Destination> destination) override {
    if (is_one_whole_lane_ && !spec_.size) spec_.lanes[0].stream->MakeFor(std::move(destination));
  }

  void Cancel() override {
    for (const JoinedLane& lane : spec_.lanes) lane.stream->Cancel();
    const Lock lock(mutex_);
    for (Queue& queue : queues_) queue.batches.clear();
  }

  Status CheckMemory() override {
    for (const JoinedLane& lane : spec_.lanes) FL_RETURN_IF_ERROR(lane.stream->CheckMemory());
    return usage_.memory->CheckNotChosenToFail();
  }

  Delivery Take(int64_t max_bytes, int64_t max_batches) override {
    Delivery delivery;
    const Lock lock(mutex_);
    for (size_t i = 0; i < queues_.size(); ++i) {
      Queue& queue = queues_[i];
      if (!queue.batches.empty() || queue.end) continue;
      Delivery own = spec_.lanes[i].stream->Take(max_bytes / std::ssize(queues_) + 1, max_batches);
      std::ranges::move(own.batches, std::back_inserter(queue.batches));
      queue.end = std::move(own.end);
      delivery.is_gathering = delivery.is_gathering || own.is_gathering;
    }
    const auto has_batch = [](const Queue& queue) { return !queue.batches.empty(); };
    while (!failure_ && std::ranges::all_of(queues_, has_batch)) {
      StatusOr<Batch> batch = JoinNext();
      batch.ok() ? delivery.batches.push_back(*std::move(batch)) : void(failure_ = batch.status());
    }
    delivery.end = failure_ ? failure_ : FindEnd();
    if (spec_.lanes.size() > 1) AddUpReports();
    return delivery;
  }

 private:
  struct Queue {
    std::deque<Batch> batches;
    std::optional<Status> end;
  };

  static Status UnequalLanes() {
    return BadSpec(
        "lanes side by side ended at different batches. End them with repeat() and take(steps)");
  }

  // Waits for the lanes in their order, so that of several errors it is always the same that comes.
  std::optional<Status> FindEnd() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    size_t ended = 0;
    for (const Queue& queue : queues_) {
      if (!queue.batches.empty()) continue;
      if (!queue.end || !queue.end->ok()) return queue.end;
      ++ended;
    }
    if (ended == 0) return std::nullopt;
    return ended == queues_.size() ? OkStatus() : UnequalLanes();
  }

  StatusOr<Batch> JoinNext() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::vector<Batch> batches;
    std::vector<SplitCursor> cursors;
    for (size_t i = 0; i < queues_.size(); ++i) {
      Batch& batch = batches.emplace_back(std::move(queues_[i].batches.front()));
      queues_[i].batches.pop_front();
      if (batch.index != batches[0].index || batch.epoch != batches[0].epoch) return UnequalLanes();
      FL_RETURN_IF_ERROR(CheckSize(batch, spec_.lanes[i]));
      cursors.push_back(std::move(batch.cursor));
    }
    Batch joined = {batches[0].index, batches[0].epoch, batches[0].index_in_epoch};
    if (is_one_whole_lane_ && !spec_.size) {
      joined = std::move(batches[0]);
    } else {
      FL_RETURN_IF_ERROR(JoinParts(batches, joined));
    }
    joined.cursor = Cursor(std::move(cursors), joined.index + 1);
    return joined;
  }

  Status CheckSize(const Batch& batch, const JoinedLane& lane) const {
    for (const PackedTensor& part : batch.parts) {
      if (spec_.size || (!part.shape.empty() && part.shape[0] == lane.rows)) continue;
      return BadSpec(
          "lanes side by side need batches of one size, but batch {} of lane {} has the shape {} "
          "in place of {} rows. Repeat before batching, or use drop_remainder=True",
          batch.index, lane.number, ToString(part.shape), lane.rows);
    }
    return OkStatus();
  }

  Status JoinParts(const std::vector<Batch>& batches, Batch& joined) {
    for (size_t part = 0; part < batches[0].parts.size(); ++part) {
      PackedTensor& tensor = joined.parts.emplace_back(batches[0].parts[part]);
      if (spec_.size) {
        FL_ASSIGN_OR_RETURN(tensor.bytes, usage_.memory->Allocate(sizeof(int64_t)));
        std::memcpy(tensor.bytes.get(), &*spec_.size, sizeof(int64_t));
      } else {
        std::vector<Stretch> stretches;
        for (size_t i = 0; i < batches.size(); ++i)
          stretches.push_back({batches[i].parts[part], spec_.lanes[i].begin, spec_.lanes[i].end});
        FL_ASSIGN_OR_RETURN(tensor, JoinTensors(stretches, *usage_.memory));
      }
      joined.bytes += tensor.size;
    }
    return OkStatus();
  }

  // A serialized LaneCursors, which shares the bytes of the lanes' own.
  SplitCursor Cursor(std::vector<SplitCursor> own, int64_t next_index) const {
    SplitCursor all;
    size_t next = 0;
    for (int64_t lane = 0; lane < spec_.all_lanes; ++lane) {
      const bool is_own = next < own.size() && spec_.lanes[next].number == lane;
      all.Append(
          BytesFieldPrefix(v1::LaneCursors::kLanesFieldNumber, is_own ? own[next].size() : 0));
      if (is_own) all.Append(std::move(own[next++]));
    }
    v1::LaneCursors rest;
    rest.set_side_by_side_version(kSideBySideVersion);
    rest.set_next_index(next_index);
    all.Append(rest.SerializeAsString());
    return all;
  }

  void AddUpReports() {
    const auto add_up = [&](auto counter_of) {
      int64_t sum = 0;
      for (const JoinedLane& lane : spec_.lanes) sum += counter_of(lane.stream->usage());
      counter_of(usage_) = sum;
    };
    for (const auto counter : {&StreamUsage::batches_shared, &StreamUsage::order_nanos,
                               &StreamUsage::packing_nanos, &StreamUsage::storage_nanos})
      add_up([&](StreamUsage & usage) -> auto& { return usage.*counter; });
    int64_t news = 0;
    for (const JoinedLane& lane : spec_.lanes) news += lane.stream->usage().statistics.news();
    const bool has_news = std::exchange(news_heard_, news) != news;
    for (int node = 0; node < nodes_; ++node) {
      for (const auto counter :
           {&NodeCounters::rows_evaluated, &NodeCounters::nanos, &NodeCounters::rows_skipped,
            &NodeCounters::rows_replaced, &NodeCounters::files, &NodeCounters::files_read,
            &NodeCounters::rows_read, &NodeCounters::rows_mixed, &NodeCounters::size_mixed}) {
        add_up([&](StreamUsage & usage) -> auto& { return usage.statistics.node(node).*counter; });
      }
      int64_t passes = kInt64Max;
      for (const JoinedLane& lane : spec_.lanes)
        passes = std::min<int64_t>(passes, lane.stream->usage().statistics.node(node).passes);
      usage_.statistics.node(node).passes = passes;
      for (size_t i = 0; has_news && i < spec_.lanes.size(); ++i)
        usage_.statistics.CopyDamage(node, spec_.lanes[i].stream->usage().statistics);
    }
  }

  const JoinedSpec spec_;
  const int nodes_;
  const bool is_one_whole_lane_;
  StreamUsage usage_;
  std::string first_cursor_;

  // Taken before the lanes' locks.
  Mutex mutex_;
  std::vector<Queue> queues_ ABSL_GUARDED_BY(mutex_);
  std::optional<Status> failure_ ABSL_GUARDED_BY(mutex_);
  int64_t news_heard_ = 0;
};

}  // namespace

std::shared_ptr<Stream> JoinLanes(Runtime& runtime, const StreamSpec& like, JoinedSpec spec) {
  return std::make_shared<JoinedStream>(runtime, like, std::move(spec));
}

StatusOr<JoinedCursor> ParseJoinedCursor(const std::string& bytes, int64_t lanes) {
  v1::LaneCursors all;
  if (!all.ParseFromString(bytes)) return DamagedCursor();
  if (all.side_by_side_version() > kSideBySideVersion)
    return FailedPrecondition("the cursor has a format that is too new. Upgrade the daemon");
  if (all.side_by_side_version() == 0 || all.lanes().size() != lanes) {
    return FailedPrecondition(
        "the cursor can't resume this stream: it was not saved for {} lanes side by side", lanes);
  }
  JoinedCursor cursor = {{all.lanes().begin(), all.lanes().end()}, all.next_index()};
  if (std::ranges::all_of(cursor.lanes, &std::string::empty)) return DamagedCursor();
  for (const std::string& lane : cursor.lanes) {
    if (lane.empty()) continue;
    FL_ASSIGN_OR_RETURN(const auto own, ParseCursor(lane));
    if (own.consumed.next_index != cursor.next_index) return DamagedCursor();
  }
  return cursor;
}

}  // namespace feedline
