#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "server/calls/open_stream.h"
#include "server/transport/data_socket.h"
#include "server/transport/framer.h"
#include "server/transport/shared_memory_writer.h"

namespace feedline {

// Chooses how each tensor is sent: in shared memory, on the data socket or in a reply, and
// compacted or as it is. Not thread-safe.
class Encoder {
 public:
  // `writer` and `socket` may be null. `wake_soon` must arrange for Feed to be called again
  // shortly.
  Encoder(std::shared_ptr<OpenStream> open, const v1::StreamRequest& request,
          std::unique_ptr<SharedMemoryWriter> writer, std::shared_ptr<DataSocket> socket,
          std::function<void()> wake_soon)
      : open_(std::move(open)),
        lane_(request.lane()),
        may_compact_(request.accepts_compact_parts()),
        may_split_cursors_(request.accepts_cursor_pieces()),
        writer_(std::move(writer)),
        socket_(std::move(socket)),
        wake_soon_(std::move(wake_soon)) {}
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;
  ~Encoder() {
    if (socket_ != nullptr) socket_->Close();
  }

  // Moves the batches that are ready to `framer`, unless the client is behind. Returns the stream's
  // final status if the stream ends after them.
  std::optional<Status> Feed(Framer& framer);
  int64_t TakeReceipt() { return writer_ != nullptr ? writer_->TakeReceipt() : 0; }
  // As those of SharedMemoryWriter.
  bool awaits_answer() const { return writer_ != nullptr && writer_->awaits_answer(); }
  std::shared_ptr<DataSocket> response_socket() const {
    return writer_ != nullptr ? writer_->response_socket() : nullptr;
  }

 private:
  // Sets `header_`, and returns the payload.
  std::vector<Framer::Bytes> Encode(Batch& batch);
  void Encode(SplitCursor cursor);
  Framer::Bytes Encode(PackedTensor& tensor, bool is_compact, v1::BatchHeader::Part& part);

  const std::shared_ptr<OpenStream> open_;
  const int lane_;
  const bool may_compact_;
  const bool may_split_cursors_;
  const std::unique_ptr<SharedMemoryWriter> writer_;
  const std::shared_ptr<DataSocket> socket_;
  const std::function<void()> wake_soon_;
  std::shared_ptr<const Destination> destination_;
  // Of the batch that was encoded last. The next header uses the same memory.
  v1::BatchHeader header_;
  SplitCursor cursor_;
  bool was_cursor_split_ = false;
  // The stream's final status, while its last bytes are on their way to the data socket.
  std::optional<Status> end_;
  // How many bytes of batches fill one response, judging by how much the last ones shrank.
  int64_t bytes_per_take_ = Framer::kMessageBytes;
};

}  // namespace feedline
