#include "core/runtime/cursor/cursor.h"

#include <algorithm>
#include <array>
#include <map>

#include "core/base/endian.h"
#include "feedline/v1/cursor.pb.h"

namespace feedline {
namespace {

constexpr uint32_t kOldestVersion = 2;
constexpr uint32_t kVersion = 3;
// Field 15, fixed64. Written by hand, since Protobuf would leave out a checksum of 0.
constexpr char kChecksumTag = 0x79;
constexpr size_t kChecksumFieldBytes = 1 + sizeof(uint64_t);

// LaneCursors.lanes: field 14, length-delimited.
constexpr char kLanesTag = 0x72;

bool HasSaneCounts(const Snapshot& snapshot, const Consumed& consumed) {
  const auto is_count = [](int64_t value) { return value >= 0 && value <= kMaxCursorCount; };
  return is_count(consumed.next_index) && is_count(snapshot.epoch) && 0 <= snapshot.epoch_start &&
         snapshot.epoch_start <= snapshot.index && snapshot.index <= consumed.next_index &&
         std::all_of(snapshot.seed_draws.begin(), snapshot.seed_draws.end(), is_count) &&
         (consumed.ahead.empty() || *consumed.ahead.begin() > consumed.next_index);
}

bool HasSaneEras(const Snapshot& snapshot, const std::vector<Change>& changes) {
  return 0 <= snapshot.oldest_era && snapshot.oldest_era <= snapshot.era &&
         snapshot.era <= std::ssize(changes) &&
         std::ranges::is_sorted(changes, {}, &Change::next_index) &&
         (changes.empty() ||
          (changes[0].next_index >= 0 && changes.back().next_index <= kMaxCursorCount));
}

StreamIdentity ReadIdentity(const v1::Cursor& proto) {
  StreamIdentity identity = {.spec_fingerprint = proto.spec_fingerprint(),
                             .node_digests = proto.node_digests(),
                             .part = proto.part(),
                             .seed = proto.seed(),
                             .order_fingerprint = proto.order_fingerprint(),
                             .variant = proto.variant(),
                             .code_fingerprint = proto.code_fingerprint(),
                             .min_batch_size = proto.min_batch_size(),
                             .has_old_cursor = proto.has_old_cursor() || proto.version() < 3,
                             .outline = proto.outline(),
                             .edited_at = proto.edited_at()};
  for (const v1::Cursor::Change& change : proto.changes())
    identity.changes.push_back({change.next_index(), change.data_before()});
  for (const v1::Cursor::Data& data : proto.data())
    identity.data.push_back({data.content(), data.local_content(), data.files(), data.bytes(),
                             data.names(), data.digests()});
  return identity;
}

void WriteLayout(const SourceLayout& layout, v1::Cursor::Layout& out) {
  out.set_source(layout.key);
  out.mutable_edges()->Add(layout.edges.begin(), layout.edges.end());
  out.set_digest(layout.digest);
  for (const FileLayout& other : layout.others) {
    v1::Cursor::Layout::File& file = *out.add_others();
    file.set_number(other.file.first);
    file.set_path(other.file.second);
    file.set_rows(other.rows);
    file.set_digest(other.digest);
  }
}

SourceLayout ReadLayout(const v1::Cursor::Layout& saved) {
  SourceLayout layout = {
      saved.source(), {saved.edges().begin(), saved.edges().end()}, saved.digest()};
  for (const v1::Cursor::Layout::File& file : saved.others())
    layout.others.push_back({{file.number(), file.path()}, file.rows(), file.digest()});
  return layout;
}

}  // namespace

void Consumed::Add(int64_t index, bool overtook) {
  if (overtook) {
    ahead.insert(index);
    return;
  }
  next_index = index + 1;
  while (!ahead.empty() && *ahead.begin() <= next_index) {
    if (ahead.extract(ahead.begin()).value() == next_index) ++next_index;
  }
}

void SplitCursor::Append(std::string_view bytes) {
  if (stretches_.empty()) stretches_.emplace_back();
  stretches_.back().ending += bytes;
}

void SplitCursor::Append(SplitCursor other) {
  std::ranges::move(other.stretches_, std::back_inserter(stretches_));
}

size_t SplitCursor::size() const {
  size_t size = 0;
  for (const auto& [beginning, ending] : stretches_)
    size += (beginning != nullptr ? beginning->bytes.size() : 0) + ending.size();
  return size;
}

SplitCursor::Pieces SplitCursor::pieces() const {
  Pieces pieces;
  const auto add = [&](std::string_view piece) {
    if (!piece.empty()) pieces.push_back(piece);
  };
  for (const auto& [beginning, ending] : stretches_) {
    if (beginning != nullptr) {
      const std::string_view bytes = beginning->bytes;
      add(bytes.substr(0, beginning->first_size));
      add(bytes.substr(beginning->first_size));
    }
    add(ending);
  }
  return pieces;
}

std::string SplitCursor::Whole() const {
  std::string whole;
  whole.reserve(size());
  for (const auto& [beginning, ending] : stretches_) {
    if (beginning != nullptr) whole += beginning->bytes;
    whole += ending;
  }
  return whole;
}

BeginningPtr BeginCursor(const StreamIdentity& identity, const Snapshot& snapshot,
                         const std::vector<int64_t>& winners,
                         const std::vector<SourceLayout>& layouts) {
  // Only one thread at a time can do this for a stream, so it avoids the heap.
  alignas(std::max_align_t) std::array<char, 4096> room;
  google::protobuf::Arena arena(room.data(), room.size());
  v1::Cursor& proto = *v1::Cursor::default_instance().New(&arena);
  proto.set_version(kVersion);
  proto.set_spec_fingerprint(identity.spec_fingerprint);
  proto.set_node_digests(identity.node_digests);
  proto.set_part(identity.part);
  for (const DataFingerprint& source : identity.data) {
    v1::Cursor::Data& data = *proto.add_data();
    data.set_content(source.content);
    data.set_local_content(source.local_content);
    data.set_files(source.files);
    data.set_bytes(source.bytes);
    data.set_names(source.names);
    data.set_digests(source.digests);
  }
  for (const SourceLayout& layout : layouts) WriteLayout(layout, *proto.add_layouts());
  proto.set_seed(identity.seed);
  proto.set_order_fingerprint(identity.order_fingerprint);
  proto.set_variant(identity.variant);
  proto.set_code_fingerprint(identity.code_fingerprint);
  proto.set_min_batch_size(identity.min_batch_size);
  proto.set_has_old_cursor(identity.has_old_cursor);
  for (const Change& change : identity.changes) {
    v1::Cursor::Change& saved = *proto.add_changes();
    saved.set_next_index(change.next_index);
    saved.set_data_before(change.data_before);
  }
  proto.set_outline(identity.outline);
  proto.set_edited_at(identity.edited_at);
  proto.mutable_winners()->Add(winners.begin(), winners.end());
  v1::Cursor::Snapshot& out = *proto.mutable_snapshot();
  out.set_index(snapshot.index);
  out.set_epoch(snapshot.epoch);
  out.set_epoch_start(snapshot.epoch_start);
  out.mutable_seed_draws()->Add(snapshot.seed_draws.begin(), snapshot.seed_draws.end());
  out.set_opened(snapshot.opened);
  out.set_era(snapshot.era);
  out.set_oldest_era(snapshot.oldest_era);
  out.mutable_positions()->Add(snapshot.positions.begin(), snapshot.positions.end());
  std::string bytes = proto.SerializeAsString();
  const size_t size = bytes.size();
  return std::make_shared<CursorBeginning>(std::move(bytes), size);
}

BeginningPtr AmendCursor(const CursorBeginning& beginning,
                         const std::vector<SourceLayout>& layouts) {
  v1::Cursor added;
  for (const SourceLayout& layout : layouts) WriteLayout(layout, *added.add_layouts());
  return std::make_shared<CursorBeginning>(beginning.bytes + added.SerializeAsString(),
                                           beginning.first_size);
}

SplitCursor FinishCursor(BeginningPtr beginning, const Consumed& consumed) {
  v1::Cursor rest;
  rest.set_next_index(consumed.next_index);
  rest.mutable_consumed_ahead()->Add(consumed.ahead.begin(), consumed.ahead.end());
  std::string ending = rest.SerializeAsString();
  const uint64_t checksum = beginning->hash.HashWith(ending);
  ending += kChecksumTag;
  ending.append(reinterpret_cast<const char*>(&checksum), sizeof checksum);
  return {std::move(beginning), std::move(ending)};
}

StatusOr<Cursor> ParseCursor(std::string_view bytes) {
  if (bytes.size() < kChecksumFieldBytes) return DamagedCursor();
  if (bytes[0] == kLanesTag) {
    return FailedPrecondition(
        "the cursor can't resume this stream: it was saved for a pipeline with lanes");
  }
  const std::string_view body = bytes.substr(0, bytes.size() - kChecksumFieldBytes);
  v1::Cursor proto;
  if (bytes[body.size()] != kChecksumTag ||
      Hash(body) != LoadLittleEndian<uint64_t>(&bytes[body.size() + 1]) ||
      !proto.ParseFromArray(body.data(), static_cast<int>(body.size()))) {
    return DamagedCursor();
  }
  if (proto.version() < kOldestVersion) return DamagedCursor();
  if (proto.version() > kVersion) {
    return FailedPrecondition(
        "the cursor has format version {}, but this daemon reads up to {}. Upgrade the daemon",
        proto.version(), kVersion);
  }
  const v1::Cursor::Snapshot& saved = proto.snapshot();
  Snapshot snapshot = {saved.index(),       saved.epoch(),
                       saved.epoch_start(), {saved.seed_draws().begin(), saved.seed_draws().end()},
                       saved.opened(),      {saved.positions().begin(), saved.positions().end()}};
  snapshot.era = saved.era();
  snapshot.oldest_era = saved.oldest_era();
  Cursor cursor = {.version = proto.version(),
                   .identity = ReadIdentity(proto),
                   .winners = {proto.winners().begin(), proto.winners().end()},
                   .consumed = {proto.next_index(),
                                {proto.consumed_ahead().begin(), proto.consumed_ahead().end()}}};
  std::map<uint32_t, const v1::Cursor::Layout*> latest;
  for (const v1::Cursor::Layout& layout : proto.layouts()) latest[layout.source()] = &layout;
  for (const auto& [source, layout] : latest) cursor.layouts.push_back(ReadLayout(*layout));
  if (!HasSaneCounts(snapshot, cursor.consumed) || !HasSaneEras(snapshot, cursor.identity.changes))
    return DamagedCursor();
  cursor.snapshot = std::move(snapshot);
  return cursor;
}

Status DamagedCursor() {
  return BadSpec(
      "the cursor is damaged, or is not a cursor. Pass the bytes of `stream.cursor` unchanged");
}

}  // namespace feedline
