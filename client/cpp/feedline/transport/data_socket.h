#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

namespace feedline::client {

// The client's end of a stream's data socket or response socket. docs/protocol.md has the
// exchanges. One thread reads, and any may call Shut.
class DataSocket {
 public:
  // Starts to connect to `peer`, which is as gRPC names it. Null if that fails at once.
  static std::unique_ptr<DataSocket> Connect(const std::string& peer, std::string ticket,
                                             std::chrono::milliseconds silence_timeout);
  DataSocket(int socket, std::string ticket) : socket_(socket), ticket_(std::move(ticket)) {}
  DataSocket(const DataSocket&) = delete;
  DataSocket& operator=(const DataSocket&) = delete;
  ~DataSocket();

  // Sends the ticket, if the connection has been made since the last call. Never waits.
  void Claim();
  // Returns false if the connection ends or falls silent first.
  bool Receive(char* bytes, int64_t size) const;
  // Makes Receive fail, after the bytes that have already come.
  void Shut() const;

 private:
  const int socket_;
  // Empty once it has been sent, or can't be.
  std::string ticket_;
};

}  // namespace feedline::client
