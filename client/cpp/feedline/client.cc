#include "feedline/client.h"

#include <grpcpp/grpcpp.h>

#include "feedline/assembler.h"
#include "feedline/v1/service.grpc.pb.h"

namespace feedline::client {
namespace {

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

std::shared_ptr<grpc::Channel> Connect(const std::string& address) {
  grpc::ChannelArguments arguments;
  // Only the description of a huge spec comes near this.
  arguments.SetMaxReceiveMessageSize(256 << 20);
  // A connection of its own, so that clients don't queue behind each other.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20);
  // A fixed window bounds what a slow trainer buffers.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 8 << 20);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

class GrpcStream final : public Stream {
 public:
  GrpcStream(const std::shared_ptr<grpc::Channel>& channel, const v1::StreamRequest& request)
      : reader_(v1::Feedline::Stub(channel).Stream(&context_, request)) {}

  ~GrpcStream() override {
    context_.TryCancel();
    while (!end_) Receive();
  }

  absl::Status AwaitHeader() {
    Receive();
    if (assembler_) return absl::OkStatus();
    return end_ && !end_->ok() ? *end_ : absl::InternalError("the daemon sent no stream header");
  }

  absl::StatusOr<std::optional<Batch>> Next() override {
    while (true) {
      if (std::optional<Assembler::Assembled> next = assembler_->Pop()) {
        cursor_ = std::move(next->cursor);
        return std::move(next->batch);
      }
      if (end_ && !end_->ok()) return *end_;
      if (end_ && assembler_->is_partial())
        return absl::DataLossError("the stream ended inside a batch");
      if (end_) return std::nullopt;
      Receive();
    }
  }

  const v1::StreamHeader& header() const override { return header_; }
  const std::string& cursor() const override { return cursor_; }
  const v1::StreamReport& report() const override { return report_; }
  void Cancel() override { context_.TryCancel(); }

 private:
  void Receive() {
    if (!reader_->Read(&response_)) {
      end_ = FromGrpc(reader_->Finish());
      return;
    }
    const v1::Envelope& envelope = response_.envelope();
    if (envelope.has_header() && !assembler_) {
      header_ = envelope.header();
      cursor_ = header_.cursor();
      assembler_.emplace(element_spec());
    }
    if (envelope.has_report()) report_ = envelope.report();
    if (absl::Status status = assembler_ ? assembler_->Add(response_) : absl::OkStatus();
        !status.ok()) {
      context_.TryCancel();
      end_ = status;
    }
  }

  grpc::ClientContext context_;
  const std::unique_ptr<grpc::ClientReader<v1::StreamResponse>> reader_;
  v1::StreamResponse response_;
  v1::StreamHeader header_;
  v1::StreamReport report_;
  std::string cursor_;
  std::optional<Assembler> assembler_;
  std::optional<absl::Status> end_;
};

}  // namespace

Client::Client(const std::string& address, std::chrono::milliseconds timeout)
    : channel_(Connect(address)) {
  // A call would give up after one attempt, and on a busy machine gRPC 1.51 can fail one for no
  // reason of the daemon's.
  channel_->WaitForConnected(std::chrono::system_clock::now() + timeout);
}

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
  grpc::ClientContext context;
  v1::Description description;
  const grpc::Status status =
      v1::Feedline::Stub(channel_).Describe(&context, request, &description);
  if (!status.ok()) return FromGrpc(status);
  return description;
}

absl::StatusOr<v1::DaemonStatus> Client::GetStatus() const {
  grpc::ClientContext context;
  v1::DaemonStatus daemon;
  const grpc::Status status = v1::Feedline::Stub(channel_).GetStatus(&context, {}, &daemon);
  if (!status.ok()) return FromGrpc(status);
  return daemon;
}

absl::StatusOr<std::unique_ptr<Stream>> Client::Open(const v1::StreamRequest& request) const {
  auto stream = std::make_unique<GrpcStream>(channel_, request);
  if (absl::Status status = stream->AwaitHeader(); !status.ok()) return status;
  return stream;
}

}  // namespace feedline::client
