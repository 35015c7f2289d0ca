#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace feedline {

static_assert(std::endian::native == std::endian::little, "tensors are little-endian in memory");

template <typename T>
T LoadLittleEndian(const void* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// Turns `size` bytes of big-endian values, `width` bytes each, into native ones.
inline void SwapBytes(char* values, int64_t size, int64_t width) {
  if (width == 1) return;
  for (int64_t i = 0; i < size; i += width) std::reverse(values + i, values + i + width);
}

}  // namespace feedline
