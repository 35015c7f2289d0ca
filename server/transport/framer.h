#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include <grpcpp/support/byte_buffer.h>

#include "core/tensor/buffer.h"
#include "feedline/v1/service.pb.h"

namespace feedline {

// Writes StreamResponse messages, without copying the tensors. Small batches are grouped and large
// ones cut. Not thread-safe.
class Framer {
 public:
  // The usual size of a message. A Python client is fastest with large messages, and twice this
  // size is still under gRPC's default limit of 4 MiB.
  static constexpr int64_t kMessageBytes = 1792 << 10;

  struct Bytes {
    Buffer buffer;
    int64_t size = 0;
  };

  bool empty() const { return batches_.empty(); }
  void Add(const v1::BatchHeader& header, std::vector<Bytes> payload);

  // Adds as much of the batches as fits to `envelope`, and makes the message.
  grpc::ByteBuffer Next(const v1::Envelope& envelope);

 private:
  struct EncodedBatch {
    // Where its header ends in `headers_`.
    size_t header_end = 0;
    std::vector<Bytes> payload;
  };

  std::deque<EncodedBatch> batches_;
  // Serialized as fields of an Envelope, and how many of those bytes have been sent.
  std::string headers_;
  size_t headers_sent_ = 0;
  // How far the first batch has been sent.
  size_t part_ = 0;
  int64_t offset_ = 0;
};

}  // namespace feedline
