// Parses the frames of a FLAC stream (RFC 9639).
//
// A frame has a subframe for each channel, which is a predictor and its residuals. Each predicted
// sample waits for the one before, so several subframes are restored side by side, in lanes.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "core/formats/audio/lanes.h"
#include "core/formats/audio/recording.h"

namespace feedline {

static_assert(kAudioLanes >= 8, "a frame may have 8 channels");
inline constexpr int kMaxFlacOrder = 32;

struct FlacStreamInfo {
  AudioHeader header;
  int bits = 0;
  int min_block = 0;
  int max_block = 0;
};

struct FlacFrameHeader {
  // A side channel is the left one less the right one.
  enum class Stereo : uint8_t { kApart, kLeftSide, kSideRight, kMidSide };

  // Absent unless the bytes start with a header that is sound and suits the stream.
  static std::optional<FlacFrameHeader> At(std::string_view bytes, const FlacStreamInfo& stream);

  int64_t end() const { return first_sample + samples; }

  int64_t first_sample = 0;
  int samples = 0;
  Stereo stereo = Stereo::kApart;
  size_t size = 0;
};

// Subframes side by side. The last axis of each array is the lane.
struct FlacLanes {
  // [sample][lane]. First the residuals, with the sign in the lowest bit, and the first `orders`
  // samples in that form. After RestoreFlacSamples, the samples as int32.
  uint32_t* values = nullptr;
  // [j][lane] is the weight of the sample j + 1 places back, already divided as the stream says.
  std::array<std::array<double, kAudioLanes>, kMaxFlacOrder> weights = {};
  std::array<double, kAudioLanes> orders = {};
  std::array<double, kAudioLanes> counts = {};
  // No sample may be greater in size.
  std::array<double, kAudioLanes> limits = {};
  // The samples are stored without this many low bits, which are zero.
  std::array<int, kAudioLanes> wasted_bits = {};
};

// Puts the subframes of the frame that `bytes` start with in the lanes from `first_lane` on.
// Returns the frame's size, or nothing if it is damaged.
std::optional<size_t> ReadFlacFrame(std::string_view bytes, const FlacFrameHeader& header,
                                    const FlacStreamInfo& stream, int first_lane, FlacLanes& lanes);

// Whether the bytes end with their own CRC-16.
bool EndsWithFlacChecksum(std::string_view bytes);

// Returns false if a sample is over its limit.
bool RestoreFlacSamples(const FlacLanes& lanes);

}  // namespace feedline
