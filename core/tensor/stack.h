// Joining rows along a new first axis. Values are never copied; only indices are made anew.
#pragma once

#include <cstdint>
#include <span>

#include "core/tensor/column.h"
#include "core/tensor/element_spec.h"

namespace feedline {

// `size` may be kUnknownSize.
LeafSpec Stacked(const LeafSpec& leaf, int64_t size);

// Makes one row of each group of consecutive rows. No group is empty.
StatusOr<Columns> Stack(const LeafSpec& leaf, std::span<const Column> parts,
                        std::span<const int64_t> group_sizes, Allocator& allocator);

// Gives a dense column the parts of `ragged`, so that rows of different shapes can be stacked.
StatusOr<Columns> DenseToRagged(const LeafSpec& ragged, const Column& dense, Allocator& allocator);

}  // namespace feedline
