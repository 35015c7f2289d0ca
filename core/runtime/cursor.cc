#include "core/runtime/cursor.h"

#include "core/base/endian.h"
#include "core/base/hash.h"
#include "core/runtime/position.h"
#include "feedline/v1/cursor.pb.h"

namespace feedline {
namespace {

constexpr uint32_t kVersion = 1;
// Field 15, fixed64. Written by hand, since Protobuf would leave out a checksum of 0.
constexpr char kChecksumTag = 0x79;
constexpr size_t kChecksumFieldBytes = 1 + sizeof(uint64_t);

bool HasSaneCounts(Cursor& cursor) {
  Anchor& anchor = cursor.anchor;
  return Position()
      .Count(cursor.consumed.next_index)
      .Count(anchor.index, cursor.consumed.next_index)
      .Count(anchor.epoch_start, anchor.index)
      .Count(anchor.epoch)
      .Counts(anchor.seed_draws)
      .Require(cursor.consumed.ahead.empty() ||
               *cursor.consumed.ahead.begin() > cursor.consumed.next_index)
      .ok();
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

std::string BeginCursor(const StreamIdentity& identity, const Anchor& anchor,
                        const std::vector<int64_t>& winners) {
  v1::Cursor proto;
  proto.set_version(kVersion);
  proto.set_spec_fingerprint(identity.spec_fingerprint);
  proto.mutable_data_fingerprints()->Add(identity.data_fingerprints.begin(),
                                         identity.data_fingerprints.end());
  proto.set_seed(identity.seed);
  proto.mutable_winners()->Add(winners.begin(), winners.end());
  v1::Cursor::Anchor& out = *proto.mutable_anchor();
  out.set_index(anchor.index);
  out.set_epoch(anchor.epoch);
  out.set_epoch_start(anchor.epoch_start);
  out.mutable_seed_draws()->Add(anchor.seed_draws.begin(), anchor.seed_draws.end());
  out.set_opened(anchor.opened);
  out.mutable_positions()->Add(anchor.positions.begin(), anchor.positions.end());
  return proto.SerializeAsString();
}

std::string FinishCursor(const std::string& beginning, const Consumed& consumed) {
  v1::Cursor rest;
  rest.set_next_index(consumed.next_index);
  rest.mutable_consumed_ahead()->Add(consumed.ahead.begin(), consumed.ahead.end());
  std::string bytes;
  bytes.reserve(beginning.size() + rest.ByteSizeLong() + kChecksumFieldBytes);
  bytes += beginning;
  rest.AppendToString(&bytes);
  const uint64_t checksum = Hash(bytes);
  bytes += kChecksumTag;
  return std::move(bytes.append(reinterpret_cast<const char*>(&checksum), sizeof checksum));
}

StatusOr<Cursor> ParseCursor(std::string_view bytes) {
  if (bytes.size() < kChecksumFieldBytes) return DamagedCursor();
  const std::string_view body = bytes.substr(0, bytes.size() - kChecksumFieldBytes);
  v1::Cursor proto;
  if (bytes[body.size()] != kChecksumTag ||
      Hash(body) != LoadLittleEndian<uint64_t>(&bytes[body.size() + 1]) ||
      !proto.ParseFromArray(body.data(), static_cast<int>(body.size()))) {
    return DamagedCursor();
  }
  if (proto.version() != kVersion) {
    return Error(
        StatusCode::kFailedPrecondition,
        "the cursor has format version {}, but this daemon reads version {}. Upgrade the daemon",
        proto.version(), kVersion);
  }
  const v1::Cursor::Anchor& anchor = proto.anchor();
  Cursor cursor = {
      .identity = {proto.spec_fingerprint(),
                   {proto.data_fingerprints().begin(), proto.data_fingerprints().end()},
                   proto.seed()},
      .anchor = {anchor.index(),
                 anchor.epoch(),
                 anchor.epoch_start(),
                 {anchor.seed_draws().begin(), anchor.seed_draws().end()},
                 anchor.opened(),
                 {anchor.positions().begin(), anchor.positions().end()}},
      .winners = {proto.winners().begin(), proto.winners().end()},
      .consumed = {proto.next_index(),
                   {proto.consumed_ahead().begin(), proto.consumed_ahead().end()}}};
  if (!HasSaneCounts(cursor)) return DamagedCursor();
  return cursor;
}

Status DamagedCursor() {
  return InvalidArgument(
      "the cursor is damaged, or is not a cursor. Pass the bytes of `stream.cursor` unchanged");
}

}  // namespace feedline
