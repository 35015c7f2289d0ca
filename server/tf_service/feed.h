#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "server/calls/call_lifecycle.h"
#include "server/tf_service/backlog.h"
#include "server/tf_service/call.h"
#include "server/tf_service/dataset.h"
#include "server/tf_service/progress.h"

namespace feedline::tfservice {

// Hands each element of one pass to one of the trainers that ask. The stream is open only while
// trainers read it. Otherwise the feed is *at rest*, and holds only a position. Thread-safe, and
// only Retire blocks.
class Feed final : public StreamCall, public std::enable_shared_from_this<Feed> {
 public:
  // Identifies one coordinated read, in which each consumer takes one element in each round.
  struct Turn {
    int64_t consumer = 0;
    int64_t round = 0;
  };

  // `consumers` is 0 unless reads are coordinated.
  Feed(ServiceContext context, std::shared_ptr<const Dataset> dataset, Pass pass, int64_t consumers,
       const FeedPosition& position, ProgressFile progress)
      : context_(std::move(context)),
        dataset_(std::move(dataset)),
        pass_(pass),
        consumers_(consumers),
        progress_(std::move(progress)),
        backlog_(position),
        bytes_sent_(position.bytes_sent()),
        lifecycle_(context_.state, context_.tenant) {}

  // `turn` is ignored unless reads are coordinated.
  void Read(int64_t client, CallPtr call, Turn turn);
  // Closes the stream, unless a trainer is waiting for it. The next Read opens it again.
  void CloseStream();
  // Closes the stream for good, and removes the progress file. Later reads fail with `why`.
  void Retire(const Status& why);

  FeedPosition Position();
  bool IsFinished();
  bool IsAtRest();

  std::shared_ptr<const OpenStream> open_stream() override;
  void Abort(const Status& status) override;
  void Review() override;

 private:
  struct Reader {
    CallPtr call;
    Turn turn;
    // A hash of the client's id and its connection.
    uint64_t trainer;
  };
  // Work to be done after the lock has been released.
  using Actions = std::vector<std::function<void()>>;

  // Runs `change` under the lock, and then does all that has become due.
  void Update(const std::function<void(Actions&)>& change);
  void Pump();
  void ServeInOrder(Actions& actions) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ServeRound(Actions& actions) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Takes the stream's next element, or starts to open the stream. Returns whether the backlog got
  // an element or the end.
  bool Take(Actions& actions) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void StartOpening(Actions& actions) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Status Open(const std::string& cursor);
  void OpenProgress(const Stream& stream) ABSL_LOCKS_EXCLUDED(mutex_);
  void WriteProgress() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Asks the waiting trainers to try again, which they do until another daemon answers.
  void DeferAll(Actions& actions) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void FailAll(const Status& status, Actions& actions) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Fail(const Status& status, Actions& actions) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void CountSent(const grpc::ByteBuffer& message) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::function<void()> Waking();

  const ServiceContext context_;
  const std::shared_ptr<const Dataset> dataset_;
  const Pass pass_;
  const int64_t consumers_;

  // Taken before the stream's lock, and the call table's.
  Mutex mutex_;
  // Open from when the stream opens until the feed is at rest. All its methods but Create and
  // Remove need `mutex_`.
  ProgressFile progress_;
  Backlog backlog_ ABSL_GUARDED_BY(mutex_);
  int64_t bytes_sent_ ABSL_GUARDED_BY(mutex_);
  Status retired_ ABSL_GUARDED_BY(mutex_);
  std::deque<Reader> readers_ ABSL_GUARDED_BY(mutex_);
  // For each consumer, the latest round that it has asked for.
  std::map<int64_t, int64_t> rounds_ ABSL_GUARDED_BY(mutex_);
  // Keeps the feed in the CallTable from the first read until the feed is at rest.
  CallLifecycle lifecycle_ ABSL_GUARDED_BY(mutex_);
  bool is_opening_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<LeafSpec> leaves_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace feedline::tfservice
