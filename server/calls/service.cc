#include "server/calls/service.h"

#include "core/base/interruption.h"
#include "core/tfdata/import.h"
#include "feedline/v1/service.grpc.pb.h"
#include "server/calls/bottleneck.h"
#include "server/calls/stream_call.h"
#include "server/transport/rpc.h"

namespace feedline {
namespace {

using Rpcs = v1::Feedline;

// Deletes itself when the call is done.
struct DescribeReactor final : grpc::ServerUnaryReactor {
  // This store and the loads show ThreadSanitizer an order that it can't see inside gRPC.
  DescribeReactor() { is_cancelled.store(false); }
  void OnCancel() override {
    if (!is_cancelled.load()) is_cancelled = true;
  }
  void OnDone() override {
    is_cancelled.load();
    delete this;
  }

  std::atomic<bool> is_cancelled = false;
};

// Stream and Fetch are raw, so that their replies can be framed by hand.
class Service final
    : public Rpcs::WithCallbackMethod_Describe<Rpcs::WithCallbackMethod_GetStatus<
          Rpcs::WithRawCallbackMethod_Stream<Rpcs::WithRawCallbackMethod_Fetch<Rpcs::Service>>>> {
 public:
  explicit Service(ServerState& state) : state_(state) {}

  grpc::ServerWriteReactor<grpc::ByteBuffer>* Stream(grpc::CallbackServerContext* context,
                                                     const grpc::ByteBuffer* request) override {
    return StartStreamCall(state_, *context, *request);
  }

  grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>* Fetch(
      grpc::CallbackServerContext* context) override {
    return StartFetchCall(state_, *context);
  }

  grpc::ServerUnaryReactor* Describe(grpc::CallbackServerContext* context,
                                     const v1::DescribeRequest* request,
                                     v1::Description* reply) override {
    auto* const reactor = new DescribeReactor;
    if (request->has_stream_id()) {
      reactor->Finish(ToGrpc(DescribeStream(*context, request->stream_id(), *reply), *context));
    } else if (const Status status = StartPlanning(*context, request->pipeline(), *reply, *reactor);
               !status.ok()) {
      reactor->Finish(ToGrpc(status, *context));
    }
    return reactor;
  }

  grpc::ServerUnaryReactor* GetStatus(grpc::CallbackServerContext* context,
                                      const v1::StatusRequest* /*request*/,
                                      v1::DaemonStatus* reply) override {
    grpc::ServerUnaryReactor* const reactor = context->DefaultReactor();
    reactor->Finish(ToGrpc(FillStatus(*context, *reply), *context));
    return reactor;
  }

 private:
  Status DescribeStream(const grpc::CallbackServerContext& context, uint64_t id,
                        v1::Description& reply) {
    FL_ASSIGN_OR_RETURN(const Grant grant, Authenticate(state_.tenants, context));
    for (const auto& open : state_.calls.OpenStreams(grant)) {
      if (open->id != id) continue;
      reply = open->description;
      return OkStatus();
    }
    return NotFound("no stream {} is open; `feedline status` lists those that are", id);
  }

  // On success, `reactor` is finished later. On failure, the caller must finish it.
  Status StartPlanning(grpc::CallbackServerContext& context, const v1::Pipeline& pipeline,
                       v1::Description& reply, DescribeReactor& reactor) {
    FL_ASSIGN_OR_RETURN(const Grant grant, Authenticate(state_.tenants, context));
    FL_ASSIGN_OR_RETURN(auto ticket, state_.admission.Admit(grant.tenant, state_.runtime));
    const auto describe = [this, grant, &reactor, &pipeline, &reply]() -> Status {
      const Interruption interruption(reactor.is_cancelled);
      FL_RETURN_IF_ERROR(Interruption::Check());
      FL_ASSIGN_OR_RETURN(
          Plan plan,
          tfdata::ImportAndPlan(pipeline, grant.tenant->roots, state_.runtime.settings,
                                {.python = grant.tenant->python, .memory = grant.tenant->memory}));
      reply = std::move(plan.description);
      return OkStatus();
    };
    state_.RunBlocking(*grant.tenant,
                       [describe, &context, &reactor, ticket = std::move(ticket)]() mutable {
                         const Status status = CatchExceptions(describe);
                         ticket = nullptr;
                         reactor.Finish(ToGrpc(status, context));
                       });
    return OkStatus();
  }

  Status FillStatus(const grpc::CallbackServerContext& context, v1::DaemonStatus& reply) {
    FL_ASSIGN_OR_RETURN(const Grant grant, Authenticate(state_.tenants, context));
    reply.set_version(FEEDLINE_VERSION);
    reply.set_threads(state_.runtime.settings.threads);
    reply.set_memory_bytes(state_.runtime.memory->used());
    reply.set_draining(state_.calls.draining());
    for (const auto& open : state_.calls.OpenStreams(grant)) {
      v1::DaemonStatus::OpenStream& stream = *reply.add_streams();
      stream.set_stream_id(open->id);
      stream.set_peer(open->peer);
      stream.set_token(open->tenant->rights.name);
      stream.set_dataset(open->dataset);
      *stream.mutable_element_spec() = open->description.element_spec();
      *stream.mutable_report() = open->Report();
      stream.set_bottleneck(NameBottleneck(stream.report()));
    }
    return OkStatus();
  }

  ServerState& state_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeService(ServerState& state) {
  return std::make_unique<Service>(state);
}

}  // namespace feedline
