#include "server/calls/stream_call.h"

#include <malloc.h>

#include <set>

#include <spdlog/spdlog.h>

#include "core/base/clock.h"
#include "server/calls/call_lifecycle.h"
#include "server/calls/encoder.h"
#include "server/calls/open_request.h"
#include "server/transport/rpc.h"

namespace feedline {
namespace {

constexpr int64_t kReportNanos = 1'000'000'000;

// Serves a Stream or Fetch call. Only one write is under way at a time, and batches are taken only
// when it is done. So a slow trainer ties up one message and the batches that were read ahead, but
// no thread.
template <typename GrpcReactor>
class Reactor : public GrpcReactor,
                public StreamCall,
                public std::enable_shared_from_this<Reactor<GrpcReactor>> {
 public:
  Reactor(ServerState& state, grpc::CallbackServerContext& context)
      : state_(state),
        context_(context),
        grant_(Authenticate(state.tenants, context)),
        lifecycle_(state, grant_.ok() ? grant_->tenant : nullptr) {}

  // Returns whether the call may go on.
  bool Admit() {
    Status status;
    {
      const Lock lock(mutex_);
      lifecycle_.Begin(this->shared_from_this(), Printable(context_.peer()));
      status = grant_.ok() ? lifecycle_.Admit() : grant_.status();
    }
    if (!status.ok()) Abort(status);
    return status.ok();
  }

  // Runs `open` on a thread that may block.
  void Start(std::function<Status()> open) {
    const Lock lock(mutex_);
    lifecycle_.StartPlanning(std::move(open),
                             [self = this->shared_from_this()](const Status& status) {
                               status.ok() ? self->Pump() : self->Abort(status);
                             });
  }

  std::shared_ptr<const OpenStream> open_stream() override {
    const Lock lock(mutex_);
    return lifecycle_.stream();
  }

  void Abort(const Status& status) override {
    {
      const Lock lock(mutex_);
      if (aborted_) return;
      aborted_ = true;
      end_ = status;
      Release();
    }
    Pump();
  }

  void Review() override {
    // The error is transient, so that a client opens the stream again with its new token.
    if (grant_.ok() && !state_.tenants.StillHolds(*grant_))
      return Abort(Unavailable("the stream's token has changed"));
    Status status;
    bool is_awaited = false;
    {
      const Lock lock(mutex_);
      const auto& open = lifecycle_.stream();
      is_awaited = open != nullptr && open->empty_since != 0 && !IsWriting();
      status = lifecycle_.Review(is_awaited);
    }
    if (!status.ok()) return Abort(status);
    // Sends a waiting trainer a report of the progress.
    if (is_awaited) Pump();
  }

  void OnWriteDone(bool ok) override {
    if (!ok) OnCancel();
    {
      const Lock lock(mutex_);
      message_.Clear();
      writing_ = false;
    }
    Pump();
  }

  void OnCancel() override { Abort(Cancelled("the client cancelled the stream or went away")); }

  void OnDone() override {
    size_t calls_left = 0;
    {
      // The CallTable may hold the last reference, which Unregister drops.
      const auto self = this->shared_from_this();
      const Lock lock(mutex_);
      aborted_ = true;
      Release();
      calls_left = lifecycle_.Unregister();
    }
    // An idle daemon returns its free heap to the system.
    if (calls_left == 0) malloc_trim(0);
  }

  Status Open(const v1::StreamRequest& request, bool is_assigned) {
    const std::function<void()> on_ready = [call = this->weak_from_this()] {
      if (const auto self = call.lock()) self->Pump();
    };
    FL_ASSIGN_OR_RETURN(OpenedRequest opened, OpenRequest(request, is_assigned, *grant_->tenant,
                                                          state_.runtime, on_ready));
    auto& [plan, header, stream] = opened;
    header.set_cursor(stream->first_cursor());
    std::unique_ptr<SharedMemoryWriter> writer;
    if (request.has_rendezvous()) {
      FL_ASSIGN_OR_RETURN(writer, SharedMemoryWriter::Connect(request.rendezvous(), state_.runtime,
                                                              state_.waker, on_ready));
    }
    if (writer != nullptr) header.set_shared_memory_bytes(writer->memory()->size());
    std::shared_ptr<DataSocket> socket;
    if (request.wants_data_socket() && writer == nullptr && HasDataSockets(state_.settings)) {
      socket = std::make_shared<DataSocket>(state_.runtime.io, state_.waker, on_ready);
      header.set_data_socket_ticket(state_.tickets.Issue(socket));
    }
    const Lock lock(mutex_);
    if (!lifecycle_.Attach(std::move(plan), std::move(stream))) return OkStatus();
    const uint64_t id = lifecycle_.id();
    header.set_stream_id(id);
    header_ = std::move(header);
    const auto wake_soon = [this, id, on_ready] { state_.waker.WakeSoon(id, on_ready); };
    encoder_ = std::make_unique<Encoder>(lifecycle_.stream(), request, std::move(writer),
                                         std::move(socket), wake_soon);
    reported_nanos_ = MonotonicNanos();
    return OkStatus();
  }

 protected:
  // Runs `start`, which begins an operation of gRPC's, unless the call has been finished.
  void UnlessFinished(const std::function<void()>& start) {
    const Lock lock(mutex_);
    if (!finished_) start();
  }

  // Writes what is due, and finishes the call if that is. Called from any thread.
  void Pump() {
    while (WriteOrFinish()) {
      const Lock lock(mutex_);
      message_.Clear();
      writing_ = false;
    }
  }

 private:
  // Returns whether it has handed `message_` to the response socket, which leaves it free at once.
  bool WriteOrFinish() {
    std::optional<Status> finish;
    std::shared_ptr<OpenStream> open;
    std::shared_ptr<DataSocket> socket;
    int64_t start = 0;
    {
      const Lock lock(mutex_);
      if (finished_ || IsWriting()) return false;
      start = MonotonicNanos();
      const bool is_first = header_.has_value();
      writing_ = PrepareMessage();
      if (writing_) open = lifecycle_.stream();
      if (writing_ && !is_first) socket = encoder_->response_socket();
      finished_ = !writing_ && end_.has_value();
      if (!writing_ && !finished_) return false;
      if (finished_) {
        finish = end_;
        Release();
        lifecycle_.End(*end_);
      }
    }
    if (finish) {
      this->Finish(ToGrpc(*finish, context_));
      return false;
    }
    socket != nullptr ? socket->SendResponse(message_) : this->StartWrite(&message_);
    open->writer_nanos += MonotonicNanos() - start;
    return socket != nullptr;
  }

  // If the response socket has failed, the stream is aborted with its error.
  bool IsWriting() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (writing_) return true;
    const auto socket = encoder_ != nullptr ? encoder_->response_socket() : nullptr;
    const StatusOr<bool> is_sending = socket != nullptr ? socket->IsSending() : false;
    if (is_sending.ok()) return *is_sending;
    aborted_ = true;
    end_ = is_sending.status();
    return false;
  }

  // Frees everything but the message that is being written, which a stalled trainer may never read.
  void Release() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    lifecycle_.Release();
    encoder_.reset();
    framer_ = Framer();
  }

  bool PrepareMessage() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const OpenStream* const open = lifecycle_.stream().get();
    if (aborted_ || open == nullptr || sent_last_) return false;
    if (framer_.empty() && !end_) end_ = encoder_->Feed(framer_);
    if (!header_ && encoder_->awaits_answer()) return false;
    v1::Envelope envelope;
    envelope.set_receipt(encoder_->TakeReceipt());
    if (header_) *envelope.mutable_header() = *std::exchange(header_, std::nullopt);
    sent_last_ = end_ && framer_.empty();
    const int64_t news = open->stream->usage().statistics.news();
    if (sent_last_ || news != reported_news_ || MonotonicNanos() - reported_nanos_ > kReportNanos) {
      *envelope.mutable_report() = open->Report();
      if (news != reported_news_) LogChoices(envelope.report());
      lifecycle_.LogNewDamage();
      reported_news_ = news;
      reported_nanos_ = MonotonicNanos();
    }
    if (framer_.empty() && !envelope.has_header() && !envelope.has_report()) return false;
    message_ = framer_.Next(envelope);
    return true;
  }

  // Logs each input's failure only once, since every pass would repeat it.
  void LogChoices(const v1::StreamReport& report) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    for (const v1::ChoiceReport& choice : report.choices()) {
      for (const v1::ChoiceReport::Input& input : choice.inputs()) {
        if (input.error().empty() || !logged_failures_.emplace(choice.node(), input.name()).second)
          continue;
        spdlog::warn(R"(stream {}: "{}" dropped its input "{}": {})", lifecycle_.id(),
                     Printable(choice.node()), Printable(input.name()), input.error());
      }
    }
  }

  ServerState& state_;
  // Valid until the call has been finished.
  grpc::CallbackServerContext& context_;
  const StatusOr<Grant> grant_;
  // Belongs to the write that is under way while `writing_` is set.
  grpc::ByteBuffer message_;

  // Taken before the stream's lock.
  Mutex mutex_;
  CallLifecycle lifecycle_ ABSL_GUARDED_BY(mutex_);
  std::optional<v1::StreamHeader> header_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<Encoder> encoder_ ABSL_GUARDED_BY(mutex_);
  Framer framer_ ABSL_GUARDED_BY(mutex_);
  // The status to finish the call with, once the framer's batches have been sent.
  std::optional<Status> end_ ABSL_GUARDED_BY(mutex_);
  bool aborted_ ABSL_GUARDED_BY(mutex_) = false;
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool sent_last_ ABSL_GUARDED_BY(mutex_) = false;
  bool finished_ ABSL_GUARDED_BY(mutex_) = false;
  int64_t reported_news_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t reported_nanos_ ABSL_GUARDED_BY(mutex_) = 0;
  std::set<std::pair<std::string, std::string>> logged_failures_ ABSL_GUARDED_BY(mutex_);
};

// One read is under way at a time, and the next begins once its message has been dealt with.
class FetchReactor final
    : public Reactor<grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>> {
 public:
  using Reactor::Reactor;

  void Read() {
    UnlessFinished([this] { StartRead(&request_); });
  }

  void OnReadDone(bool ok) override {
    if (std::exchange(is_first_, false)) {
      if (!ok) return Abort(BadSpec("the call has no FetchRequest"));
      return Start([this] { return Receive(/*opens=*/true); });
    }
    if (!ok) return;
    if (const Status status = CatchExceptions([&] { return Receive(/*opens=*/false); });
        !status.ok())
      Abort(status);
  }

 private:
  Status Receive(bool opens) {
    FL_ASSIGN_OR_RETURN(const auto request, Parse<v1::FetchRequest>(request_));
    if (request.has_open() != opens)
      return BadSpec("the first FetchRequest must have `open`, and no later one may");
    if (opens) FL_RETURN_IF_ERROR(Open(request.open(), /*is_assigned=*/true));
    if (const auto open = open_stream())
      FL_RETURN_IF_ERROR(open->stream->Assign(
          {request.indices().data(), static_cast<size_t>(request.indices().size())}));
    request_.Clear();
    Read();
    // From here on the trainer may be waiting.
    Pump();
    return OkStatus();
  }

  grpc::ByteBuffer request_;
  bool is_first_ = true;
};

}  // namespace

grpc::ServerWriteReactor<grpc::ByteBuffer>* StartStreamCall(ServerState& state,
                                                            grpc::CallbackServerContext& context,
                                                            const grpc::ByteBuffer& request) {
  const auto reactor =
      std::make_shared<Reactor<grpc::ServerWriteReactor<grpc::ByteBuffer>>>(state, context);
  if (!reactor->Admit()) return reactor.get();
  reactor->Start([&call = *reactor, request]() -> Status {
    FL_ASSIGN_OR_RETURN(const auto parsed, Parse<v1::StreamRequest>(request));
    return call.Open(parsed, /*is_assigned=*/false);
  });
  return reactor.get();
}

grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>* StartFetchCall(
    ServerState& state, grpc::CallbackServerContext& context) {
  const auto reactor = std::make_shared<FetchReactor>(state, context);
  if (reactor->Admit()) reactor->Read();
  return reactor.get();
}

}  // namespace feedline
