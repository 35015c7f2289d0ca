#include "core/runtime/execution/unit_queue.h"

namespace feedline {
namespace {

using UnitState = QueuedUnit::State;

// How far batches may run ahead of a slow one, which bounds the cursor.
constexpr int64_t kOvertakingWindow = 64;

bool IsDelivered(const QueuedUnit& queued) {
  return queued.state == UnitState::kReady && queued.delivered == queued.packed.batches.size();
}

}  // namespace

void UnitQueue::StartAt(BeginningPtr beginning, Consumed consumed) {
  cursor_beginning_ = std::move(beginning);
  consumed_ = std::move(consumed);
}

bool UnitQueue::CanAdd() const {
  const bool is_window_full =
      !is_deterministic_ && !units_.empty() &&
      units_.back()->unit.first_index - consumed_.next_index >= kOvertakingWindow;
  return deferred_ == 0 && !is_window_full;
}

void UnitQueue::Add(UnitPtr running) {
  pacer_.Started(running->unit.rows.size());
  units_.push_back(std::move(running));
}

Status UnitQueue::Finish(QueuedUnit& unit, int64_t batches, bool is_retry) {
  if (is_retry) --deferred_;
  if (absl::IsResourceExhausted(unit.packed.error) && !is_retry) {
    pacer_.BackOff();
    Defer(unit);
    return OkStatus();
  }
  unit.state = UnitState::kReady;
  pacer_.Finished(batches, unit.packed.bytes, unit.packed.nanos);
  return unit.packed.error;
}

// No batch overtakes an error, or the end of an epoch.
QueuedUnit* UnitQueue::FindNextToDeliver() const {
  for (const UnitPtr& queued : units_) {
    if (queued->unit.epoch != units_.front()->unit.epoch) break;
    const bool is_ready = queued->state == UnitState::kReady;
    if (is_ready && !IsDelivered(*queued)) return queued.get();
    if (is_deterministic_ || (is_ready && !queued->packed.error.ok())) break;
  }
  return nullptr;
}

std::optional<Batch> UnitQueue::Deliver() {
  QueuedUnit* const queued = FindNextToDeliver();
  if (queued == nullptr) return std::nullopt;
  Batch batch = std::move(queued->packed.batches[queued->delivered++]);
  const bool overtook = queued != units_.front().get();
  if (overtook) ++usage_.batches_ahead;
  if (queued->packed.is_shared) ++usage_.batches_shared;
  pacer_.Delivered(batch.bytes);
  consumed_.Add(batch.index, overtook);
  if (!overtook && queued->unit.cursor_within != nullptr)
    cursor_beginning_ = std::exchange(queued->unit.cursor_within, nullptr);
  while (!units_.empty() && IsDelivered(*units_.front()) && units_.front()->packed.error.ok()) {
    cursor_beginning_ = std::move(units_.front()->unit.cursor_after);
    units_.pop_front();
  }
  batch.cursor = Cursor();
  return batch;
}

std::optional<Status> UnitQueue::NextError() const {
  if (units_.empty() || !IsDelivered(*units_.front())) return std::nullopt;
  return units_.front()->packed.error;
}

bool UnitQueue::IsFirstDeferred() const {
  return !units_.empty() && units_.front()->state == UnitState::kDeferred;
}

UnitQueue::UnitPtr UnitQueue::RetryFirst() {
  for (const UnitPtr& queued : units_) Evict(*queued);
  units_.front()->state = UnitState::kRunning;
  return units_.front();
}

bool UnitQueue::EvictReadAhead() {
  bool is_any_running = false;
  for (size_t i = 1; i < units_.size(); ++i) {
    Evict(*units_[i]);
    is_any_running = is_any_running || units_[i]->state == UnitState::kRunning;
  }
  return is_any_running;
}

// Does nothing unless the unit is finished, wholly undelivered, and can be made again.
void UnitQueue::Evict(QueuedUnit& unit) {
  if (unit.state != UnitState::kReady || unit.unit.rows.empty() || unit.delivered > 0 ||
      !unit.packed.error.ok())
    return;
  pacer_.Evicted(unit.unit.rows.size(), unit.packed.bytes);
  Defer(unit);
}

void UnitQueue::Defer(QueuedUnit& unit) {
  unit.state = UnitState::kDeferred;
  unit.packed = {};
  ++deferred_;
}

}  // namespace feedline
