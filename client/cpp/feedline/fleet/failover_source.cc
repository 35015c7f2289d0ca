#include "feedline/fleet/failover_source.h"

namespace feedline::client {
namespace {

absl::Status Cancelled() { return absl::CancelledError("the stream was cancelled"); }

}  // namespace

absl::Status FailoverSource::OpenAnywhere() {
  const absl::Status status = daemons_->TryEach(
      // To TryEach, CANCELLED would be a reason to try again.
      [this](const std::string& address) {
        return is_cancelled_ ? absl::AbortedError("") : OpenAt(address);
      },
      retry_);
  retry_.set_timeout(daemons_->retry_timeout());
  return is_cancelled_ ? Cancelled() : status;
}

absl::Status FailoverSource::OpenAt(const std::string& address) {
  std::shared_ptr<Call> call = Call::Make(*daemons_, address, /*is_fetch=*/false);
  {
    const std::lock_guard lock(mutex_);
    if (is_cancelled_) return Cancelled();
    opening_ = call;
  }
  absl::Status status = call->Open(cursor_.empty() ? request_ : WithOwnCursor(request_, cursor_));
  const std::lock_guard lock(mutex_);
  opening_ = nullptr;
  if (!status.ok())
    return IsTransient(status) || daemons_->count() == 1 ? status : WithAddress(address, status);
  // The header's cursor holds the seed, if one was drawn.
  cursor_ = call->header().cursor();
  address_ = address;
  call_.swap(call);
  return status;
}

absl::StatusOr<std::optional<ReceivedBatch>> FailoverSource::Next() {
  while (!is_cancelled_) {
    absl::StatusOr<std::optional<ReceivedBatch>> received = call_->Next();
    if (received.ok()) {
      if (const std::optional<ReceivedBatch>& next = *received) {
        cursor_ = next->cursor;
        retry_.BatchReceived();
      }
      return received;
    }
    if (is_cancelled_) break;
    const Action action = daemons_->CallFailed(address_, received.status(), retry_);
    if (action == Action::kFail) return received;
    if (action == Action::kGiveUp)
      return retry_.TimeoutError(WithAddress(address_, received.status()));
    if (absl::Status status = OpenAnywhere(); !status.ok()) return status;
  }
  return Cancelled();
}

void FailoverSource::Cancel() {
  const std::lock_guard lock(mutex_);
  is_cancelled_ = true;
  if (call_ != nullptr) call_->Cancel();
  if (opening_ != nullptr) opening_->Cancel();
}

OpenedSource OpenFailoverSource(const std::shared_ptr<Daemons>& daemons,
                                const v1::StreamRequest& request) {
  auto source = std::make_unique<FailoverSource>(daemons, request);
  if (absl::Status status = source->OpenAnywhere(); !status.ok()) return status;
  return source;
}

}  // namespace feedline::client
