#include "server/transport/sliced_message.h"

#include <iterator>

#include <google/protobuf/io/coded_stream.h>

#include "core/base/proto_fields.h"

namespace feedline {
namespace {

// Below this, a slice of its own costs more than the copy.
constexpr int64_t kMinSliceBytes = 1024;

}  // namespace

void SlicedMessage::Add(const Buffer& buffer, int64_t offset, int64_t size) {
  size_ += size;
  if (size < kMinSliceBytes) {
    copied_.append(buffer.get() + offset, size);
    return;
  }
  Flush();
  slices_.emplace_back(
      buffer.get() + offset, size, [](void* owner) { delete static_cast<Buffer*>(owner); },
      new Buffer(buffer));
}

void SlicedMessage::Add(SlicedMessage more) {
  size_ += more.size_;
  if (more.size_ < kMinSliceBytes && more.slices_.empty()) {
    copied_ += more.copied_;
    return;
  }
  Flush();
  std::move(more.slices_.begin(), more.slices_.end(), std::back_inserter(slices_));
  copied_ = std::move(more.copied_);
}

void SlicedMessage::AddVarint(uint64_t value) {
  uint8_t bytes[10];
  uint8_t* const end = google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, bytes);
  copied_.append(bytes, end);
  size_ += end - bytes;
}

void SlicedMessage::AddField(int number, SlicedMessage value) {
  Add(SlicedMessage(BytesFieldPrefix(number, value.size_)));
  Add(std::move(value));
}

grpc::ByteBuffer SlicedMessage::Finish() && {
  Flush();
  return {slices_.data(), slices_.size()};
}

void SlicedMessage::Flush() {
  if (!copied_.empty()) slices_.emplace_back(copied_);
  copied_.clear();
}

}  // namespace feedline
