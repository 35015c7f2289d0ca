#pragma once

#include <atomic>
#include <vector>

#include "core/tensor/column.h"
#include "core/tensor/element_spec.h"

namespace feedline {

// The outputs of a block that is computed a few rows at a time. An output of a known shape is
// allocated whole, so that each piece can be written straight into its place.
class JoinedPieces {
 public:
  // `is_wanted` has an entry for each part of `element`.
  static StatusOr<JoinedPieces> Allocate(const ElementSpec& element,
                                         const std::vector<bool>& is_wanted, int64_t rows,
                                         int64_t piece_rows, Allocator& memory);

  // For each part, where the piece belongs, or an empty column.
  Columns Places(int64_t piece) const;
  // Different pieces may be set at the same time.
  void Set(int64_t piece, Columns parts);
  StatusOr<Columns> Join(Allocator& memory) const;

 private:
  std::vector<bool> is_wanted_;
  int64_t piece_rows_ = 0;
  Columns whole_;
  std::vector<Columns> pieces_;
};

// Gives a kernel the memory of `place` for its result, if that is of the same size.
class PlaceAllocator final : public Allocator {
 public:
  PlaceAllocator(Column place, Allocator& others) : place_(std::move(place)), others_(others) {}

  StatusOr<Buffer> Allocate(int64_t size) override { return others_.Allocate(size); }
  StatusOr<Buffer> AllocateNumbers(int64_t size) override;
  Allocator& Private() override { return others_.Private(); }
  StatusOr<std::shared_ptr<const void>> Reserve(int64_t size) override {
    return others_.Reserve(size);
  }

 private:
  const Column place_;
  Allocator& others_;
  std::atomic<bool> is_taken_ = false;
};

}  // namespace feedline
