#include "server/transport/framer.h"

#include <algorithm>

#include "core/base/proto_fields.h"
#include "server/transport/sliced_message.h"

namespace feedline {

void Framer::Add(const v1::BatchHeader& header, std::vector<Bytes> payload) {
  const size_t size = header.ByteSizeLong();
  headers_ += BytesFieldPrefix(v1::Envelope::kBatchesFieldNumber, size);
  headers_.resize(headers_.size() + size);
  header.SerializeWithCachedSizesToArray(
      reinterpret_cast<uint8_t*>(&headers_[headers_.size() - size]));
  batches_.push_back({headers_.size(), std::move(payload)});
}

grpc::ByteBuffer Framer::Next(const v1::Envelope& envelope) {
  SlicedMessage payload;
  const size_t first_header = headers_sent_;
  // A message may grow to twice the usual size, to avoid cutting a batch that nearly fits.
  const auto room = [&] {
    return 2 * kMessageBytes - payload.size() - static_cast<int64_t>(headers_sent_ - first_header);
  };
  while (!batches_.empty() && room() > kMessageBytes) {
    EncodedBatch& batch = batches_.front();
    headers_sent_ = batch.header_end;
    while (part_ < batch.payload.size()) {
      const Bytes& tensor = batch.payload[part_];
      const int64_t size = std::clamp<int64_t>(room(), 0, tensor.size - offset_);
      payload.Add(tensor.buffer, offset_, size);
      if (offset_ += size; offset_ < tensor.size) break;
      ++part_;
      offset_ = 0;
    }
    if (part_ < batch.payload.size()) break;
    batches_.pop_front();
    part_ = 0;
  }
  std::string fields = envelope.SerializeAsString();
  fields.append(headers_, first_header, headers_sent_ - first_header);
  if (batches_.empty()) {
    headers_.clear();
    headers_sent_ = 0;
  }
  SlicedMessage message;
  message.AddField(v1::StreamResponse::kEnvelopeFieldNumber, SlicedMessage(std::move(fields)));
  message.AddField(v1::StreamResponse::kPayloadFieldNumber, std::move(payload));
  return std::move(message).Finish();
}

}  // namespace feedline
