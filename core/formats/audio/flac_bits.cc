#include "core/formats/audio/flac_bits.h"

namespace feedline {

uint32_t FlacBits::TakeUnary() {
  for (uint32_t zeros = 0; !is_past_end(); zeros += kPeekBits, position_ += kPeekBits) {
    if (const int run = std::countl_zero(Peek()); run < kPeekBits) {
      position_ += run + 1;
      return zeros + run;
    }
  }
  return 0;
}

// Takes kCodes codes from each word that it loads, and checks only afterwards that they fitted.
// Returns how many it took before some did not, or the end came near.
template <int kCodes>
[[gnu::always_inline]] inline int64_t FlacBits::TakeRuns(int parameter, int64_t count,
                                                         uint32_t* out, int64_t step) {
  const char* const bytes = bytes_.data();
  const size_t size = bytes_.size();
  const int tail = parameter + 1;
  uint64_t position = position_;
  int64_t done = 0;
  for (; done + kCodes <= count && position / 8 + sizeof(uint64_t) <= size; done += kCodes) {
    uint64_t word = __builtin_bswap64(LoadLittleEndian<uint64_t>(bytes + position / 8))
                    << position % 8;
    uint32_t used = kCodes * tail;
#pragma GCC unroll 8
    for (int i = 0; i < kCodes; ++i) {
      const uint32_t zeros = std::countl_zero(word);
      // The low bits come with the one that ends the zeros, which is taken off again.
      out[(done + i) * step] =
          static_cast<uint32_t>(word << zeros % 64 >> (64 - tail)) + ((zeros - 1) << parameter);
      word = word << tail << zeros % 64;
      used += zeros;
    }
    if (used > kPeekBits) break;
    position += used;
  }
  position_ = position;
  return done;
}

[[gnu::always_inline]] inline void FlacBits::TakeCodes(int parameter, int64_t count, uint32_t* out,
                                                       int64_t step) {
  for (int64_t done = 0; done < count; ++done) {
    // A code has about two bits more than its parameter.
    uint32_t* const next = out + done * step;
    done += parameter <= 5    ? TakeRuns<6>(parameter, count - done, next, step)
            : parameter <= 10 ? TakeRuns<4>(parameter, count - done, next, step)
                              : TakeRuns<2>(parameter, count - done, next, step);
    if (done == count) break;
    const uint32_t high = TakeUnary();
    out[done * step] = high << parameter | Take(parameter);
  }
}

#if defined(__x86_64__)
[[gnu::target("bmi2,lzcnt,movbe")]] void FlacBits::TakeCodesWithBmi(int parameter, int64_t count,
                                                                    uint32_t* out, int64_t step) {
  TakeCodes(parameter, count, out, step);
}
#endif

void FlacBits::TakeRiceCodes(int parameter, int64_t count, uint32_t* out, int64_t step) {
#if defined(__x86_64__)
  // Every processor with BMI2 has the other two.
  if (__builtin_cpu_supports("bmi2")) return TakeCodesWithBmi(parameter, count, out, step);
#endif
  TakeCodes(parameter, count, out, step);
}

}  // namespace feedline
