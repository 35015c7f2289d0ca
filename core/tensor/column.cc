#include "core/tensor/column.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <string_view>

#include "core/base/arithmetic.h"

namespace feedline {
namespace {

int64_t ByteSize(const Column& column) { return column.layout().total() * SizeOf(column.dtype()); }

Layout JoinedLayout(std::span<const Column> pieces) {
  int64_t rows = 0;
  bool uniform = true;
  for (const Column& piece : pieces) {
    rows += piece.rows();
    uniform = uniform && piece.layout().is_uniform() && piece.shape(0) == pieces[0].shape(0);
  }
  if (uniform) return {rows, pieces[0].shape(0)};
  std::vector<Shape> shapes;
  shapes.reserve(rows);
  for (const Column& piece : pieces) {
    for (int64_t row = 0; row < piece.rows(); ++row) shapes.push_back(piece.shape(row));
  }
  return Layout(std::move(shapes));
}

}  // namespace

Layout::Layout(int64_t rows, Shape shape)
    : rows_(rows), shape_(std::move(shape)), row_size_(NumValues(shape_)) {}

Layout::Layout(std::vector<Shape> shapes) : rows_(std::ssize(shapes)) {
  if (std::adjacent_find(shapes.begin(), shapes.end(), std::not_equal_to()) == shapes.end()) {
    if (!shapes.empty()) *this = Layout(rows_, shapes[0]);
    return;
  }
  std::vector<int64_t> starts = {0};
  starts.reserve(shapes.size() + 1);
  for (const Shape& shape : shapes)
    starts.push_back(SaturatingAdd(starts.back(), NumValues(shape)));
  varied_ = std::make_shared<Varied>(Varied{std::move(shapes), std::move(starts)});
}

Layout Layout::OfLists(const std::vector<int64_t>& starts) {
  Layout layout(std::ssize(starts) - 1, {starts.size() > 1 ? starts[1] : 0});
  const auto differs = [&](int64_t begin, int64_t end) { return end - begin != layout.row_size_; };
  if (std::ranges::adjacent_find(starts, differs) == starts.end()) return layout;
  std::vector<Shape> shapes;
  shapes.reserve(layout.rows_);
  for (int64_t row = 0; row < layout.rows_; ++row)
    shapes.emplace_back(1, starts[row + 1] - starts[row]);
  layout.varied_ = std::make_shared<Varied>(Varied{std::move(shapes), starts});
  return layout;
}

Layout Layout::Rows(int64_t begin, int64_t end) const {
  if (is_uniform()) return {end - begin, shape_};
  return Layout(std::vector<Shape>(varied_->shapes.begin() + begin, varied_->shapes.begin() + end));
}

StatusOr<Column> Column::Allocate(DType dtype, Layout layout, Allocator& allocator) {
  const int64_t size = SaturatingMultiply(layout.total(), SizeOf(dtype));
  FL_ASSIGN_OR_RETURN(Buffer buffer, dtype == DType::kString ? allocator.Allocate(size)
                                                             : allocator.AllocateNumbers(size));
  return Column(dtype, std::move(layout), std::move(buffer));
}

void Column::KeepAlive(std::shared_ptr<const void> text) {
  if (dtype_ == DType::kString) buffer_ = KeepingAlive(std::move(buffer_), std::move(text));
}

Column Column::Rows(int64_t begin, int64_t end) const {
  return {dtype_, layout_.Rows(begin, end), Buffer(buffer_, bytes(begin))};
}

Column Column::Items(int64_t row, int64_t begin, int64_t end) const {
  Shape items = shape(row);
  const int64_t skipped = begin * NumValues(std::span(items).subspan(1));
  items[0] = end - begin;
  return {dtype_, Layout(1, std::move(items)),
          Buffer(buffer_, bytes(row) + skipped * SizeOf(dtype_))};
}

Columns RowsOf(std::span<const Column> columns, int64_t begin, int64_t end) {
  Columns rows;
  rows.reserve(columns.size());
  for (const Column& column : columns) rows.push_back(column.Rows(begin, end));
  return rows;
}

StatusOr<Column> Concatenate(std::span<const Column> pieces, Allocator& allocator) {
  if (pieces.size() == 1) return pieces[0];
  FL_ASSIGN_OR_RETURN(Column joined,
                      Column::Allocate(pieces[0].dtype(), JoinedLayout(pieces), allocator));
  char* out = joined.bytes();
  for (const Column& piece : pieces) out = std::copy_n(piece.bytes(), ByteSize(piece), out);
  if (joined.dtype() == DType::kString) {
    joined.KeepAlive(std::make_shared<Columns>(pieces.begin(), pieces.end()));
  }
  return joined;
}

StatusOr<Columns> Concatenate(std::span<const Columns> pieces, Allocator& allocator) {
  Columns joined(pieces[0].size());
  Columns part_pieces(pieces.size());
  for (size_t part = 0; part < joined.size(); ++part) {
    for (size_t i = 0; i < pieces.size(); ++i) part_pieces[i] = pieces[i][part];
    FL_ASSIGN_OR_RETURN(joined[part], Concatenate(part_pieces, allocator));
  }
  return joined;
}

StatusOr<Column> Tile(const Column& row, int64_t rows, Allocator& allocator) {
  if (rows == 1) return row;
  FL_ASSIGN_OR_RETURN(Column tiled,
                      Column::Allocate(row.dtype(), Layout(rows, row.shape(0)), allocator));
  const int64_t size = ByteSize(row);
  char* out = tiled.bytes();
  for (int64_t i = 0; i < rows; ++i) out = std::copy_n(row.bytes(), size, out);
  tiled.KeepAlive(row.buffer());
  return tiled;
}

StatusOr<Column> DeepCopy(const Column& column, Allocator& allocator) {
  FL_ASSIGN_OR_RETURN(Column copy, Column::Allocate(column.dtype(), column.layout(), allocator));
  std::copy_n(column.bytes(), ByteSize(column), copy.bytes());
  if (column.dtype() != DType::kString) return copy;
  int64_t size = 0;
  for (const auto value : copy.all_values<std::string_view>()) size += std::ssize(value);
  FL_ASSIGN_OR_RETURN(Buffer text, allocator.Allocate(size));
  char* out = text.get();
  for (auto& value : copy.all_values<std::string_view>()) {
    std::copy(value.begin(), value.end(), out);
    value = {out, value.size()};
    out += value.size();
  }
  copy.KeepAlive(std::move(text));
  return copy;
}

bool SameValues(const Column& a, const Column& b) {
  if (a.dtype() != b.dtype() || a.rows() != b.rows()) return false;
  for (int64_t row = 0; row < a.rows(); ++row) {
    if (a.shape(row) != b.shape(row)) return false;
  }
  if (a.dtype() != DType::kString) return std::memcmp(a.bytes(), b.bytes(), ByteSize(a)) == 0;
  const auto strings = a.all_values<std::string_view>();
  return std::equal(strings.begin(), strings.end(), b.data<std::string_view>());
}

}  // namespace feedline
