// Highway compiles this file once for each target, by including it. The compiler vectorizes it.
#include "core/tensor/compact.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <span>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/compact.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace feedline::HWY_NAMESPACE {
namespace {

// Below this size, expanding a tensor costs a Python client more than receiving it whole.
constexpr int64_t kMinBytes = 16 << 10;
constexpr int64_t kMinPaddedRowBytes = 128;
// How many values are scanned between checks of whether narrowing is still possible.
constexpr size_t kChunk = 4096;

template <typename T>
using BitsOf =
    std::conditional_t<sizeof(T) == 1, uint8_t,
                       std::conditional_t<sizeof(T) == 2, uint16_t,
                                          std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>>;

// The value that ends most rows, if one does.
template <typename Bits>
Bits CommonLastValue(std::span<const Bits> values, size_t width) {
  Bits leader = 0;
  int64_t lead = 0;
  for (size_t last = width - 1; last < values.size(); last += width) {
    if (lead == 0) leader = values[last];
    lead += values[last] == leader ? 1 : -1;
  }
  return leader;
}

template <typename Bits>
size_t LengthWithout(Bits padding, const Bits* row, size_t length) {
  constexpr size_t kStep = 64 / sizeof(Bits);
  for (; length >= kStep; length -= kStep) {
    Bits differences = 0;
    for (size_t i = 0; i < kStep; ++i) differences |= row[length - kStep + i] ^ padding;
    if (differences != 0) break;
  }
  while (length > 0 && row[length - 1] == padding) --length;
  return length;
}

// A tensor's rows without their trailing padding.
template <typename T>
struct Trimmed {
  void ForEachRun(const auto& visit) const {
    if (lengths.empty()) return visit(values);
    for (size_t row = 0; row < lengths.size(); ++row)
      visit(values.subspan(row * width, lengths[row]));
  }

  std::span<const T> values;
  size_t width;
  size_t count;
  // The length of each trimmed row. Empty if nothing was trimmed.
  std::vector<uint32_t> lengths;
  BitsOf<T> padding;
};

template <typename T>
Trimmed<T> Trim(std::span<const T> values, size_t width) {
  using Bits = BitsOf<T>;
  Trimmed<T> trimmed = {values, width, values.size()};
  if (width * sizeof(T) < kMinPaddedRowBytes || width > std::numeric_limits<int32_t>::max())
    return trimmed;
  const std::span bits(reinterpret_cast<const Bits*>(values.data()), values.size());
  trimmed.padding = CommonLastValue(bits, width);
  std::vector<uint32_t> lengths;
  size_t count = 0;
  for (size_t start = 0; start < values.size(); start += width) {
    count += lengths.emplace_back(LengthWithout(trimmed.padding, bits.data() + start, width));
    if (count > values.size() / 2) return trimmed;
  }
  trimmed.count = count;
  trimmed.lengths = std::move(lengths);
  return trimmed;
}

// The bitwise OR of the values as unsigned integers. High bits are set if any value is not a small
// unsigned integer.
template <typename T>
BitsOf<T> UsedBits(std::span<const T> values) {
  using Bits = BitsOf<T>;
  Bits used = 0;
  for (const T value : values) {
    if constexpr (std::is_floating_point_v<T>) {
      // Adding this rounds to an integer, and leaves it in the lowest bits.
      constexpr auto kShifter = static_cast<T>(Bits{1} << (std::numeric_limits<T>::digits - 1));
      const T shifted = value + kShifter;
      const bool is_exact = std::bit_cast<Bits>(shifted - kShifter) == std::bit_cast<Bits>(value);
      const Bits integer = std::bit_cast<Bits>(shifted) ^ std::bit_cast<Bits>(kShifter);
      used |= integer | (is_exact ? 0 : ~Bits{0});
    } else {
      used |= static_cast<Bits>(value);
    }
  }
  return used;
}

template <typename T>
std::optional<DType> NarrowestFor(const Trimmed<T>& trimmed) {
  constexpr int kHalfTheBits = sizeof(T) * 4;
  uint64_t used = sizeof(T) > 1 ? 0 : ~uint64_t{0};
  trimmed.ForEachRun([&](std::span<const T> run) {
    for (size_t at = 0; at < run.size() && used >> kHalfTheBits == 0; at += kChunk)
      used |= UsedBits(run.subspan(at, std::min(kChunk, run.size() - at)));
  });
  if (used >> kHalfTheBits != 0) return std::nullopt;
  return used >> 8 == 0 ? DType::kUInt8 : used >> 16 == 0 ? DType::kUInt16 : DType::kUInt32;
}

template <typename To, typename T>
void WriteAs(const Trimmed<T>& trimmed, char* bytes) {
  trimmed.ForEachRun([&](std::span<const T> run) {
    To* __restrict const out = reinterpret_cast<To*>(bytes);
    for (size_t i = 0; i < run.size(); ++i) out[i] = static_cast<To>(run[i]);
    bytes += run.size() * sizeof(To);
  });
}

template <typename T>
void CompactAs(PackedTensor& tensor, Allocator& memory) {
  const std::span values(reinterpret_cast<const T*>(tensor.bytes.get()), tensor.size / sizeof(T));
  const Trimmed<T> trimmed = Trim(values, tensor.shape.back());
  // 16-bit floats arrive here as raw bits, so they can be trimmed but not narrowed.
  const bool may_narrow = std::is_floating_point_v<T> || !IsFloat(tensor.dtype);
  PackedTensor compact = {.shape = tensor.shape,
                          .dtype = tensor.dtype,
                          .narrowed = may_narrow ? NarrowestFor(trimmed) : std::nullopt};
  if (!compact.narrowed && trimmed.lengths.empty()) return;

  const size_t lengths_size = trimmed.lengths.size() * sizeof(uint32_t);
  compact.size = static_cast<int64_t>(
      lengths_size + trimmed.count * SizeOf(compact.narrowed.value_or(tensor.dtype)));
  // Leading bytes that keep the values 8-byte aligned after an odd number of lengths.
  const auto lead = static_cast<int64_t>(lengths_size % sizeof(uint64_t));
  const StatusOr<Buffer> block = memory.Allocate(lead + compact.size);
  if (!block.ok()) return;
  compact.bytes = Buffer(*block, block->get() + lead);
  if (!trimmed.lengths.empty()) {
    std::memcpy(compact.bytes.get(), trimmed.lengths.data(), lengths_size);
    compact.padding.assign(reinterpret_cast<const char*>(&trimmed.padding), sizeof(T));
  }
  char* const out = compact.bytes.get() + lengths_size;
  if (!compact.narrowed) {
    WriteAs<T>(trimmed, out);
  } else if (compact.narrowed == DType::kUInt8) {
    WriteAs<uint8_t>(trimmed, out);
  } else if (compact.narrowed == DType::kUInt16) {
    WriteAs<uint16_t>(trimmed, out);
  } else {
    WriteAs<uint32_t>(trimmed, out);
  }
  tensor = std::move(compact);
}

void CompactAny(PackedTensor& tensor, Allocator& memory) {
  if (tensor.dtype == DType::kString || tensor.size < kMinBytes) return;
  if (tensor.dtype == DType::kFloat32) return CompactAs<float>(tensor, memory);
  if (tensor.dtype == DType::kFloat64) return CompactAs<double>(tensor, memory);
  // A negative integer has its highest bit set, so it is never narrowed.
  switch (SizeOf(tensor.dtype)) {
    case 1:
      return CompactAs<uint8_t>(tensor, memory);
    case 2:
      return CompactAs<uint16_t>(tensor, memory);
    case 4:
      return CompactAs<uint32_t>(tensor, memory);
    default:
      return CompactAs<uint64_t>(tensor, memory);
  }
}

}  // namespace
}  // namespace feedline::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline {

HWY_EXPORT(CompactAny);

void Compact(PackedTensor& tensor, Allocator& memory) {
  HWY_DYNAMIC_DISPATCH(CompactAny)(tensor, memory);
}

}  // namespace feedline
#endif
