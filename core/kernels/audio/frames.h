#pragma once

#include <span>

#include "core/base/status.h"
#include "feedline/v1/audio.pb.h"

namespace feedline {

// How a waveform is cut into frames, as torch.stft cuts it. First it is cut or padded to the spec's
// `length`, then it gets `pad` zeros at each end, and then it is extended so as to centre the
// frames.
class Framer {
 public:
  // The spec must have been checked.
  explicit Framer(const v1::MelSpectrogram& spec);

  // Fails if the waveform is too short.
  StatusOr<int64_t> CountFrames(int64_t samples) const;

  // Returns the samples of a frame, which lie in the waveform or else are written to `spare`.
  const float* Frame(std::span<const float> waveform, int64_t number, float* spare) const;

 private:
  int64_t PaddedSize(int64_t samples) const { return (length_ > 0 ? length_ : samples) + 2 * pad_; }
  // The place among `size` samples whose value is repeated at `place`. -1 stands for a zero.
  int64_t Extended(int64_t place, int64_t size) const;

  int64_t frame_size_;
  int64_t hop_;
  int64_t length_;
  int64_t pad_;
  int64_t extension_;
  v1::MelSpectrogram::PadMode mode_;
  bool drops_last_;
};

}  // namespace feedline
