#include "feedline/batch.h"

namespace feedline::client {

int64_t Tensor::size() const {
  uint64_t count = 1;
  for (const int64_t length : shape) count *= length;
  return static_cast<int64_t>(count);
}

std::vector<std::string_view> Tensor::strings() const {
  const std::span<const int64_t> ends = values<const int64_t>();
  const char* const text = bytes.get() + ends.size_bytes();
  std::vector<std::string_view> strings;
  int64_t start = 0;
  for (const int64_t end : ends) {
    strings.emplace_back(text + start, end - start);
    start = end;
  }
  return strings;
}

}  // namespace feedline::client
