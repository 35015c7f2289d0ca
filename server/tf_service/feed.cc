#include "server/tf_service/feed.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/hash.h"
#include "server/tf_service/element.h"

namespace feedline::tfservice {

// A trainer asks for one element at a time, so a request is a receipt for the previous element. A
// request on a new connection is not, since the reply may have been lost with the old connection.
void Feed::Read(int64_t client, CallPtr call, Turn turn) {
  const uint64_t trainer = Hash(call->peer(), client);
  Update([&](Actions&) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (consumers_ > 0) {
      int64_t& latest = rounds_[turn.consumer];
      latest = std::max(latest, turn.round);
    }
    if (backlog_.TakeReceipt(trainer)) WriteProgress();
    readers_.push_back({std::move(call), turn, trainer});
  });
}

void Feed::CloseStream() {
  Update([this](Actions&) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (readers_.empty()) lifecycle_.End(Cancelled("no trainer reads it"));
  });
}

void Feed::Retire(const Status& why) {
  Update([&](Actions&) ABSL_NO_THREAD_SAFETY_ANALYSIS { retired_ = why; });
  progress_.Remove();
}

FeedPosition Feed::Position() {
  const Lock lock(mutex_);
  FeedPosition position = backlog_.Position();
  position.set_bytes_sent(bytes_sent_);
  return position;
}

bool Feed::IsAtRest() {
  const Lock lock(mutex_);
  return lifecycle_.id() == 0;
}

bool Feed::IsFinished() {
  const Lock lock(mutex_);
  return backlog_.is_finished();
}

std::shared_ptr<const OpenStream> Feed::open_stream() {
  const Lock lock(mutex_);
  return lifecycle_.stream();
}

// Only a daemon that is draining aborts calls, and Update deals with that.
void Feed::Abort(const Status& /*status*/) { Pump(); }

void Feed::Review() {
  Update([this](Actions& actions) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (const Status status = lifecycle_.Review(/*is_awaited=*/!readers_.empty()); !status.ok())
      Fail(status, actions);
  });
}

void Feed::Pump() {
  Update([](Actions&) {});
}

void Feed::Update(const std::function<void(Actions&)>& change) {
  const auto self = shared_from_this();
  Actions actions;
  {
    const Lock lock(mutex_);
    std::erase_if(readers_, [](const Reader& reader) { return reader.call->is_over().load(); });
    change(actions);
    if (context_.state.calls.draining()) {
      DeferAll(actions);
    } else if (!retired_.ok()) {
      FailAll(retired_, actions);
      lifecycle_.End(Cancelled("its job is over"));
    }
    consumers_ > 0 ? ServeRound(actions) : ServeInOrder(actions);
    if (lifecycle_.stream() != nullptr)
      lifecycle_.stream()->SetEmpty(!readers_.empty(), MonotonicNanos());
    if (lifecycle_.id() != 0 && lifecycle_.stream() == nullptr && !is_opening_ &&
        !backlog_.has_dispatched()) {
      backlog_ = Backlog(backlog_.Position());
      progress_.Close();
      lifecycle_.Unregister();
    }
  }
  for (const std::function<void()>& action : actions) action();
}

// An element whose reply could not be sent goes to the next trainer that asks.
void Feed::ServeInOrder(Actions& actions) {
  while (!readers_.empty()) {
    const CallPtr call = readers_.front().call;
    if (const std::optional<int64_t> index = backlog_.Dispatch(readers_.front().trainer)) {
      const auto settle = [self = shared_from_this(), index](bool was_sent) {
        self->Update([&](Actions&) ABSL_NO_THREAD_SAFETY_ANALYSIS {
          self->backlog_.Settle(*index, was_sent);
          if (!was_sent) self->WriteProgress();
        });
      };
      const grpc::ByteBuffer& message = *backlog_.Find(*index);
      CountSent(message);
      actions.emplace_back([call, message, settle] { call->Reply(message, settle); });
    } else if (backlog_.has_ended()) {
      // A trainer that has seen the end does not ask again, so wait in case another reply fails and
      // its element must be sent again.
      if (backlog_.has_dispatched()) return;
      actions.emplace_back([call] { call->Reply(EncodeEnd(), nullptr); });
    } else if (Take(actions)) {
      continue;
    } else {
      return;
    }
    readers_.pop_front();
  }
}

// A round is served once all consumers have asked for it. Asking for the next round is the receipt
// for this one, so until then this one can be asked for again.
void Feed::ServeRound(Actions& actions) {
  std::optional<int64_t> round;
  if (std::ssize(rounds_) == consumers_) {
    round = kInt64Max;
    for (const auto& [consumer, latest] : rounds_) round = std::min(*round, latest);
    backlog_.SettleBefore(SaturatingMultiply(*round, consumers_));
  }
  for (size_t i = 0; i < readers_.size();) {
    const CallPtr call = readers_[i].call;
    const Turn turn = readers_[i].turn;
    const int64_t index = SaturatingAdd(SaturatingMultiply(turn.round, consumers_), turn.consumer);
    if (backlog_.WasSent(index)) {
      const Status status = FailedPrecondition(
          "consumer {} asks for round {}, which is over. To start again, use another job_name",
          turn.consumer, turn.round);
      actions.emplace_back([call, status] { call->Fail(status); });
    } else if (!round || turn.round > *round) {
      ++i;
      continue;
    } else if (const grpc::ByteBuffer* message = backlog_.Find(index)) {
      CountSent(*message);
      actions.emplace_back([call, message = *message] { call->Reply(message, nullptr); });
    } else {
      i += Take(actions) ? 0 : 1;
      continue;
    }
    readers_.erase(readers_.begin() + static_cast<int64_t>(i));
  }
}

bool Feed::Take(Actions& actions) {
  if (lifecycle_.stream() == nullptr) {
    if (!is_opening_) StartOpening(actions);
    return false;
  }
  Delivery delivery = lifecycle_.stream()->stream->Take(/*max_bytes=*/1, /*max_batches=*/1);
  if (!delivery.batches.empty()) {
    Batch& batch = delivery.batches[0];
    const std::vector<LeafSpec>* const leaves = &leaves_;
    const StatusOr<grpc::ByteBuffer> message =
        CatchExceptions([&] { return EncodeElement(batch, *leaves); });
    if (message.ok()) {
      backlog_.Add(*message, batch.cursor.Whole());
      return true;
    }
    delivery.end = message.status();
  }
  if (!delivery.end) {
    if (delivery.is_gathering) context_.state.waker.WakeSoon(lifecycle_.id(), Waking());
    return false;
  }
  if (delivery.end->ok() && consumers_ > 0) {
    delivery.end = FailedPrecondition(
        "the dataset has ended, and coordinated reads need one that never does. Add repeat()");
  }
  lifecycle_.End(*delivery.end);
  // A failure is not remembered. A later read reopens the stream, and meets the error again.
  delivery.end->ok() ? backlog_.AddEnd() : FailAll(*delivery.end, actions);
  return delivery.end->ok();
}

void Feed::StartOpening(Actions& actions) {
  lifecycle_.Begin(shared_from_this(), readers_.front().call->peer());
  if (const Status admitted = lifecycle_.Admit(); !admitted.ok()) {
    context_.state.calls.draining() ? DeferAll(actions) : Fail(admitted, actions);
    return;
  }
  is_opening_ = true;
  const auto done = [self = shared_from_this()](const Status& status) {
    self->Update([&](Actions& later) ABSL_NO_THREAD_SAFETY_ANALYSIS {
      self->is_opening_ = false;
      if (!status.ok() && !self->lifecycle_.is_released()) self->Fail(status, later);
    });
  };
  lifecycle_.StartPlanning([this, cursor = backlog_.cursor()] { return Open(cursor); }, done);
}

Status Feed::Open(const std::string& cursor) {
  ServerState& state = context_.state;
  FL_ASSIGN_OR_RETURN(Dataset::Prepared prepared, dataset_->Prepare(context_, pass_, cursor));
  Plan& plan = prepared.plan;
  if (consumers_ > 0 && plan.description.cardinality() >= 0) {
    return FailedPrecondition(
        "the dataset is finite, and coordinated reads need one that never ends. Add repeat()");
  }
  FL_ASSIGN_OR_RETURN(auto stream, Stream::Open(state.runtime, std::move(prepared.spec), Waking()));
  // Coordinated reads need no progress file: each names its round, so a restart repeats nothing.
  if (consumers_ == 0) OpenProgress(*stream);

  const Lock lock(mutex_);
  if (lifecycle_.Attach(std::move(plan), std::move(stream), dataset_->id()))
    leaves_ = std::move(prepared.leaves);
  return OkStatus();
}

void Feed::OpenProgress(const Stream& stream) {
  {
    const Lock lock(mutex_);
    if (progress_.is_open()) return;
  }
  FeedPosition position = Position();
  // The first cursor identifies the data, so that a restart refuses to continue in data that has
  // changed.
  if (position.cursor().empty()) position.set_cursor(stream.first_cursor());
  ProgressFile::Handle handle = progress_.Create(position);
  {
    const Lock lock(mutex_);
    if (retired_.ok()) return progress_.Open(std::move(handle));
  }
  progress_.Remove();
}

void Feed::WriteProgress() {
  if (!progress_.is_open()) return;
  FeedPosition counts = backlog_.Receipts();
  counts.set_bytes_sent(bytes_sent_);
  progress_.Write(counts);
}

void Feed::DeferAll(Actions& actions) {
  lifecycle_.End(Unavailable("the daemon is shutting down"));
  for (const Reader& reader : std::exchange(readers_, {}))
    actions.emplace_back([call = reader.call] { call->Defer(); });
}

void Feed::FailAll(const Status& status, Actions& actions) {
  for (const Reader& reader : std::exchange(readers_, {}))
    actions.emplace_back([call = reader.call, status] { call->Fail(status); });
}

void Feed::Fail(const Status& status, Actions& actions) {
  lifecycle_.End(status);
  FailAll(status, actions);
}

void Feed::CountSent(const grpc::ByteBuffer& message) {
  const auto bytes = static_cast<int64_t>(message.Length());
  bytes_sent_ += bytes;
  if (lifecycle_.stream() == nullptr) return;
  ++lifecycle_.stream()->batches_sent;
  lifecycle_.stream()->bytes_over_grpc += bytes;
}

std::function<void()> Feed::Waking() {
  return [feed = weak_from_this()] {
    if (const auto self = feed.lock()) self->Pump();
  };
}

}  // namespace feedline::tfservice
