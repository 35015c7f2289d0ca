#pragma once

#include "feedline/fleet/batch_source.h"
#include "feedline/transport/call.h"

namespace feedline::client {

// A stream from one daemon at a time, which goes on from its cursor when that one fails.
class FailoverSource final : public BatchSource {
 public:
  FailoverSource(std::shared_ptr<Daemons> daemons, v1::StreamRequest request)
      : daemons_(std::move(daemons)),
        request_(std::move(request)),
        retry_(daemons_->retry_timeout(), request_.lane()) {}

  absl::Status OpenAnywhere();
  // Continues on that daemon, or stays where it is if that fails.
  absl::Status OpenAt(const std::string& address);
  const std::string& address() const { return address_; }

  absl::StatusOr<std::optional<ReceivedBatch>> Next() override;
  const v1::StreamHeader& header() const override { return call_->header(); }
  std::vector<v1::StreamReport> reports() override { return {call_->report()}; }
  void Cancel() override;

 private:
  const std::shared_ptr<Daemons> daemons_;
  const v1::StreamRequest request_;
  // That of the latest batch, once a call has opened.
  absl::Cord cursor_;
  Retry retry_;
  std::string address_;

  // Keeps the calls from being replaced while Cancel uses them.
  std::mutex mutex_;
  std::atomic<bool> is_cancelled_ = false;
  std::shared_ptr<Call> call_;
  std::shared_ptr<Call> opening_;
};

}  // namespace feedline::client
