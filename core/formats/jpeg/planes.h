#pragma once

#include <array>
#include <optional>

#include "core/formats/jpeg/baseline.h"

namespace feedline::jpeg {

struct Line;

// The samples of each component, for the MCUs that a box of pixels depends on.
class Planes {
 public:
  // `box` starts at an even column if chroma is halved. For one channel, only luma is kept.
  Planes(const Baseline& jpeg, const Box& box, int channels);
  // Returns false if memory is short.
  bool Allocate(Allocator& memory);

  const Box& box() const { return box_; }
  int channels() const { return channels_; }
  // Counted in MCUs. Each line has room for whole runs.
  const Box& mcus() const { return mcus_; }
  int count() const { return count_; }
  int64_t stride(int component) const { return strides_[component]; }
  // `y` and `x` count the component's own samples, from the image's corner.
  uint8_t* At(int component, int64_t y, int64_t x) const;

  // Call this once all the samples are there, and before either of the conversions below.
  void RepeatEdges(const Baseline& jpeg) const;

  // One row of [height, width, channels]. Absent if memory is short.
  std::optional<Column> ToPixels(Allocator& memory) const;

  // Writes the box's part of the image's line `y`, one channel after another. Each channel takes
  // channel_bytes(), of which the first box().width are its values.
  void ToChannels(int64_t y, uint8_t* out) const;
  int64_t channel_bytes() const;

 private:
  int across(int component) const { return component == 0 ? across_ : 1; }
  int down(int component) const { return component == 0 ? down_ : 1; }
  bool is_halved() const { return count_ == 3 && across_ == 2; }
  Line LineAt(int64_t y) const;

  Box box_;
  int channels_;
  int count_;
  // As in Baseline.
  int across_;
  int down_;
  int64_t height_;
  Box mcus_;
  std::array<int64_t, 3> strides_ = {};
  std::array<int64_t, 3> starts_ = {};
  Buffer samples_;
};

}  // namespace feedline::jpeg
