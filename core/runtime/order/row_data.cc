#include "core/runtime/order/row_data.h"

#include "core/runtime/order/rows.h"

namespace feedline {

StatusOr<Ref> RowData::CopyOut(int64_t /*index*/, MemoryBudget& /*memory*/) const {
  return Bug("the row shares no bytes");
}

void RowDataPtr::Own(std::shared_ptr<const RowData> data) {
  const RowData& owned = *data;
  const Lock lock(owned.self_mutex_);
  if (owned.departures_++ == 0) owned.self_ = std::move(data);
}

void RowDataPtr::Remove(const RowData* data, int64_t count) {
  if (data->pointers_.fetch_sub(count, std::memory_order_acq_rel) > count) return;
  std::shared_ptr<const RowData> last;  // Outlives the lock, which it may destroy.
  const Lock lock(data->self_mutex_);
  if (--data->departures_ == 0) last = std::move(data->self_);
}

}  // namespace feedline
