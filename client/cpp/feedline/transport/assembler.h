#pragma once

#include <deque>
#include <optional>
#include <vector>

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>
#include <absl/strings/cord.h>

#include "feedline/batch.h"
#include "feedline/transport/shared_memory.h"
#include "feedline/v1/service.pb.h"

namespace feedline::client {

struct ReceivedBatch {
  Batch batch;
  // A cord, so that batches share what their large cursors have in common.
  absl::Cord cursor;
  int64_t index_in_epoch = 0;
};

// Turns a stream's responses into batches.
class Assembler {
 public:
  // `shared_memory` may be null.
  Assembler(v1::ElementSpec spec, std::shared_ptr<SharedMemoryReader> shared_memory)
      : spec_(std::move(spec)), shared_memory_(std::move(shared_memory)) {}

  absl::Status Add(const v1::StreamResponse& response);
  // Whether the next batch's bytes are to be read from the data socket, by the call below.
  bool needs_socket() const { return is_partial() && unfilled_.front().is_on_socket; }
  // Reads one part. `receive` fills the bytes that it is given.
  absl::Status AddFromSocket(absl::FunctionRef<absl::Status(char*, int64_t)> receive);
  std::optional<ReceivedBatch> Pop();
  // Whether a batch has been announced whose bytes have not all come.
  bool is_partial() const { return !unfilled_.empty(); }

 private:
  // Bytes that are still to come, and the batch that they belong to.
  struct UnfilledPart {
    char* start;
    int64_t size;
    int64_t batch_number;
    // If set, the bytes are a compact form of `tensor`.
    std::optional<v1::BatchHeader::Part> compact;
    Tensor* tensor;
    bool is_on_socket;
  };

  absl::Status AddHeader(const v1::BatchHeader& header);
  // `tensor` must stay where it is until its bytes have come.
  bool Prepare(const v1::BatchHeader::Part& part, bool is_on_socket, Tensor& tensor);
  // For the first of `unfilled_`, once its bytes have come.
  absl::Status FinishPart();

  const v1::ElementSpec spec_;
  const std::shared_ptr<SharedMemoryReader> shared_memory_;
  std::deque<ReceivedBatch> batches_;
  std::deque<UnfilledPart> unfilled_;
  int64_t popped_ = 0;
  // Of the batch that was announced last.
  std::vector<absl::Cord> cursor_pieces_;
};

}  // namespace feedline::client
