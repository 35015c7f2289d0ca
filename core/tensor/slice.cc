#include "core/tensor/slice.h"

#include "core/tensor/indices.h"

namespace feedline {
namespace {

// The first entry whose first index is `item` or more. Entries are sorted by it.
int64_t FirstEntry(const Column& indices, int64_t row, int64_t item) {
  const int64_t rank = indices.shape(row)[1];
  int64_t low = 0;
  for (int64_t high = indices.shape(row)[0]; low < high;) {
    const int64_t middle = low + (high - low) / 2;
    if (indices.data<int64_t>(row)[middle * rank] < item) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// Keeps the axes from `first_axis`, which is 0 or 1.
StatusOr<Columns> SliceSparse(std::span<const Column> parts, int64_t row, int64_t begin,
                              int64_t end, int64_t first_axis, Allocator& allocator) {
  const int64_t rank = parts[2].layout().size(row);
  const int64_t first = FirstEntry(parts[0], row, begin);
  const int64_t last = FirstEntry(parts[0], row, end);
  IndexBuilder indices;
  for (int64_t entry = first; entry < last; ++entry) {
    for (int64_t axis = first_axis; axis < rank; ++axis) {
      indices.Add(parts[0].data<int64_t>(row)[entry * rank + axis] - (axis == 0 ? begin : 0));
    }
  }
  indices.EndRow({last - first, rank - first_axis});
  IndexBuilder shape;
  for (int64_t axis = first_axis; axis < rank; ++axis) {
    shape.Add(axis == 0 ? end - begin : parts[2].data<int64_t>(row)[axis]);
  }
  shape.EndRow();
  Columns sliced(3);
  FL_ASSIGN_OR_RETURN(sliced[0], indices.Finish(DType::kInt64, allocator));
  sliced[1] = parts[1].Items(row, first, last);
  FL_ASSIGN_OR_RETURN(sliced[2], shape.Finish(DType::kInt64, allocator));
  return sliced;
}

// A dense leaf is the case with no row splits.
StatusOr<Columns> SliceRagged(std::span<const Column> parts, int64_t row, int64_t begin,
                              int64_t end, Allocator& allocator) {
  Columns sliced(parts.size());
  for (size_t level = 0; level + 1 < parts.size(); ++level) {
    const Column& splits = parts[level];
    const int64_t offset = IndexAt(splits, row, begin);
    IndexBuilder rebased;
    for (int64_t i = begin; i <= end; ++i) rebased.Add(IndexAt(splits, row, i) - offset);
    rebased.EndRow();
    FL_ASSIGN_OR_RETURN(sliced[level], rebased.Finish(splits.dtype(), allocator));
    begin = offset;
    end = IndexAt(splits, row, end);
  }
  sliced.back() = parts.back().Items(row, begin, end);
  return sliced;
}

Status NoAxis() { return BadData("a scalar has no first axis to divide along"); }

}  // namespace

StatusOr<int64_t> CountItems(const LeafSpec& leaf, std::span<const Column> parts, int64_t row) {
  if (leaf.tensor_class == TensorClass::kSparse) {
    if (parts[2].layout().size(row) == 0) return NoAxis();
    return parts[2].data<int64_t>(row)[0];
  }
  if (parts[0].shape(row).empty()) return NoAxis();
  return parts[0].shape(row)[0] - (leaf.ragged_rank > 0 ? 1 : 0);
}

StatusOr<Columns> SliceElement(const ElementSpec& element, std::span<const Column> columns,
                               int64_t row, const ItemRange& range, Allocator& allocator) {
  Columns sliced;
  for (size_t i = 0; i < element.leaves.size(); ++i) {
    const LeafSpec& leaf = element.leaves[i];
    const auto parts = columns.subspan(sliced.size(), leaf.parts());
    const StatusOr<int64_t> size = CountItems(leaf, parts, row);
    if (!size.ok()) return At(element.NameLeaf(i), size.status());
    const auto [begin, end] = range(*size);
    FL_ASSIGN_OR_RETURN(const Columns slice, leaf.tensor_class == TensorClass::kSparse
                                                 ? SliceSparse(parts, row, begin, end, 0, allocator)
                                                 : SliceRagged(parts, row, begin, end, allocator));
    sliced.insert(sliced.end(), slice.begin(), slice.end());
  }
  return sliced;
}

StatusOr<LeafSpec> Unstacked(const LeafSpec& leaf) {
  if (leaf.shape.is_scalar()) return NoAxis();
  LeafSpec item = leaf;
  item.shape = leaf.shape.WithoutFirst();
  item.hints.first = AxisHints::First::kUnknown;
  // The items of a clip are plain images.
  if (item.hints.role == Role::kClip && leaf.shape.has_rank() && leaf.shape.rank() <= 4)
    item.hints.role = Role::kNone;
  if (leaf.ragged_rank > 0) {
    --item.ragged_rank;
  } else if (leaf.tensor_class == TensorClass::kRagged) {
    item = LeafSpec::Dense(item.dtype, item.shape);
  }
  return item;
}

StatusOr<Columns> TakeItem(const LeafSpec& leaf, std::span<const Column> parts, int64_t row,
                           int64_t item, Allocator& allocator) {
  if (leaf.tensor_class == TensorClass::kSparse) {
    return SliceSparse(parts, row, item, item + 1, 1, allocator);
  }
  if (leaf.ragged_rank > 0) {
    return SliceRagged(parts.subspan(1), row, IndexAt(parts[0], row, item),
                       IndexAt(parts[0], row, item + 1), allocator);
  }
  const Layout layout(1, WithoutFirst(parts[0].shape(row)));
  return Columns{parts[0].Items(row, item, item + 1).Relabeled(layout)};
}

}  // namespace feedline
