#include "core/formats/audio/resampling.h"

#include <algorithm>
#include <cstring>

namespace feedline {

void SampleSink::Put(int64_t channel, SampleRange given, const float* samples,
                     int64_t stride) const {
  const int64_t begin = std::max(given.begin, wanted.begin);
  const int64_t count = std::min(given.end, wanted.end) - begin;
  if (count <= 0) return;
  samples += (begin - given.begin) * stride;
  float* const start = At(channel, begin);
  for (int64_t i = 0; i < count; ++i) start[i] = samples[i * stride];
}

StatusOr<InputWindow> InputWindow::Make(SampleSource source, int64_t begin, int64_t capacity,
                                        Allocator& memory) {
  FL_ASSIGN_OR_RETURN(Buffer buffer, AllocateFloats(capacity * source.channels, memory));
  return InputWindow(source, std::move(buffer), begin);
}

Status InputWindow::ReadUpTo(int64_t end) {
  if (end <= held_.end) return OkStatus();
  const SampleRange real = {std::clamp<int64_t>(0, held_.end, end),
                            std::clamp(source_.size, held_.end, end)};
  std::fill(At(held_.end), At(real.begin), 0.0F);
  if (real.size() > 0) FL_RETURN_IF_ERROR(source_.read(real.size(), At(real.begin)));
  std::fill(At(real.end), At(end), 0.0F);
  held_.end = end;
  return OkStatus();
}

Status InputWindow::DropBefore(int64_t begin) {
  FL_RETURN_IF_ERROR(ReadUpTo(begin));
  std::memmove(At(held_.begin), At(begin), (At(held_.end) - At(begin)) * sizeof(float));
  held_.begin = begin;
  return OkStatus();
}

}  // namespace feedline
