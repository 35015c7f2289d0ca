#include "feedline/transport/call.h"

#include <future>

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include "feedline/transport/data_socket.h"
#include "feedline/transport/settings.h"
#include "feedline/v1/service.grpc.pb.h"

namespace feedline::client {
namespace {

class GrpcCall final : public Call {
 public:
  GrpcCall(Daemons& daemons, const std::string& address, bool is_fetch)
      : options_(daemons.options()), is_fetch_(is_fetch) {
    channel_ = daemons.Prepare(address, context_);
  }

  ~GrpcCall() override {
    context_.TryCancel();
    while ((stream_ != nullptr || fetch_ != nullptr) && !end_) Read();
    if (shared_memory_ != nullptr) shared_memory_->Close();
  }

  absl::Status Open(v1::StreamRequest request) override {
    if (!channel_.ok()) return channel_.status();
    request.set_accepts_compact_parts(true);
    request.set_accepts_cursor_pieces(true);
    request.set_wants_data_socket(options_.transport != Transport::kGrpc && !options_.tls);
    if (options_.transport == Transport::kAuto)
      shared_memory_ = SharedMemoryReader::Listen(*request.mutable_rendezvous());
    if (shared_memory_ == nullptr) request.clear_rendezvous();
    v1::Feedline::Stub stub(*channel_);
    if (is_fetch_) {
      fetch_ = stub.Fetch(&context_);
      v1::FetchRequest first;
      *first.mutable_open() = std::move(request);
      fetch_->Write(first);
    } else {
      stream_ = stub.Stream(&context_, request);
    }
    Receive();
    if (assembler_) return absl::OkStatus();
    return end_ && !end_->ok() ? *end_ : absl::InternalError("the daemon sent no stream header");
  }

  const v1::StreamHeader& header() const override { return header_; }

  absl::StatusOr<std::optional<ReceivedBatch>> Next() override {
    while (assembler_) {
      if (std::optional<ReceivedBatch> next = assembler_->Pop()) return next;
      if (end_ && !end_->ok()) return *end_;
      if (end_ && assembler_->is_partial())
        return absl::DataLossError("the stream ended inside a batch");
      if (end_) return std::nullopt;
      assembler_->needs_socket() ? ReceiveFromSocket() : Receive();
    }
    return absl::InternalError("the call is not open");
  }

  double arrival() const override { return arrival_; }

  // If the call has failed, Next says so.
  void Assign(std::span<const int64_t> indices) override {
    v1::FetchRequest request;
    request.mutable_indices()->Add(indices.begin(), indices.end());
    const std::lock_guard lock(writing_);
    if (!is_finished_) fetch_->Write(request);
  }

  v1::StreamReport report() override {
    const std::lock_guard lock(reporting_);
    return report_;
  }

  void Cancel() override {
    is_cancelled_ = true;
    context_.TryCancel();
    const std::lock_guard lock(reporting_);
    if (socket_ != nullptr) socket_->Shut();
  }

 private:
  bool ReadFromCall(v1::StreamResponse& response) {
    return is_fetch_ ? fetch_->Read(&response) : stream_->Read(&response);
  }

  // Returns false if the response socket ends before all of a response has come.
  bool ReceiveResponseBytes() {
    int64_t size = 0;
    if (!responses_->Receive(reinterpret_cast<char*>(&size), sizeof size)) return false;
    response_bytes_.resize(size);
    return responses_->Receive(response_bytes_.data(), size);
  }

  // Only gRPC notices a daemon that has frozen, and only while a thread reads from the call.
  void WatchCall() {
    call_read_ = std::async(std::launch::async, [this] {
      const bool has_response = ReadFromCall(call_response_);
      responses_->Shut();
      return has_response;
    });
  }

  // Reads the next response. If there is none, it sets `end_` and returns false.
  bool Read() {
    if (call_read_.valid()) {
      if (ReceiveResponseBytes()) {
        if (response_.ParseFromString(response_bytes_)) return true;
        Fail(absl::InternalError("the daemon sent a malformed response"));
        return false;
      }
      const bool has_response = call_read_.get();
      response_ = std::move(call_response_);
      if (has_response) return true;
    } else if (ReadFromCall(response_)) {
      return true;
    }
    const std::lock_guard lock(writing_);
    is_finished_ = true;
    end_ = FromGrpc(is_fetch_ ? fetch_->Finish() : stream_->Finish(), context_);
    ShowProgress("");
    return false;
  }

  void Receive() {
    if (!Read()) return;
    arrival_ = MonotonicSeconds();
    const v1::Envelope& envelope = response_.envelope();
    if (envelope.has_header() && !assembler_) {
      header_ = envelope.header();
      const int64_t shared_bytes = header_.shared_memory_bytes();
      if (shared_bytes == 0) shared_memory_ = nullptr;
      if (shared_memory_ != nullptr && !shared_memory_->Accept(shared_bytes, responses_))
        return Fail(absl::InternalError("the daemon's shared memory did not arrive"));
      if (responses_ != nullptr) WatchCall();
      assembler_.emplace(header_.description().element_spec(), shared_memory_);
      if (!header_.data_socket_ticket().empty()) {
        const std::lock_guard lock(reporting_);
        socket_ = DataSocket::Connect(context_.peer(), header_.data_socket_ticket(),
                                      options_.silence_timeout);
      }
    }
    if (socket_ != nullptr) socket_->Claim();
    if (envelope.receipt() != 0 && shared_memory_ != nullptr)
      shared_memory_->Acknowledge(envelope.receipt());
    if (!envelope.batches().empty()) ShowProgress("");
    if (envelope.has_report()) {
      // A short stream's last report may come without a batch too, but is no sign of a wait.
      const bool is_waiting = envelope.batches().empty() && response_.payload().empty() &&
                              envelope.report().seconds() >= 1;
      const std::string& progress = envelope.report().progress();
      if (is_waiting && progress != report().progress()) ShowProgress(progress);
      const std::lock_guard lock(reporting_);
      report_ = envelope.report();
    }
    if (absl::Status status = assembler_ ? assembler_->Add(response_) : absl::OkStatus();
        !status.ok()) {
      Fail(status);
    }
  }

  void ReceiveFromSocket() {
    const absl::Status status = assembler_->AddFromSocket([this](char* bytes, int64_t size) {
      return socket_ != nullptr && socket_->Receive(bytes, size) ? absl::OkStatus()
                                                                 : ExplainLostSocket();
    });
    arrival_ = MonotonicSeconds();
    if (!status.ok()) Fail(status);
  }

  // A daemon that ends a stream early closes its socket, and gives the reason as the call's status.
  absl::Status ExplainLostSocket() {
    std::promise<void> has_ended;
    const std::jthread patience([this, ended = has_ended.get_future()] {
      if (ended.wait_for(Seconds(kLostSocketSeconds)) == std::future_status::timeout)
        context_.TryCancel();
    });
    while (Read()) {
    }
    has_ended.set_value();
    if (!end_->ok() && (is_cancelled_ || !absl::IsCancelled(*end_))) return *end_;
    return absl::UnavailableError("the stream's data socket was lost");
  }

  void ShowProgress(const std::string& text) {
    const bool was_shown = std::exchange(shows_progress_, !text.empty());
    if (options_.on_progress && (was_shown || shows_progress_)) options_.on_progress(text);
  }

  void Fail(const absl::Status& status) {
    context_.TryCancel();
    end_ = status;
  }

  absl::StatusOr<std::shared_ptr<grpc::Channel>> channel_;
  const ConnectOptions options_;
  const bool is_fetch_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReader<v1::StreamResponse>> stream_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::FetchRequest, v1::StreamResponse>> fetch_;
  v1::StreamResponse response_;
  double arrival_ = 0;
  v1::StreamHeader header_;
  std::shared_ptr<SharedMemoryReader> shared_memory_;
  std::optional<Assembler> assembler_;
  std::optional<absl::Status> end_;
  bool shows_progress_ = false;

  std::mutex writing_;
  bool is_finished_ = false;
  std::atomic<bool> is_cancelled_ = false;
  // Also guards the setting of `socket_`.
  std::mutex reporting_;
  std::unique_ptr<DataSocket> socket_;
  v1::StreamReport report_;

  std::unique_ptr<DataSocket> responses_;
  std::string response_bytes_;
  // What the call gives after the response socket has ended. Declared last, as it ends a thread
  // that uses the other members.
  v1::StreamResponse call_response_;
  std::future<bool> call_read_;
};

}  // namespace

std::shared_ptr<Call> Call::Make(Daemons& daemons, const std::string& address, bool is_fetch) {
  return std::make_shared<GrpcCall>(daemons, address, is_fetch);
}

}  // namespace feedline::client
