// What the two ways to resample have in common.
#pragma once

#include <cstdint>

#include <absl/functional/function_ref.h>

#include "core/tensor/buffer.h"

namespace feedline {

// The samples [begin, end) of each channel.
struct SampleRange {
  int64_t size() const { return end - begin; }

  int64_t begin = 0;
  int64_t end = 0;
};

// In lowest terms. A *period* is `from` samples of the input, and `to` of the result.
struct RateRatio {
  auto operator<=>(const RateRatio&) const = default;

  int64_t from;
  int64_t to;
};

struct SampleSource {
  // Writes the next `count` samples, interleaved.
  absl::FunctionRef<Status(int64_t count, float* out)> read;
  // Of all the input, not only of what is left.
  int64_t size;
  int64_t channels;
};

// Where the `wanted` samples of each channel go, with `step` floats from one channel to the next.
struct SampleSink {
  float* At(int64_t channel, int64_t sample) const {
    return out + channel * step + (sample - wanted.begin);
  }
  // Takes those that are wanted of the `given` samples, which lie `stride` floats apart.
  void Put(int64_t channel, SampleRange given, const float* samples, int64_t stride) const;

  SampleRange wanted;
  float* out;
  int64_t step;
};

// A stretch of the input that moves forward, and is read only as far as it is needed. The input has
// zeros before and after it.
class InputWindow {
 public:
  // The source must be at `begin`, or at its start if that is negative.
  static StatusOr<InputWindow> Make(SampleSource source, int64_t begin, int64_t capacity,
                                    Allocator& memory);

  float* At(int64_t sample) const {
    return reinterpret_cast<float*>(buffer_.get()) + (sample - held_.begin) * source_.channels;
  }
  Status ReadUpTo(int64_t end);
  Status DropBefore(int64_t begin);

 private:
  InputWindow(SampleSource source, Buffer buffer, int64_t begin)
      : source_(source), buffer_(std::move(buffer)), held_{begin, begin} {}

  SampleSource source_;
  Buffer buffer_;
  SampleRange held_;
};

inline StatusOr<Buffer> AllocateFloats(int64_t count, Allocator& memory) {
  return memory.Allocate(count * int64_t{sizeof(float)});
}

}  // namespace feedline
