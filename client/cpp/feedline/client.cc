#include "feedline/client.h"

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include "feedline/fleet/batch_source.h"
#include "feedline/v1/service.grpc.pb.h"

namespace feedline::client {
namespace {

class ClientStream final : public Stream {
 public:
  ClientStream(std::shared_ptr<Daemons> daemons, v1::StreamRequest request)
      : daemons_(std::move(daemons)), request_(std::move(request)) {}

  // Chooses the kind of source, and opens it at the request's cursor.
  absl::Status Open() {
    kind_ = ChooseSource(request_, daemons_->count(), has_batch_);
    auto source = (kind_ == SourceKind::kLanes   ? OpenLaneSource
                   : kind_ == SourceKind::kFleet ? OpenFleetSource
                                                 : OpenFailoverSource)(daemons_, request_);
    if (!source.ok()) return source.status();
    header_ = (*source)->header();
    SetCursor(absl::Cord(header_.cursor()));
    const std::lock_guard lock(mutex_);
    source_.swap(*source);
    if (is_cancelled_) source_->Cancel();
    return absl::OkStatus();
  }

  absl::StatusOr<std::optional<Batch>> Next() override {
    // A DNS name may gain daemons, and a stream that seeks an epoch starts on one daemon.
    if (error_.ok() && kind_ == SourceKind::kFailover &&
        ChooseSource(request_, daemons_->count(), has_batch_) == SourceKind::kFleet) {
      request_ = WithOwnCursor(std::move(request_), cursor_);
      error_ = Open();
    }
    if (!error_.ok()) return error_;
    absl::StatusOr<std::optional<ReceivedBatch>> received = source_->Next();
    if (!received.ok()) return error_ = received.status();
    std::optional<ReceivedBatch>& next = *received;
    if (!next) return std::nullopt;
    header_.set_stream_id(source_->header().stream_id());
    SetCursor(std::move(next->cursor));
    has_batch_ = true;
    return std::move(next->batch);
  }

  const v1::StreamHeader& header() const override { return header_; }
  const std::string& cursor() const override {
    if (!std::exchange(is_joined_, true)) absl::CopyCordToString(cursor_, &joined_cursor_);
    return joined_cursor_;
  }
  std::vector<v1::StreamReport> reports() const override { return source_->reports(); }
  const v1::StreamReport& report() const override { return report_ = reports().front(); }

  void Cancel() override {
    const std::lock_guard lock(mutex_);
    is_cancelled_ = true;
    source_->Cancel();
  }

 private:
  void SetCursor(absl::Cord cursor) {
    cursor_ = std::move(cursor);
    is_joined_ = false;
  }

  const std::shared_ptr<Daemons> daemons_;
  v1::StreamRequest request_;
  SourceKind kind_ = SourceKind::kFailover;
  bool has_batch_ = false;
  v1::StreamHeader header_;
  absl::Cord cursor_;
  mutable std::string joined_cursor_;
  mutable bool is_joined_ = false;
  mutable v1::StreamReport report_;
  absl::Status error_;
  // Keeps `source_` from being replaced while Cancel uses it.
  std::mutex mutex_;
  bool is_cancelled_ = false;
  std::unique_ptr<BatchSource> source_;
};

template <typename Reply, typename Request, typename Method>
absl::StatusOr<Reply> CallAny(Daemons& daemons, Method method, const Request& request,
                              double retry_timeout) {
  Reply reply;
  Retry retry(retry_timeout);
  const absl::Status status = daemons.TryEach(
      [&](const std::string& address) {
        grpc::ClientContext context;
        const auto channel = daemons.Prepare(address, context);
        if (!channel.ok()) return channel.status();
        v1::Feedline::Stub stub(*channel);
        return FromGrpc((stub.*method)(&context, request, &reply), context);
      },
      retry);
  if (!status.ok()) return status;
  return reply;
}

}  // namespace

Client::Client(const std::vector<std::string>& addresses, const ConnectOptions& options)
    : daemons_(std::make_shared<Daemons>(addresses, options)) {}

Client::Client(std::shared_ptr<grpc::Channel> channel, const ConnectOptions& options)
    : daemons_(std::make_shared<Daemons>(std::move(channel), options)) {}

absl::StatusOr<v1::Description> Client::Describe(const v1::Pipeline& pipeline) const {
  v1::DescribeRequest request;
  *request.mutable_pipeline() = pipeline;
  return Describe(request);
}

absl::StatusOr<v1::Description> Client::DescribeStream(uint64_t stream_id) const {
  v1::DescribeRequest request;
  request.set_stream_id(stream_id);
  return Describe(request);
}

absl::StatusOr<v1::Description> Client::Describe(const v1::DescribeRequest& request) const {
  return CallAny<v1::Description>(*daemons_, &v1::Feedline::Stub::Describe, request,
                                  request.has_pipeline() ? daemons_->retry_timeout() : 0);
}

absl::StatusOr<v1::DaemonStatus> Client::GetStatus() const {
  return CallAny<v1::DaemonStatus>(*daemons_, &v1::Feedline::Stub::GetStatus, v1::StatusRequest(),
                                   /*retry_timeout=*/0);
}

absl::StatusOr<std::unique_ptr<Stream>> Client::Open(const v1::StreamRequest& request) const {
  auto stream = std::make_unique<ClientStream>(daemons_, request);
  if (absl::Status status = stream->Open(); !status.ok()) return status;
  return stream;
}

}  // namespace feedline::client
