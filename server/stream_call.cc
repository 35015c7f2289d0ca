#include "server/stream_call.h"

#include <malloc.h>

#include <set>

#include <grpcpp/impl/codegen/proto_utils.h>
#include <spdlog/spdlog.h>

#include "core/base/clock.h"
#include "core/plan/request.h"
#include "core/tfdata/import.h"
#include "server/framer.h"

namespace feedline {
namespace {

constexpr int64_t kReportNanos = 1'000'000'000;
constexpr int64_t kMaxBatchesPerTake = 1024;

// One write is under way at a time, and batches are taken only when it is done. So a slow trainer
// holds one message, the stream's read-ahead, and no thread.
class Reactor final : public grpc::ServerWriteReactor<grpc::ByteBuffer>,
                      public StreamCall,
                      public std::enable_shared_from_this<Reactor> {
 public:
  Reactor(Shared& shared, const std::string& peer) : shared_(shared), peer_(Printable(peer)) {}

  void Start(const grpc::ByteBuffer& request) {
    id_ = shared_.calls.Add(shared_from_this());
    if (shared_.calls.draining())
      return Abort(absl::UnavailableError("the daemon is shutting down, and opens no new streams"));
    shared_.RunBlocking([self = shared_from_this(), request = request]() mutable {
      const Status status = Guarded([&] { return self->Open(request); });
      status.ok() ? self->Pump() : self->Abort(status);
    });
  }

  std::shared_ptr<const OpenStream> open_stream() override {
    const Lock lock(mutex_);
    return open_;
  }

  void Abort(const Status& status) override {
    {
      const Lock lock(mutex_);
      if (aborted_) return;
      aborted_ = true;
      end_ = status;
      if (open_ != nullptr) open_->stream->Cancel();
    }
    Pump();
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

  void OnCancel() override {
    Abort(absl::CancelledError("the client cancelled the stream or went away"));
  }

  void OnDone() override {
    {
      const Lock lock(mutex_);
      aborted_ = true;
      if (open_ != nullptr) open_->stream->Cancel();
      open_ = nullptr;
      framer_ = {};
    }
    // An idle daemon gives its heap back. Removing the call may destroy it.
    if (shared_.calls.Remove(id_) == 0) malloc_trim(0);
  }

 private:
  Status Open(grpc::ByteBuffer& bytes) {
    v1::StreamRequest request;
    if (!grpc::SerializationTraits<v1::StreamRequest>::Deserialize(&bytes, &request).ok()) {
      return InvalidArgument("the request is not a feedline.v1.StreamRequest");
    }
    FL_ASSIGN_OR_RETURN(Plan plan, tfdata::ImportAndPlan(request.pipeline(), shared_.roots,
                                                         shared_.runtime.settings));
    FL_ASSIGN_OR_RETURN(StreamSpec spec, ResolveRequest(request, *shared_.roots, plan));
    v1::StreamHeader header;
    header.set_stream_id(id_);
    header.set_seed(spec.identity.seed);
    *header.mutable_description() = plan.description;
    const auto on_ready = [call = weak_from_this()] {
      if (const auto self = call.lock()) self->Pump();
    };
    FL_ASSIGN_OR_RETURN(auto stream, Stream::Open(shared_.runtime, std::move(spec), on_ready));
    header.set_cursor(stream->first_cursor());
    const std::string& dataset = plan.options.dataset_name();
    spdlog::info("stream {} opened by {}{}: {}", id_, peer_,
                 dataset.empty() ? "" : " for " + Printable(dataset),
                 Printable(plan.element.ToString(), 200));

    const Lock lock(mutex_);
    if (aborted_) return OkStatus();
    open_.reset(new OpenStream{id_, peer_, std::move(plan.description), std::move(plan.node_ids),
                               std::move(stream)});
    header_ = std::move(header);
    reported_nanos_ = MonotonicNanos();
    return OkStatus();
  }

  // Starts the next write, or finishes the call, if either is due. Called from any thread.
  void Pump() {
    std::optional<Status> finish;
    {
      const Lock lock(mutex_);
      if (writing_ || finished_) return;
      writing_ = PrepareMessage();
      finished_ = !writing_ && end_.has_value();
      if (!writing_ && !finished_) return;
      if (finished_) finish = end_;
    }
    if (!finish) return StartWrite(&message_);
    const bool is_fault = !finish->ok() && !absl::IsCancelled(*finish);
    spdlog::log(is_fault ? spdlog::level::warn : spdlog::level::info, "stream {} ended: {}", id_,
                finish->ok() ? "complete" : Printable(CodeAndMessage(*finish)));
    Finish(ToGrpc(*finish));
  }

  bool PrepareMessage() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (aborted_ || open_ == nullptr || sent_last_) return false;
    if (framer_.empty() && !end_) {
      Delivery delivery = open_->stream->Take(Framer::kMessageBytes, kMaxBatchesPerTake);
      open_->batches_sent += std::ssize(delivery.batches);
      framer_.Add(std::move(delivery.batches));
      end_ = delivery.end;
    }
    v1::Envelope envelope;
    if (header_) *envelope.mutable_header() = *std::exchange(header_, std::nullopt);
    sent_last_ = end_ && framer_.empty();
    const int64_t news = open_->stream->resources().statistics.news();
    if (sent_last_ || news != reported_news_ || MonotonicNanos() - reported_nanos_ > kReportNanos) {
      *envelope.mutable_report() = open_->Report();
      if (news != reported_news_) LogChoices(envelope.report());
      reported_news_ = news;
      reported_nanos_ = MonotonicNanos();
    }
    if (framer_.empty() && !envelope.has_header() && !envelope.has_report()) return false;
    message_ = framer_.Next(std::move(envelope));
    return true;
  }

  // Each input's failure once, since every pass would repeat it.
  void LogChoices(const v1::StreamReport& report) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    for (const v1::ChoiceReport& choice : report.choices()) {
      for (const v1::ChoiceReport::Input& input : choice.inputs()) {
        if (input.error().empty() || !logged_failures_.emplace(choice.node(), input.name()).second)
          continue;
        spdlog::warn(R"(stream {}: "{}" dropped its input "{}": {})", id_, Printable(choice.node()),
                     Printable(input.name()), input.error());
      }
    }
  }

  Shared& shared_;
  const std::string peer_;
  uint64_t id_ = 0;
  // gRPC's while `writing_`.
  grpc::ByteBuffer message_;

  // Taken before the stream's lock.
  Mutex mutex_;
  std::shared_ptr<OpenStream> open_ ABSL_GUARDED_BY(mutex_);
  std::optional<v1::StreamHeader> header_ ABSL_GUARDED_BY(mutex_);
  Framer framer_ ABSL_GUARDED_BY(mutex_);
  // The call's status, once what the framer holds has been sent.
  std::optional<Status> end_ ABSL_GUARDED_BY(mutex_);
  bool aborted_ ABSL_GUARDED_BY(mutex_) = false;
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool sent_last_ ABSL_GUARDED_BY(mutex_) = false;
  bool finished_ ABSL_GUARDED_BY(mutex_) = false;
  int64_t reported_news_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t reported_nanos_ ABSL_GUARDED_BY(mutex_) = 0;
  std::set<std::pair<std::string, std::string>> logged_failures_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

grpc::ServerWriteReactor<grpc::ByteBuffer>* StartStreamCall(Shared& shared,
                                                            const grpc::ByteBuffer& request,
                                                            const std::string& peer) {
  const auto reactor = std::make_shared<Reactor>(shared, peer);
  reactor->Start(request);
  return reactor.get();
}

}  // namespace feedline
