#include "server/calls/encoder.h"

#include <algorithm>

#include "core/base/clock.h"
#include "core/tensor/compact.h"

namespace feedline {
namespace {

constexpr int64_t kMaxBatchesPerTake = 1024;
// Bounds a response whose batches are compacted or in shared memory.
constexpr int64_t kMaxBytesPerTake = 16 << 20;
// For cursors that are sent whole.
constexpr size_t kMaxCursorBytesPerTake = 1 << 20;
// A smaller saving is not worth the client's work.
constexpr size_t kLeastCursorBytesToSplit = 2048;

}  // namespace

std::optional<Status> Encoder::Feed(Framer& framer) {
  if (writer_ != nullptr && !writer_->IsReady()) return std::nullopt;
  const StatusOr<bool> is_sending = socket_ != nullptr ? socket_->IsSending() : false;
  if (!is_sending.ok()) return is_sending.status();
  if (*is_sending) return std::nullopt;
  if (end_) return end_;
  const std::shared_ptr<SharedMemory> memory = writer_ != nullptr ? writer_->memory() : nullptr;
  if (destination_ == nullptr || destination_->memory != memory) {
    destination_ =
        std::make_shared<Destination>(Destination{memory, may_compact_ && memory == nullptr});
    open_->stream->MakeFor(destination_);
  }
  const size_t cursor_bytes = 1 + (was_cursor_split_ ? 0 : cursor_.size());
  Delivery delivery = open_->stream->Take(
      bytes_per_take_,
      std::clamp<int64_t>(static_cast<int64_t>(kMaxCursorBytesPerTake / cursor_bytes), 1,
                          kMaxBatchesPerTake));

  const int64_t now = MonotonicNanos();
  const bool is_empty = delivery.batches.empty() && delivery.is_wanted && !delivery.end;
  open_->SetEmpty(is_empty, now);
  open_->batches_sent += std::ssize(delivery.batches);
  if (delivery.batches.empty()) {
    if (delivery.is_gathering) wake_soon_();
    return delivery.end;
  }

  if (writer_ != nullptr) writer_->Collect();
  int64_t taken = 0, sent = 0;
  const bool has_socket = socket_ != nullptr && socket_->is_connected();
  std::vector<Framer::Bytes> for_socket;
  for (Batch& batch : delivery.batches) {
    taken += batch.bytes;
    std::vector<Framer::Bytes> payload = Encode(batch);
    for (const Framer::Bytes& bytes : payload) sent += bytes.size;
    header_.set_on_data_socket(has_socket);
    if (has_socket) std::ranges::move(std::exchange(payload, {}), std::back_inserter(for_socket));
    framer.Add(header_, std::move(payload));
  }
  const bool spares_grpc = has_socket || response_socket() != nullptr;
  (spares_grpc ? open_->bytes_on_data_socket : open_->bytes_over_grpc) += sent;
  const int64_t shrinking = (taken + 1) / (sent + 1);
  bytes_per_take_ =
      std::min(SaturatingMultiply(shrinking, Framer::kMessageBytes), kMaxBytesPerTake);
  if (for_socket.empty()) return delivery.end;
  bytes_per_take_ = std::min(2 * bytes_per_take_, kMaxBytesPerTake);
  socket_->Send(std::move(for_socket));
  end_ = delivery.end;
  return std::nullopt;
}

std::vector<Framer::Bytes> Encoder::Encode(Batch& batch) {
  std::vector<Framer::Bytes> payload;
  header_.Clear();
  header_.set_lane(lane_);
  header_.set_index(batch.index);
  header_.set_epoch(batch.epoch);
  header_.set_index_in_epoch(batch.index_in_epoch);
  Encode(std::move(batch.cursor));
  const bool is_compact = batch.destination != nullptr && batch.destination->is_compact;
  for (PackedTensor& tensor : batch.parts) {
    v1::BatchHeader::Part& part = *header_.add_parts();
    part.mutable_shape()->Add(tensor.shape.begin(), tensor.shape.end());
    Framer::Bytes bytes = Encode(tensor, is_compact, part);
    if (bytes.size == 0) continue;
    part.set_size(bytes.size);
    payload.push_back(std::move(bytes));
  }
  return payload;
}

void Encoder::Encode(SplitCursor cursor) {
  const bool is_split = may_split_cursors_ && cursor.size() >= kLeastCursorBytesToSplit;
  if (is_split) {
    const SplitCursor::Pieces before = was_cursor_split_ ? cursor_.pieces() : SplitCursor::Pieces();
    for (const std::string_view piece : cursor.pieces()) {
      const size_t place = header_.cursor_pieces_size();
      const bool is_same = place < before.size() && before[place].size() == piece.size() &&
                           (before[place].data() == piece.data() || before[place] == piece);
      header_.add_cursor_pieces()->assign(is_same ? std::string_view() : piece);
    }
  } else {
    for (const std::string_view piece : cursor.pieces()) header_.mutable_cursor()->append(piece);
  }
  cursor_ = std::move(cursor);
  was_cursor_split_ = is_split;
}

Framer::Bytes Encoder::Encode(PackedTensor& tensor, bool is_compact, v1::BatchHeader::Part& part) {
  StreamUsage& usage = open_->stream->usage();
  bool copied = false;
  if (const auto offset = writer_ != nullptr ? writer_->Write(tensor, copied) : std::nullopt) {
    part.set_lent_offset(*offset);
    part.set_lent_size(tensor.size);
    open_->bytes_lent += tensor.size;
    if (copied) usage.bytes_copied += tensor.size;
    return {};
  }
  if (may_compact_ && !is_compact) Compact(tensor, *usage.memory);
  if (tensor.narrowed) part.set_narrowed(static_cast<v1::DType>(*tensor.narrowed));
  if (!tensor.padding.empty()) part.set_padding(std::move(tensor.padding));
  return {std::move(tensor.bytes), tensor.size};
}

}  // namespace feedline
