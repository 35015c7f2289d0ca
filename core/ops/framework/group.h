#pragma once

#include <algorithm>
#include <memory>

#include "core/runtime/order/context.h"

namespace feedline {

// The rows that make up a batch or a window, so that one Ref can stand for them all.
class Group final : public RowData {
 public:
  Group(Rows rows, Reservation reservation, std::shared_ptr<const Arguments> arguments = nullptr)
      : RowData(AnySharesBytes(rows)),
        rows_(std::move(rows)),
        reservation_(std::move(reservation)),
        arguments_(std::move(arguments)) {}

  static StatusOr<Ref> Make(Rows rows, MemoryBudget& memory,
                            std::shared_ptr<const Arguments> arguments = nullptr) {
    Reservation reservation(memory);
    FL_RETURN_IF_ERROR(reservation.GrowTo(rows.bytes_held()));
    return Ref{
        std::make_shared<Group>(std::move(rows), std::move(reservation), std::move(arguments))};
  }

  static RowsView RowsOf(const Ref& ref) {
    return static_cast<const Group&>(*ref.data).rows_.view();
  }
  // The arguments of the dataset function's call that made the group. May be null.
  static const Arguments* ArgumentsOf(const Ref& ref) {
    return static_cast<const Group&>(*ref.data).arguments_.get();
  }

  StatusOr<Ref> CopyOut(int64_t index, MemoryBudget& memory) const override {
    Rows rows = rows_;
    FL_RETURN_IF_ERROR(Detach(rows.refs(0, rows.size()), memory));
    FL_ASSIGN_OR_RETURN(Ref own, Make(std::move(rows), memory, arguments_));
    own.index = index;
    return own;
  }

 private:
  static bool AnySharesBytes(Rows& rows) {
    const std::span<Ref> refs = rows.refs(0, rows.size());
    return std::any_of(refs.begin(), refs.end(), [](const Ref& ref) { return SharesBytes(ref); });
  }

  const Rows rows_;
  const Reservation reservation_;
  const std::shared_ptr<const Arguments> arguments_;
};

}  // namespace feedline
