#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include <absl/container/flat_hash_map.h>

#include "core/io/local/file.h"
#include "core/runtime/execution/runtime.h"
#include "core/runtime/memory/shared_memory.h"
#include "server/transport/data_socket.h"
#include "server/transport/waker.h"

namespace feedline {

namespace v1 {
class Rendezvous;
}

// The daemon's end of one stream's shared memory. It keeps the blocks that the trainer still holds
// from being reused. docs/protocol.md has the exchange. Not thread-safe, and no method waits.
class SharedMemoryWriter {
 public:
  // Null if the client is not on this host, or there is no shared memory to be had.
  static StatusOr<std::unique_ptr<SharedMemoryWriter>> Connect(const v1::Rendezvous& rendezvous,
                                                               Runtime& runtime, Waker& waker,
                                                               std::function<void()> wake);
  SharedMemoryWriter(const SharedMemoryWriter&) = delete;
  SharedMemoryWriter& operator=(const SharedMemoryWriter&) = delete;
  ~SharedMemoryWriter();

  // Null once the client has hung up.
  const std::shared_ptr<SharedMemory>& memory() const { return memory_; }

  // Until the client has answered or hung up, it is not known where the responses go.
  bool awaits_answer() const { return memory_ != nullptr && !answer_.empty(); }
  // Null if they go over gRPC.
  std::shared_ptr<DataSocket> response_socket() const {
    return answer_.empty() ? response_socket_ : nullptr;
  }

  // Whether the client is ready for more batches. If not, `wake` is called when it may be.
  bool IsReady();
  // Reads the client's messages, and frees the blocks that it has released.
  void Collect();
  // Returns the tensor's offset in the shared memory, or nothing if it must go in a response, as
  // when there is no room. Sets `copied` if the tensor had to be copied there.
  std::optional<int64_t> Write(PackedTensor& tensor, bool& copied);
  // The receipt number for the next response. It is 0 unless Write has been given a tensor for
  // shared memory since the last call.
  int64_t TakeReceipt();

 private:
  SharedMemoryWriter(Descriptor socket, std::shared_ptr<SharedMemory> memory, std::string answer,
                     std::shared_ptr<DataSocket> response_socket, Waker& waker,
                     std::function<void()> wake);
  bool IsClientBehind() const;
  void HangUp();

  Descriptor socket_;
  std::shared_ptr<SharedMemory> memory_;
  // The secret that the client must send first. Empty once it has arrived.
  std::string answer_;
  const std::shared_ptr<DataSocket> response_socket_;
  Waker& waker_;
  const std::function<void()> wake_;
  // Keyed by offset in the shared memory.
  absl::flat_hash_map<int64_t, Buffer> held_by_client_;
  bool wants_receipt_ = false;
  int64_t last_receipt_ = 0;
  int64_t returned_receipt_ = 0;
};

}  // namespace feedline
