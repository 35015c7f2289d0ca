// The C++ client. docs/clients.md has an example.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <absl/status/statusor.h>

#include "feedline/batch.h"
#include "feedline/nested.h"
#include "feedline/v1/service.pb.h"

namespace grpc {
class Channel;
}

namespace feedline::client {

// Destroying a stream cancels it. Used by one thread at a time, apart from Cancel.
class Stream {
 public:
  virtual ~Stream() = default;

  // Waits for the next batch. Returns nothing at the end. After an error, returns it again.
  virtual absl::StatusOr<std::optional<Batch>> Next() = 0;

  // The stream's id, seed and description.
  virtual const v1::StreamHeader& header() const = 0;
  const v1::ElementSpec& element_spec() const { return header().description().element_spec(); }

  // Resumes just after the last batch that Next returned.
  virtual const std::string& cursor() const = 0;
  // The latest that has arrived. The last one comes with the end of the stream.
  virtual const v1::StreamReport& report() const = 0;

  // May be called from any thread. A waiting Next returns CANCELLED.
  virtual void Cancel() = 0;
};

// Thread-safe. Streams may outlive it.
class Client {
 public:
  // `address` is HOST:PORT or unix:PATH. Waits up to `timeout` for the daemon; without one, calls
  // then fail with UNAVAILABLE.
  explicit Client(const std::string& address,
                  std::chrono::milliseconds timeout = std::chrono::seconds(3));
  explicit Client(std::shared_ptr<grpc::Channel> channel) : channel_(std::move(channel)) {}

  absl::StatusOr<v1::Description> Describe(const v1::Pipeline& pipeline) const;
  absl::StatusOr<v1::Description> DescribeStream(uint64_t stream_id) const;
  absl::StatusOr<v1::DaemonStatus> GetStatus() const;

  // Returns once the daemon has checked the request.
  absl::StatusOr<std::unique_ptr<Stream>> Open(const v1::StreamRequest& request) const;

 private:
  absl::StatusOr<v1::Description> Describe(const v1::DescribeRequest& request) const;

  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace feedline::client
