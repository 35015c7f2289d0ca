// The client's end of a stream's shared memory. docs/protocol.md has the exchange.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "feedline/transport/data_socket.h"
#include "feedline/v1/service.pb.h"

namespace feedline::client {

// Gives tensors the regions that the daemon has written, and reports which are free again.
// Tensors keep it alive, and may be dropped on any thread. One thread makes all other calls.
class SharedMemoryReader : public std::enable_shared_from_this<SharedMemoryReader> {
 public:
  // Opens the socket on which the daemon will send the memory, and describes it in `rendezvous`.
  // Null if that fails.
  static std::shared_ptr<SharedMemoryReader> Listen(v1::Rendezvous& rendezvous);
  SharedMemoryReader(const SharedMemoryReader&) = delete;
  SharedMemoryReader& operator=(const SharedMemoryReader&) = delete;
  ~SharedMemoryReader();

  // Maps the memory, after the stream's header. Returns false if the daemon has not connected.
  // After other failures, batches come over gRPC. Sets `responses` if they come on a socket.
  bool Accept(int64_t size, std::unique_ptr<DataSocket>& responses);
  // A region, which is released when the last copy of the pointer is dropped. Null if it is out of
  // bounds.
  std::shared_ptr<char> View(int64_t offset, int64_t size);
  // Tells the daemon that a message has arrived, and which regions it may use again.
  void Acknowledge(int64_t receipt);
  // Frees all of the memory that no tensor holds.
  void Close();

 private:
  SharedMemoryReader(int listener, v1::Rendezvous rendezvous)
      : socket_(listener), rendezvous_(std::move(rendezvous)) {}
  void Release(int64_t offset);
  void Discard(int64_t begin, int64_t end) const;
  void CloseSocket();

  // The listener, and then the connection.
  int socket_;
  const v1::Rendezvous rendezvous_;
  const pid_t owner_ = getpid();
  char* memory_ = nullptr;
  int64_t size_ = 0;

  std::mutex mutex_;
  // Sizes by offset.
  std::map<int64_t, int64_t> held_;
  std::vector<int64_t> released_;
  bool is_closed_ = false;
};

}  // namespace feedline::client
