#include "feedline/transport/assembler.h"

#include <algorithm>

#include "feedline/transport/expand.h"

namespace feedline::client {
namespace {

absl::Status ProtocolError() {
  return absl::InternalError("the daemon's reply does not match the stream's header");
}

std::vector<v1::DType> PartDTypes(const v1::LeafSpec& leaf) {
  if (leaf.tensor_class() == v1::SPARSE_TENSOR) return {v1::INT64, leaf.dtype(), v1::INT64};
  std::vector<v1::DType> dtypes(leaf.ragged_rank(), leaf.row_splits_dtype());
  dtypes.push_back(leaf.dtype());
  return dtypes;
}

int64_t BytesPerValue(v1::DType dtype) {
  switch (dtype) {
    case v1::BOOL:
    case v1::INT8:
    case v1::UINT8:
      return 1;
    case v1::FLOAT16:
    case v1::BFLOAT16:
    case v1::INT16:
    case v1::UINT16:
      return 2;
    case v1::FLOAT32:
    case v1::INT32:
    case v1::UINT32:
      return 4;
    default:
      return 8;
  }
}

// The size of its values, or of its strings' end offsets. Negative if the shape is impossible.
int64_t FixedBytes(const Tensor& tensor) {
  if (std::ranges::any_of(tensor.shape, [](int64_t length) { return length < 0; })) return -1;
  if (std::ranges::count(tensor.shape, 0) > 0) return 0;
  int64_t bytes = BytesPerValue(tensor.dtype);
  for (const int64_t length : tensor.shape) {
    if (__builtin_mul_overflow(bytes, length, &bytes)) return -1;
  }
  return bytes;
}

// Whether its bytes match its shape, so that reading it stays in bounds.
bool HasValidSize(const Tensor& tensor) {
  const int64_t text_bytes = tensor.byte_size - FixedBytes(tensor);
  if (tensor.dtype != v1::STRING || text_bytes < 0) return text_bytes == 0;
  int64_t start = 0;
  for (const int64_t end : tensor.values<const int64_t>()) {
    if (std::exchange(start, end) > end) return false;
  }
  return start == text_bytes;
}

}  // namespace

absl::Status Assembler::Add(const v1::StreamResponse& response) {
  for (const v1::BatchHeader& header : response.envelope().batches()) {
    if (absl::Status status = AddHeader(header); !status.ok()) return status;
  }
  for (std::string_view payload = response.payload(); !payload.empty();) {
    if (unfilled_.empty() || needs_socket()) return ProtocolError();
    UnfilledPart& part = unfilled_.front();
    const int64_t size = std::min(part.size, std::ssize(payload));
    part.start = std::copy_n(payload.data(), size, part.start);
    payload.remove_prefix(size);
    if (part.size -= size; part.size > 0) break;
    if (absl::Status status = FinishPart(); !status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::Status Assembler::AddFromSocket(absl::FunctionRef<absl::Status(char*, int64_t)> receive) {
  const absl::Status status = receive(unfilled_.front().start, unfilled_.front().size);
  return status.ok() ? FinishPart() : status;
}

absl::Status Assembler::FinishPart() {
  const UnfilledPart& part = unfilled_.front();
  if (part.compact && !Expand(*part.compact, *part.tensor)) return ProtocolError();
  if (!HasValidSize(*part.tensor)) return ProtocolError();
  unfilled_.pop_front();
  return absl::OkStatus();
}

absl::Status Assembler::AddHeader(const v1::BatchHeader& header) {
  Batch batch = {header.index(), header.epoch()};
  batch.leaves.reserve(spec_.leaves_size());
  auto part = header.parts().begin();
  for (const v1::LeafSpec& leaf : spec_.leaves()) {
    const std::vector<v1::DType> dtypes = PartDTypes(leaf);
    Value& value =
        batch.leaves.emplace_back(Value{dtypes.size() == 1 ? v1::TENSOR : leaf.tensor_class()});
    value.parts.reserve(dtypes.size());
    for (const v1::DType dtype : dtypes) {
      if (part == header.parts().end() ||
          !Prepare(*part++, header.on_data_socket(), value.parts.emplace_back(Tensor{dtype})))
        return ProtocolError();
    }
  }
  absl::Cord cursor(header.cursor());
  cursor_pieces_.resize(header.cursor_pieces_size());
  for (int place = 0; place < header.cursor_pieces_size(); ++place) {
    absl::Cord& piece = cursor_pieces_[place];
    if (!header.cursor_pieces(place).empty()) piece = header.cursor_pieces(place);
    if (piece.empty()) return ProtocolError();
    cursor.Append(piece);
  }
  batches_.push_back({std::move(batch), std::move(cursor), header.index_in_epoch()});
  return absl::OkStatus();
}

bool Assembler::Prepare(const v1::BatchHeader::Part& part, bool is_on_socket, Tensor& tensor) {
  tensor.shape.assign(part.shape().begin(), part.shape().end());
  if (FixedBytes(tensor) < 0) return false;
  if (part.lent_size() != 0) {
    tensor.byte_size = part.lent_size();
    if (shared_memory_ != nullptr)
      tensor.bytes = shared_memory_->View(part.lent_offset(), part.lent_size());
    return tensor.bytes != nullptr && HasValidSize(tensor);
  }
  if (part.size() < 0) return false;
  tensor.byte_size = part.size();
  tensor.bytes = AllocateBytes(part.size());
  if (part.size() == 0) return HasValidSize(tensor);
  unfilled_.push_back({tensor.bytes.get(), part.size(), popped_ + std::ssize(batches_),
                       IsCompact(part) ? std::optional(part) : std::nullopt, &tensor,
                       is_on_socket});
  return true;
}

std::optional<ReceivedBatch> Assembler::Pop() {
  if (batches_.empty() || (is_partial() && unfilled_.front().batch_number == popped_))
    return std::nullopt;
  ReceivedBatch first = std::move(batches_.front());
  batches_.pop_front();
  ++popped_;
  return first;
}

}  // namespace feedline::client
