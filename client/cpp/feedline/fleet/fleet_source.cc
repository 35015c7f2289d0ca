// A stream that several daemons compute. This has the threads and calls; schedule.h decides.
#include <algorithm>
#include <condition_variable>
#include <list>

#include "feedline/fleet/batch_source.h"
#include "feedline/fleet/schedule.h"
#include "feedline/transport/call.h"

namespace feedline::client {
namespace {

// One daemon of the fleet. It has a thread, which opens its calls and receives its batches.
struct Member {
  std::string address;
  // Set from when a call starts to open until it is closed, which may be long after it has ended.
  std::shared_ptr<Call> call;
  bool is_open = false;
  bool has_tried = false;
  // It has left the fleet, and another member may have its address.
  bool is_removed = false;
  bool has_thread_ended = false;
  // The last report of a closed call.
  v1::StreamReport report;
  std::jthread thread;
};

int64_t BytesOf(const Batch& batch) {
  int64_t bytes = 0;
  for (const Value& leaf : batch.leaves) {
    for (const Tensor& part : leaf.parts) bytes += part.byte_size;
  }
  return bytes;
}

class FleetSource final : public BatchSource {
 public:
  FleetSource(std::shared_ptr<Daemons> daemons, const v1::StreamRequest& request,
              const v1::StreamHeader& header, Retry retry)
      : daemons_(std::move(daemons)),
        header_(header),
        retry_(std::move(retry)),
        request_(request),
        cursor_(header.cursor()),
        schedule_(header.next_index(), request.has_stride() ? request.stride() : 1,
                  request.offset(),
                  {header.consumed_ahead().begin(), header.consumed_ahead().end()},
                  header.description().execution().parallel_calls()) {}

  ~FleetSource() override {
    Cancel();
    for (Member& member : members_) member.thread.join();
  }

  absl::Status Start(const std::string& address, std::shared_ptr<Call> first) {
    Lock lock(mutex_);
    AddMember(address, std::move(first));
    FollowAddresses();
    // Waits for the others, so that one which sees other data fails the opening.
    changed_.wait_for(lock, Seconds(kGraceSeconds), [&] {
      return std::all_of(members_.begin(), members_.end(),
                         [](const Member& member) { return member.has_tried; });
    });
    has_begun_ = true;
    Assign();
    return schedule_.is_stopped() ? status_ : absl::OkStatus();
  }

  absl::StatusOr<std::optional<ReceivedBatch>> Next() override {
    Lock lock(mutex_);
    while (!schedule_.is_over()) {
      if (addresses_version_ != daemons_->version()) FollowAddresses();
      if (auto arrived = arrived_.extract(schedule_.next_index())) {
        cursor_ = arrived.mapped().cursor;
        retry_.BatchReceived();
        schedule_.BatchConsumed();
        Assign();
        return std::move(arrived.mapped());
      }
      const double start = MonotonicSeconds();
      const bool has_daemon = schedule_.has_workloads();
      changed_.wait_for(lock, Seconds(kPollSeconds));
      if (!has_daemon && retry_.Waited(MonotonicSeconds() - start) == Action::kGiveUp)
        return retry_.TimeoutError(last_failure_);
    }
    if (!status_.ok()) return status_;
    Finish(lock);
    return std::nullopt;
  }

  const v1::StreamHeader& header() const override { return header_; }

  std::vector<v1::StreamReport> reports() override {
    const Lock lock(mutex_);
    std::vector<v1::StreamReport> reports;
    for (const Member& member : members_)
      reports.push_back(member.is_open ? member.call->report() : member.report);
    return reports;
  }

  void Cancel() override {
    const Lock lock(mutex_);
    Stop(absl::CancelledError("the stream was cancelled"));
    for (Member& member : members_) Remove(member);
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  // Collects the daemons' last reports.
  void Finish(Lock& lock) {
    Send(schedule_.Finish());
    changed_.wait_for(lock, Seconds(kGraceSeconds), [&] { return !schedule_.has_workloads(); });
    for (Member& member : members_) Remove(member);
  }

  void FollowAddresses() {
    addresses_version_ = daemons_->version();
    std::vector<std::string> addresses = daemons_->addresses();
    members_.remove_if([](const Member& member) { return member.has_thread_ended; });
    for (Member& member : members_) {
      if (!member.is_removed && std::erase(addresses, member.address) == 0) Remove(member);
    }
    for (const std::string& address : addresses) AddMember(address, nullptr);
    Assign();
  }

  void AddMember(const std::string& address, std::shared_ptr<Call> open_call) {
    Member& member = members_.emplace_back(Member{address, std::move(open_call)});
    member.thread = std::jthread([this, &member] { Serve(member); });
  }

  Member& MemberAt(const std::string& address) {
    return *std::find_if(members_.begin(), members_.end(), [&](const Member& member) {
      return !member.is_removed && member.address == address;
    });
  }

  // The member's thread.
  void Serve(Member& member) {
    Lock lock(mutex_);
    while (!member.is_removed) {
      RunCall(member, lock);
      // A call that has ended is replaced only if the schedule rewinds its daemon.
      changed_.wait(lock, [&] { return member.call == nullptr; });
      changed_.wait_for(lock, Seconds(schedule_.ReopenDelay(member.address)),
                        [&] { return member.is_removed; });
    }
    member.has_thread_ended = true;
  }

  void RunCall(Member& member, Lock& lock) {
    const bool was_opened = member.call != nullptr;
    if (!was_opened) member.call = Call::Make(*daemons_, member.address, /*is_fetch=*/true);
    const std::shared_ptr<Call> call = member.call;
    const v1::StreamRequest request = WithOwnCursor(request_, cursor_);
    lock.unlock();
    const absl::Status opened = was_opened ? absl::OkStatus() : call->Open(request);
    lock.lock();
    member.has_tried = true;
    changed_.notify_all();
    if (member.call != call) return;
    if (!opened.ok()) {
      if (!IsTransient(opened)) Stop(WithAddress(member.address, opened));
      return Lose(member, opened);
    }
    member.is_open = true;
    schedule_.CallOpened(member.address, call->header().next_index());
    Assign();
    while (member.call == call) {
      lock.unlock();
      absl::StatusOr<std::optional<ReceivedBatch>> received = call->Next();
      lock.lock();
      if (member.call != call) return;
      if (IsTransient(received.status())) return Lose(member, received.status());
      if (!received.ok()) return End(member, received.status());
      std::optional<ReceivedBatch>& next = *received;
      if (!next) return End(member, absl::OkStatus());
      if (absl::Status status = OnBatch(member, *std::move(next)); !status.ok())
        return End(member, status);
    }
  }

  absl::Status OnBatch(const Member& member, ReceivedBatch received) {
    const int64_t index = received.batch.index;
    const int64_t bytes = BytesOf(received.batch);
    if (!schedule_.BatchReceived(member.address, index, bytes, member.call->arrival())) {
      return absl::InternalError("the daemon sent batch " + std::to_string(index) +
                                 ", which was not asked for");
    }
    arrived_.emplace(index, std::move(received));
    if (index == schedule_.next_index()) changed_.notify_all();
    return absl::OkStatus();
  }

  void End(const Member& member, const absl::Status& status) {
    if (schedule_.CallEnded(member.address)) status_ = status;
    Assign();
    changed_.notify_all();
  }

  void Stop(const absl::Status& status) {
    if (schedule_.Stop()) status_ = status;
    changed_.notify_all();
  }

  void Lose(Member& member, const absl::Status& cause) {
    last_failure_ = WithAddress(member.address, cause);
    schedule_.CallLost(member.address);
    CloseCall(member);
    Assign();
  }

  void Remove(Member& member) {
    if (std::exchange(member.is_removed, true)) return;
    schedule_.CallLost(member.address);
    CloseCall(member);
  }

  void CloseCall(Member& member) {
    if (std::exchange(member.is_open, false)) member.report = member.call->report();
    if (member.call != nullptr) std::exchange(member.call, nullptr)->Cancel();
    changed_.notify_all();
  }

  void Assign() {
    if (!has_begun_) return;
    Send(schedule_.Assign(MonotonicSeconds()));
    if (const std::optional<std::string> address = schedule_.Rewind())
      CloseCall(MemberAt(*address));
  }

  void Send(const std::vector<Assignment>& assignments) {
    for (const auto& [address, indices] : assignments) MemberAt(address).call->Assign(indices);
  }

  const std::shared_ptr<Daemons> daemons_;
  const v1::StreamHeader header_;
  Retry retry_;

  // Guards all that follows, and the members.
  std::mutex mutex_;
  std::condition_variable changed_;
  const v1::StreamRequest request_;
  // That of the latest batch consumed.
  absl::Cord cursor_;
  Schedule schedule_;
  std::map<int64_t, ReceivedBatch> arrived_;
  // What the stream ends with, once the schedule is over.
  absl::Status status_;
  absl::Status last_failure_;
  bool has_begun_ = false;
  int64_t addresses_version_ = 0;
  std::list<Member> members_;
};

}  // namespace

OpenedSource OpenFleetSource(const std::shared_ptr<Daemons>& daemons,
                             const v1::StreamRequest& request) {
  // So that the indices assigned ahead fit their type.
  constexpr int64_t kMaxStride = int64_t{1} << 32;
  if (request.stride() > kMaxStride) {
    return absl::InvalidArgumentError("stride is " + std::to_string(request.stride()) +
                                      "; with a fleet, use at most " + std::to_string(kMaxStride));
  }
  std::shared_ptr<Call> first;
  std::string first_address;
  Retry retry(daemons->retry_timeout());
  absl::Status status = daemons->TryEach(
      [&](const std::string& address) {
        first_address = address;
        first = Call::Make(*daemons, address, /*is_fetch=*/true);
        return first->Open(request);
      },
      retry);
  if (!status.ok()) return status;
  retry.set_timeout(daemons->retry_timeout());
  auto fleet = std::make_unique<FleetSource>(daemons, request, first->header(), std::move(retry));
  status = fleet->Start(first_address, std::move(first));
  if (!status.ok()) return status;
  return fleet;
}

}  // namespace feedline::client
