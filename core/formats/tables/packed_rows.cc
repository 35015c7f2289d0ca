#include "core/formats/tables/packed_rows.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace feedline {
namespace {

// This many packed rows stay in the processor's first cache while each leaf is copied.
constexpr size_t kTileRows = 64;
constexpr size_t kRowsAhead = 8;

// Every 64-bit processor has vectors of this size, so they need no choice at run time.
using Words = int32_t __attribute__((vector_size(16)));
using Square = std::array<Words, 4>;

Words LoadWords(const char* from) {
  Words words;
  std::memcpy(&words, from, sizeof words);
  return words;
}

void StoreWords(Words words, char* to) { std::memcpy(to, &words, sizeof words); }

Words InterleaveLow(Words a, Words b) { return __builtin_shufflevector(a, b, 0, 4, 1, 5); }
Words InterleaveHigh(Words a, Words b) { return __builtin_shufflevector(a, b, 2, 6, 3, 7); }

[[gnu::always_inline]] inline Square Transposed(const char* a, const char* b, const char* c,
                                                const char* d) {
  const Square in = {LoadWords(a), LoadWords(b), LoadWords(c), LoadWords(d)};
  const Square half = {InterleaveLow(in[0], in[2]), InterleaveHigh(in[0], in[2]),
                       InterleaveLow(in[1], in[3]), InterleaveHigh(in[1], in[3])};
  return {InterleaveLow(half[0], half[2]), InterleaveHigh(half[0], half[2]),
          InterleaveLow(half[1], half[3]), InterleaveHigh(half[1], half[3])};
}

// Copies four words of each of `count` consecutive rows from their columns. `count` is a multiple
// of 4.
void PackWords(const std::array<const char*, 4> from, size_t count, char* to, int64_t stride) {
  for (size_t at = 0; at < count * 4; at += sizeof(Words)) {
    const Square square = Transposed(from[0] + at, from[1] + at, from[2] + at, from[3] + at);
#pragma GCC unroll 4
    for (const Words row : square) StoreWords(row, std::exchange(to, to + stride));
  }
}

// The reverse, for rows that lie anywhere.
template <bool kWidens>
void UnpackWords(std::span<const char* const> rows, int64_t offset, const std::array<char*, 4> to) {
  for (size_t i = 0; i < rows.size(); i += 4) {
    const Square square = Transposed(rows[i] + offset, rows[i + 1] + offset, rows[i + 2] + offset,
                                     rows[i + 3] + offset);
#pragma GCC unroll 4
    for (size_t column = 0; column < 4; ++column) {
      const Words words = square[column];
      // The processor's own prefetcher can't follow so many columns.
      __builtin_prefetch(to[column] + (kWidens ? 8 : 4) * (i + kTileRows), 1);
      if constexpr (kWidens) {
        StoreWords(InterleaveLow(words, words >> 31), to[column] + 8 * i);
        StoreWords(InterleaveHigh(words, words >> 31), to[column] + 8 * i + sizeof(Words));
      } else {
        StoreWords(words, to[column] + 4 * i);
      }
    }
  }
}

// GCC drops the calls of a function that only prefetches, unless it is inlined.
[[gnu::always_inline]] inline void PrefetchRow(const char* row, int64_t bytes) {
  // Past this, the processor's own prefetcher has caught on.
  bytes = std::min<int64_t>(bytes, 1024);
  for (int64_t at = 0; at < bytes - 1; at += 64) __builtin_prefetch(row + at);
  __builtin_prefetch(row + bytes - 1);
}

}  // namespace

RowPacking::RowPacking(const std::vector<TableLeaf>& leaves, std::span<const FlatValues> like) {
  for (size_t leaf = 0; leaf < like.size(); ++leaf) {
    if (!like[leaf].is_set() || like[leaf].offsets != nullptr) continue;
    const int64_t size = NumValues(leaves[leaf].field.axes) * ValueBytes(leaves[leaf], like[leaf]);
    fields_.push_back({leaf, 0, size, like[leaf].is_narrow});
  }
  std::ranges::stable_sort(fields_, {},
                           [](const Field& one) { return std::pair(one.size, one.is_narrow); });
  for (Field& field : fields_) field.offset = std::exchange(row_bytes_, row_bytes_ + field.size);
}

bool RowPacking::StartsFourWords(size_t first) const {
  return first + 4 <= fields_.size() && fields_[first].size == 4 && fields_[first + 3].size == 4 &&
         fields_[first].is_narrow == fields_[first + 3].is_narrow;
}

void RowPacking::Pack(std::span<const FlatValues> from, std::span<const uint32_t> rows, char* out,
                      std::span<FlatValues> packed) const {
  if (fields_.empty()) return;
  const int64_t stride = row_bytes_;
  const char* const first = from[fields_[0].leaf].values;
  bool is_packed = true;
  bool is_in_columns = true;
  for (const auto& [leaf, offset, size, is_narrow] : fields_) {
    is_packed = is_packed && from[leaf].stride == stride && from[leaf].values == first + offset;
    is_in_columns = is_in_columns && from[leaf].stride == size;
    packed[leaf] = {out + offset, nullptr, stride, is_narrow};
  }
  for (size_t i = 0; is_packed && i < rows.size(); ++i) {
    if (i + kRowsAhead < rows.size()) PrefetchRow(first + rows[i + kRowsAhead] * stride, stride);
    std::memcpy(out + i * stride, first + rows[i] * stride, stride);
  }
  for (size_t begin = 0; !is_packed && begin < rows.size(); begin += kTileRows) {
    const auto tile = rows.subspan(begin, std::min(kTileRows, rows.size() - begin));
    const bool is_square = is_in_columns && tile.size() % 4 == 0 && AreConsecutive(tile);
    for (size_t i = 0; i < fields_.size();) {
      const Field& field = fields_[i];
      char* const to = out + begin * stride + field.offset;
      if (is_square && StartsFourWords(i)) {
        std::array<const char*, 4> columns;
        for (const char*& column : columns) {
          column = from[fields_[i++].leaf].values + tile[0] * field.size;
          PrefetchRow(column + kTileRows * 4, kTileRows * 4);
        }
        PackWords(columns, tile.size(), to, stride);
        continue;
      }
      WithSize(field.size, [tile, to, stride, source = from[field.leaf]](auto size) {
        for (size_t row = 0; row < tile.size(); ++row)
          std::memcpy(to + row * stride, source.values + tile[row] * source.stride, size);
      });
      ++i;
    }
  }
}

Status RowPacking::Unpack(const std::vector<TableLeaf>& leaves, const std::vector<bool>& wanted,
                          std::span<const char* const> rows, Allocator& allocator,
                          std::span<Column> columns) const {
  // One field, or four that are transposed together.
  struct Move {
    Field field;
    bool is_square;
    std::array<char*, 4> to;
  };
  std::vector<Move> moves;
  const auto is_wanted = [&](const Field& field) { return wanted[field.leaf]; };
  for (size_t i = 0; i < fields_.size();) {
    if (!is_wanted(fields_[i])) {
      ++i;
      continue;
    }
    const bool is_square =
        StartsFourWords(i) && std::ranges::all_of(std::span(fields_).subspan(i, 4), is_wanted);
    Move& move = moves.emplace_back(Move{fields_[i], is_square});
    for (char*& to : std::span(move.to).first(is_square ? 4 : 1)) {
      const size_t leaf = fields_[i++].leaf;
      const Layout layout(std::ssize(rows), leaves[leaf].axes());
      FL_ASSIGN_OR_RETURN(columns[leaf],
                          Column::Allocate(leaves[leaf].field.dtype, layout, allocator));
      to = columns[leaf].bytes();
    }
  }
  for (size_t begin = 0; begin < rows.size(); begin += kTileRows) {
    const auto tile = rows.subspan(begin, std::min(kTileRows, rows.size() - begin));
    // The next tile's rows are fetched a few at a time, between the leaves.
    size_t ahead = begin + tile.size();
    const size_t ahead_end = std::min(ahead + kTileRows, rows.size());
    for (auto& [field, is_square, to] : moves) {
      for (size_t count = 0; count <= kTileRows / moves.size() && ahead < ahead_end; ++count)
        PrefetchRow(rows[ahead++], row_bytes_);
      const int64_t out_size = field.is_narrow ? 2 * field.size : field.size;
      const size_t squared = is_square ? tile.size() / 4 * 4 : 0;
      (field.is_narrow ? UnpackWords<true> : UnpackWords<false>)(tile.first(squared), field.offset,
                                                                 to);
      for (size_t column = 0; column < (is_square ? 4 : 1); ++column) {
        const int64_t offset = field.offset + column * field.size;
        CopyEach(
            std::ssize(tile) - squared, field.size, field.is_narrow,
            [rest = tile.subspan(squared), offset](int64_t row) { return rest[row] + offset; },
            to[column] + squared * out_size);
        to[column] += tile.size() * out_size;
      }
    }
  }
  return OkStatus();
}

}  // namespace feedline
