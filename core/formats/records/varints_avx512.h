// The loops of varints.h for processors that can permute and compress bytes across a whole vector,
// which Highway has no operations for.
#pragma once

#include <cstdint>
#include <string_view>

#ifdef __x86_64__
namespace feedline::avx512 {

inline bool HasByteOperations() {
  return __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vbmi2");
}

// Both give up where a varint has more than four bytes. This one then returns -1, as it does for
// bytes that are not whole varints.
int64_t CountShortVarints(std::string_view bytes);
// Takes what it has decoded off the front of `bytes`, and returns the end of what it wrote.
int64_t* DecodeShortVarints(std::string_view& bytes, int64_t* out);

}  // namespace feedline::avx512
#endif
