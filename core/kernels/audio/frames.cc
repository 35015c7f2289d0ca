#include "core/kernels/audio/frames.h"

#include <algorithm>

namespace feedline {

Framer::Framer(const v1::MelSpectrogram& spec)
    : frame_size_(spec.n_fft()),
      hop_(spec.hop_length()),
      length_(spec.length()),
      pad_(spec.pad()),
      extension_(spec.center() ? spec.n_fft() / 2 : 0),
      mode_(spec.pad_mode()),
      drops_last_(spec.scale() == v1::MelSpectrogram::WHISPER) {}

StatusOr<int64_t> Framer::CountFrames(int64_t samples) const {
  // No waveform in memory is this long, but a tensor with no values may have such a shape.
  constexpr int64_t kMaxSamples = int64_t{1} << 60;
  const int64_t size = PaddedSize(std::min(samples, kMaxSamples));
  const int64_t least =
      std::max(frame_size_ - 2 * extension_, mode_ == v1::MelSpectrogram::REFLECT ? extension_ + 1
                                             : mode_ == v1::MelSpectrogram::CIRCULAR ? extension_
                                                                                     : 1);
  if (size < least) {
    return BadData(
        "the waveform has {} samples, and this n_fft needs {}. Filter such recordings, or pad them "
        "with `length`",
        size, least);
  }
  return (size + 2 * extension_ - frame_size_) / hop_ + (drops_last_ ? 0 : 1);
}

int64_t Framer::Extended(int64_t place, int64_t size) const {
  if (place >= 0 && place < size) return place;
  if (mode_ == v1::MelSpectrogram::REFLECT) return place < 0 ? -place : 2 * (size - 1) - place;
  if (mode_ == v1::MelSpectrogram::REPLICATE) return place < 0 ? 0 : size - 1;
  if (mode_ == v1::MelSpectrogram::CIRCULAR) return (place + size) % size;
  return -1;
}

const float* Framer::Frame(std::span<const float> waveform, int64_t number, float* spare) const {
  const int64_t size = PaddedSize(std::ssize(waveform));
  const int64_t real = std::min(std::ssize(waveform), size - 2 * pad_);
  const int64_t first = number * hop_ - extension_;
  if (first >= pad_ && first + frame_size_ <= pad_ + real) return &waveform[first - pad_];
  std::fill_n(spare, frame_size_, 0.0F);
  if (first >= pad_ + real && first + frame_size_ <= size) return spare;
  for (int64_t i = 0; i < frame_size_; ++i) {
    const int64_t place = Extended(first + i, size) - pad_;
    if (place >= 0 && place < real) spare[i] = waveform[place];
  }
  return spare;
}

}  // namespace feedline
