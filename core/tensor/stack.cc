#include "core/tensor/stack.h"

#include <algorithm>
#include <vector>

#include "core/tensor/indices.h"

namespace feedline {
namespace {

// Rows [begin, end).
struct Group {
  int64_t begin;
  int64_t end;
};
using Groups = std::vector<Group>;

Status UnequalShapes(const Column& column, const Group& group, int64_t row,
                     std::string_view advice) {
  return BadData("row 0 of the batch has the shape {} but row {} has {}{}",
                 ToString(column.shape(group.begin)), row - group.begin,
                 ToString(column.shape(row)), advice);
}

StatusOr<Columns> StackDense(const Column& column, const Groups& groups) {
  std::vector<Shape> shapes;
  for (const Group& group : groups) {
    const Shape& first = column.shape(group.begin);
    for (int64_t row = group.begin; !column.layout().is_uniform() && row < group.end; ++row) {
      if (column.shape(row) != first) {
        return UnequalShapes(column, group, row,
                             ". Give them one shape, or use padded_batch or ragged_batch");
      }
    }
    shapes.push_back(Prepend(group.end - group.begin, first));
  }
  return Columns{column.Relabeled(Layout(std::move(shapes)))};
}

// Joins each group's rows along the first axis that they already have.
StatusOr<Column> JoinValues(const Column& column, const Groups& groups) {
  std::vector<Shape> shapes;
  for (const Group& group : groups) {
    Shape joined = column.shape(group.begin);
    if (joined.empty()) return BadData("scalars can't be the rows of a ragged tensor");
    for (int64_t row = group.begin + 1; row < group.end; ++row) {
      const Shape& shape = column.shape(row);
      if (shape.size() != joined.size() ||
          (shape.size() > 1 && !std::equal(shape.begin() + 1, shape.end(), joined.begin() + 1))) {
        return UnequalShapes(column, group, row, "; only their first sizes may differ");
      }
      joined[0] += shape[0];
    }
    shapes.push_back(std::move(joined));
  }
  return column.Relabeled(Layout(std::move(shapes)));
}

StatusOr<Columns> StackSparse(std::span<const Column> parts, const Groups& groups,
                              Allocator& allocator) {
  const Column& dense_shapes = parts[2];
  IndexBuilder indices;
  IndexBuilder shapes;
  for (const Group& group : groups) {
    const int64_t rank = dense_shapes.layout().size(group.begin);
    Shape largest(rank, 0);
    int64_t entries = 0;
    for (int64_t row = group.begin; row < group.end; ++row) {
      if (dense_shapes.layout().size(row) != rank) {
        return BadData("the sparse tensors in a batch must have one rank");
      }
      const int64_t* index = parts[0].data<int64_t>(row);
      for (int64_t left = parts[0].shape(row)[0]; left > 0; --left, ++entries) {
        indices.Add(row - group.begin);
        for (int64_t axis = 0; axis < rank; ++axis) indices.Add(*index++);
      }
      for (int64_t axis = 0; axis < rank; ++axis) {
        largest[axis] = std::max(largest[axis], dense_shapes.data<int64_t>(row)[axis]);
      }
    }
    indices.EndRow({entries, rank + 1});
    for (const int64_t size : Prepend(group.end - group.begin, largest)) shapes.Add(size);
    shapes.EndRow();
  }
  Columns stacked(3);
  FL_ASSIGN_OR_RETURN(stacked[0], indices.Finish(DType::kInt64, allocator));
  FL_ASSIGN_OR_RETURN(stacked[1], JoinValues(parts[1], groups));
  FL_ASSIGN_OR_RETURN(stacked[2], shapes.Finish(DType::kInt64, allocator));
  return stacked;
}

StatusOr<Columns> StackRagged(const LeafSpec& leaf, std::span<const Column> parts,
                              const Groups& groups, Allocator& allocator) {
  Columns stacked(parts.size() + 1);
  FL_ASSIGN_OR_RETURN(stacked.back(), JoinValues(parts.back(), groups));

  IndexBuilder outer;
  const int64_t closing_split = leaf.ragged_rank > 0 ? 1 : 0;
  for (const Group& group : groups) {
    int64_t split = 0;
    outer.Add(split);
    for (int64_t row = group.begin; row < group.end; ++row) {
      outer.Add(split += parts[0].shape(row)[0] - closing_split);
    }
    outer.EndRow();
  }
  FL_ASSIGN_OR_RETURN(stacked[0], outer.Finish(leaf.index_dtype, allocator));

  for (int level = 0; level < leaf.ragged_rank; ++level) {
    const Column& splits = parts[level];
    IndexBuilder inner;
    for (const Group& group : groups) {
      int64_t offset = 0;
      inner.Add(offset);
      for (int64_t row = group.begin; row < group.end; ++row) {
        const int64_t last = splits.layout().size(row) - 1;
        for (int64_t i = 1; i <= last; ++i) inner.Add(offset + IndexAt(splits, row, i));
        offset += IndexAt(splits, row, last);
      }
      inner.EndRow();
    }
    FL_ASSIGN_OR_RETURN(stacked[level + 1], inner.Finish(leaf.index_dtype, allocator));
  }
  return stacked;
}

}  // namespace

LeafSpec Stacked(const LeafSpec& leaf, int64_t size) {
  LeafSpec stacked = leaf;
  stacked.shape = leaf.shape.WithFirst(size);
  stacked.hints.first = AxisHints::First::kBatch;
  if (leaf.tensor_class == TensorClass::kRagged) ++stacked.ragged_rank;
  return stacked;
}

StatusOr<Columns> Stack(const LeafSpec& leaf, std::span<const Column> parts,
                        std::span<const int64_t> group_sizes, Allocator& allocator) {
  Groups groups;
  int64_t begin = 0;
  for (const int64_t size : group_sizes) {
    groups.push_back({begin, begin + size});
    begin += size;
  }
  if (leaf.is_dense()) return StackDense(parts[0], groups);
  if (leaf.tensor_class == TensorClass::kSparse) return StackSparse(parts, groups, allocator);
  return StackRagged(leaf, parts, groups, allocator);
}

StatusOr<Columns> DenseToRagged(const LeafSpec& ragged, const Column& dense, Allocator& allocator) {
  if (ragged.ragged_rank == 0) return Columns{dense};
  Columns parts(ragged.parts());
  for (int level = 0; level < ragged.ragged_rank; ++level) {
    std::vector<Shape> shapes;
    for (int64_t row = 0; row < dense.rows(); ++row) {
      shapes.push_back({NumValues(std::span(dense.shape(row)).first(level + 1)) + 1});
    }
    // Allocated only to check the memory limit, since an empty tensor's sizes can call for any
    // number of splits.
    FL_RETURN_IF_ERROR(Column::Allocate(DType::kInt64, Layout(shapes), allocator).status());
    IndexBuilder splits;
    for (int64_t row = 0; row < dense.rows(); ++row) {
      for (int64_t i = 0; i < shapes[row][0]; ++i) splits.Add(i * dense.shape(row)[level + 1]);
      splits.EndRow();
    }
    FL_ASSIGN_OR_RETURN(parts[level], splits.Finish(ragged.index_dtype, allocator));
  }
  std::vector<Shape> shapes;
  for (int64_t row = 0; row < dense.rows(); ++row) {
    const std::span shape(dense.shape(row));
    const size_t joined_axes = ragged.ragged_rank + 1;
    shapes.push_back(Prepend(NumValues(shape.first(joined_axes)), shape.subspan(joined_axes)));
  }
  parts.back() = dense.Relabeled(Layout(std::move(shapes)));
  return parts;
}

}  // namespace feedline
