#pragma once

#include <chrono>
#include <cstdint>

namespace feedline {

inline int64_t MonotonicNanos() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline double NanosToSeconds(int64_t nanos) { return static_cast<double>(nanos) / 1e9; }

}  // namespace feedline
