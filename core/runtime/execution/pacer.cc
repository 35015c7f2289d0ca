#include "core/runtime/execution/pacer.h"

#include <algorithm>

#include "core/base/arithmetic.h"

namespace feedline {
namespace {

// A unit this large hides the cost of ordering and scheduling it.
constexpr int64_t kUnitBytes = 2 << 20;
constexpr int64_t kUnitNanos = 500'000;
constexpr int64_t kAutoPrefetchBatches = 2;
// The order can keep only so many workers busy with quick units.
constexpr int kMostQuickWorkers = 32;
// A reply costs about the same however many batches it holds, and only one thread can write it.
constexpr int64_t kUsualDeliveryBytes = 8 << 20;
// In shared memory, replies are cheaper, and the few that a trainer holds should stay in the cache.
constexpr int64_t kUsualLentBytes = 4 << 20;
constexpr int64_t kMostDeliveryBytes = 16 << 20;
// A batch's header and cursor. Counting them bounds the number of tiny batches.
constexpr int64_t kBatchOverheadBytes = 512;

}  // namespace

int64_t Pacer::BytesAhead() const {
  return ready_bytes_ + ready_batches_ * kBatchOverheadBytes + running_batches_ * bytes_per_batch_;
}

int Pacer::workers() const {
  return std::min({parallel_calls(), execution_.threads / streams_, kMostQuickWorkers});
}

// Each worker has a unit under way, and one that waits to be sent.
int64_t Pacer::AutoPrefetchBytes() const {
  return std::max(tuner_.prefetch_bytes() / crowding(), 2 * kUnitBytes * workers());
}

// If many workers took turns to order one quick unit each, every turn would first wait for a thread
// to wake, and for the order's state to reach its core. That takes longer than the ordering.
int64_t Pacer::UnitsToOrderAhead() const {
  const bool pays =
      execution_.deterministic && execution_.auto_prefetch && are_units_quick_ && workers() > 2;
  return pays ? 2 * workers() : 0;
}

bool Pacer::HasRoom(bool memory_to_spare) const {
  const int64_t batches = running_batches_ + ready_batches_;
  if (batches == 0) return true;
  if (!memory_to_spare || running_units_ >= parallel_calls()) return false;
  if (BytesAhead() + bytes_per_batch_ > execution_.read_ahead_bytes) return false;
  const int64_t beyond_parallel = batches - parallel_calls();
  if (beyond_parallel < execution_.prefetch) return true;
  return execution_.auto_prefetch &&
         (beyond_parallel < kAutoPrefetchBatches || BytesAhead() < AutoPrefetchBytes());
}

int64_t Pacer::prefetch_bytes() const {
  const int64_t automatic = std::max(kAutoPrefetchBatches * bytes_per_batch_, AutoPrefetchBytes());
  return std::clamp(SaturatingMultiply(execution_.prefetch, bytes_per_batch_),
                    std::min(execution_.auto_prefetch ? automatic : 0, execution_.read_ahead_bytes),
                    execution_.read_ahead_bytes);
}

int64_t Pacer::delivery_bytes(bool is_lent) const {
  const int64_t usual = kUsualDeliveryBytes / crowding();
  return std::clamp(prefetch_bytes() / 2 - bytes_per_batch_,
                    is_lent ? std::min(usual, kUsualLentBytes) : usual,
                    kMostDeliveryBytes / crowding());
}

bool Pacer::ExpectsMoreSoon(int64_t bytes) const {
  return execution_.deterministic && are_units_quick_ && ready_bytes_ < bytes;
}

int64_t Pacer::NextUnitBatches() const {
  // Batches of one unit can't overtake each other.
  if (!execution_.deterministic || !execution_.auto_prefetch || bytes_per_batch_ == 0) return 1;
  return std::clamp<int64_t>((execution_.read_ahead_bytes - BytesAhead()) / bytes_per_batch_, 1,
                             unit_batches_);
}

void Pacer::Started(int64_t batches) {
  ++running_units_;
  running_batches_ += batches;
}

void Pacer::Finished(int64_t batches, int64_t bytes, int64_t nanos) {
  --running_units_;
  running_batches_ -= batches;
  ready_batches_ += batches;
  ready_bytes_ += bytes;
  bytes_per_batch_ = bytes / batches + kBatchOverheadBytes;
  const int64_t unit_bytes = std::clamp(prefetch_bytes() / 4, kUnitBytes / 2, kUnitBytes);
  const int64_t fitting =
      std::min(unit_bytes / bytes_per_batch_, kUnitNanos / (nanos / batches + 1));
  are_units_quick_ = nanos < 2 * kUnitNanos;
  // Grows by doubling, since a few cheap batches prove little.
  unit_batches_ = std::clamp<int64_t>(fitting, 1, 2 * unit_batches_);
}

void Pacer::Evicted(int64_t batches, int64_t bytes) {
  Started(batches);
  ready_batches_ -= batches;
  ready_bytes_ -= bytes;
}

void Pacer::Delivered(int64_t bytes) {
  --ready_batches_;
  ready_bytes_ -= bytes;
}

}  // namespace feedline
