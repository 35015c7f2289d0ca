#include "core/ops/forced_reader.h"

#include <algorithm>

#include "core/base/clock.h"

namespace feedline {
namespace {

// Long enough to hide the cost of a task.
constexpr int64_t kBlockNanos = 500'000;

}  // namespace

Step ForcedReader::Next(bool read_ahead, std::optional<ForcedBlock>& block) {
  const int64_t wanted = read_ahead ? context_.parallelism + 1 : 1;
  bool progressed = false;
  if (!stop_ && std::ssize(under_way_) < wanted)
    progressed = StartBlock(read_ahead ? block_rows_ : 1).progressed();
  if (under_way_.empty() && stop_) return *stop_;
  if (under_way_.empty() || !under_way_.front().evaluated.ready())
    return progressed ? Step::Again() : Step::Pending();

  UnderWay& first = under_way_.front();
  StatusOr<Evaluated> evaluated = first.evaluated.Take();
  if (!evaluated.ok()) return Step::Failed(evaluated.status());
  evaluated->nanos += first.order_nanos;
  const int64_t rows = first.rows.size();
  block_rows_ = std::clamp<int64_t>(kBlockNanos / (evaluated->nanos / rows + 1), 1, 2 * rows);
  block.emplace(ForcedBlock{std::move(first.rows), *std::move(evaluated)});
  under_way_.pop_front();
  return Step::Produced(rows);
}

Step ForcedReader::StartBlock(int64_t max_rows) {
  const int64_t start = MonotonicNanos();
  Rows rows(node_.width());
  const bool was_reading_ahead = context_.reading_ahead;
  context_.reading_ahead = was_reading_ahead || !under_way_.empty();
  Step step = input_->Next(max_rows, rows);
  context_.reading_ahead = was_reading_ahead;
  order_nanos_ += MonotonicNanos() - start;
  if (step.ended() || step.failed()) stop_ = step;
  if (step.rows > 0) {
    Future<Evaluated> evaluated = Force(context_, node_, rows.view());
    under_way_.push_back({std::move(rows), std::exchange(order_nanos_, 0), std::move(evaluated)});
  }
  return step;
}

}  // namespace feedline
