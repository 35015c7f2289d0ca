// A plain connection beside a stream's gRPC call. It carries the tensors to another host, and the
// whole responses to a trainer that has shared memory. docs/protocol.md has the exchanges.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "core/io/local/file.h"
#include "core/runtime/execution/worker_pool.h"
#include "server/transport/framer.h"
#include "server/transport/waker.h"

namespace feedline {

// Sends on a thread of the pool, which it holds only while the trainer keeps up. Thread-safe, and
// no method waits.
class DataSocket final : public std::enable_shared_from_this<DataSocket> {
 public:
  // `wake` is called, with no lock held, when all has been sent or sending has failed.
  DataSocket(WorkerPool& pool, Waker& waker, std::function<void()> wake)
      : pool_(pool), waker_(waker), wake_(std::move(wake)) {}

  void Connect(Descriptor socket);
  // Connects one end of a new pair of Unix sockets. Returns the other, which is -1 on failure.
  Descriptor ConnectPair();
  bool is_connected();
  // Whether some bytes have not reached the kernel yet. Fails if they never will.
  StatusOr<bool> IsSending();
  // Needs is_connected().
  void Send(std::vector<Framer::Bytes> pieces);
  // Sends the response after its size. Needs IsSending() to be false. A small one may go at once,
  // on this thread, and `wake` is then not called.
  void SendResponse(const grpc::ByteBuffer& response);
  // Drops what has not been sent.
  void Close();

 private:
  void SendSoon();
  // Returns false if it has to wait for room.
  bool SendWhatFits(int patience_milliseconds);

  WorkerPool& pool_;
  const std::shared_ptr<WorkerPool::Queue> queue_ = WorkerPool::NewQueue(1);
  Waker& waker_;
  const std::function<void()> wake_;

  Mutex mutex_;
  // A task keeps the descriptor while it sends, so that its number is not given out again.
  std::shared_ptr<Descriptor> socket_ ABSL_GUARDED_BY(mutex_);
  std::deque<Framer::Bytes> unsent_ ABSL_GUARDED_BY(mutex_);
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
  Status failure_ ABSL_GUARDED_BY(mutex_);
};

// The data sockets that no client has connected yet. Thread-safe.
class DataSocketTickets {
 public:
  // A secret that connects `socket`, once.
  std::string Issue(const std::shared_ptr<DataSocket>& socket);
  // Takes over a new connection if it has sent a ticket, be that valid or not. Never waits.
  bool Redeem(int connection);

 private:
  Mutex mutex_;
  std::map<std::string, std::weak_ptr<DataSocket>> waiting_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace feedline
