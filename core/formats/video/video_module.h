// What the daemon needs of FFmpeg. A module provides it (core/formats/video/module).
//
// A *packet* is the coded data of one frame. A file stores its packets in the order in which they
// are decoded, which is not the order in which B-frames are shown.
//
// An error is UNIMPLEMENTED for a sound file that can't be read, and INVALID_ARGUMENT for damage.
// Any other error is one that a callback returned.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

namespace feedline {

enum class VideoContainer : uint8_t { kMp4, kMatroska };
enum class VideoCodec : uint8_t { kH264, kHevc, kVp9 };

// Counts some more bytes against the stream's memory limit, or refuses to.
using ChargeMemory = std::function<absl::Status(int64_t bytes)>;

struct FrameSize {
  bool operator==(const FrameSize&) const = default;

  int64_t height = 0;
  int64_t width = 0;
};

// How a player turns the stored frames: it transposes them, and then mirrors the result.
struct VideoTurn {
  FrameSize Apply(FrameSize size) const {
    return transposes ? FrameSize{size.width, size.height} : size;
  }

  bool transposes = false;
  bool mirrors_left_to_right = false;
  bool mirrors_top_to_bottom = false;
};

struct StoredPacket {
  std::string_view data;
  // If not empty, this takes the place of StoredVideo::configuration from here on.
  std::string_view new_configuration;
  // When the frame is shown, in ticks.
  int64_t time = 0;
  bool is_marked_key = false;
  // An edit list leaves the frame out, but others may depend on it.
  bool is_edited_out = false;
};

// A file's first video track. Its views point into the file's bytes, or else into `copies`.
struct StoredVideo {
  VideoCodec codec = VideoCodec::kH264;
  // As the container has it. The coded frames may differ.
  FrameSize size;
  VideoTurn turn;
  double seconds_per_tick = 0;
  // How long the first frame is shown, in ticks, or 0 if the file does not say.
  int64_t first_duration = 0;
  // The codec's record, such as MP4's avcC.
  std::string_view configuration;
  std::vector<StoredPacket> packets;

  std::vector<std::unique_ptr<std::string>> copies;
  // FFmpeg's own description of the track.
  std::shared_ptr<const void> parameters;
};

// A decoded frame. Its samples take one byte if `depth` is 8, and otherwise two.
struct Picture {
  enum class Colours : uint8_t { kGrey, kRgb, kBt601, kBt709, kBt2020, kFcc, kSmpte240 };
  struct Plane {
    const uint8_t* data = nullptr;
    int64_t line_bytes = 0;
  };
  // How the chroma is sampled along one axis.
  struct Chroma {
    // 1 if there is a sample for every two pixels, or 0 if there is one for each.
    int shift = 0;
    // How far the first sample lies past the first pixel, in 256ths of a pixel.
    int offset = 0;
  };

  FrameSize size;
  int depth = 8;
  Colours colours = Colours::kBt601;
  bool has_full_range = false;
  // Y, U and V, or red, green and blue. Grey has only the first.
  std::array<Plane, 3> planes;
  Chroma across;
  Chroma down;
  // The even and the odd lines are two pictures, each with chroma of its own.
  bool is_interlaced = false;
  // The decoder met an error, and has guessed some of the pixels.
  bool is_concealed = false;
};

// Used by one thread at a time. After an error, only size() may be called.
class PacketDecoder {
 public:
  // Is given frames in the order in which they are shown, each with the number of its packet.
  using Receiver = absl::FunctionRef<absl::Status(int64_t number, const Picture& picture)>;

  virtual ~PacketDecoder() = default;
  // The packet's frame may come out of a later call. `data` is not empty. With `ignores_damage`, a
  // packet that does not decode is no error.
  virtual absl::Status Decode(int64_t number, std::string_view data,
                              std::string_view new_configuration, bool ignores_damage,
                              Receiver receive) = 0;
  // Gives the frames that were held back. The next packet must be a key frame.
  virtual absl::Status Finish(Receiver receive) = 0;
  // The size that the coded data last declared, even if it was refused.
  virtual std::optional<FrameSize> size() const = 0;
};

// Calls are thread-safe.
struct VideoModule {
  absl::StatusOr<StoredVideo> (*read_packets)(std::string_view bytes, VideoContainer container,
                                              const ChargeMemory& charge);
  absl::StatusOr<std::unique_ptr<PacketDecoder>> (*open_decoder)(const StoredVideo& video,
                                                                 int64_t max_pixels,
                                                                 ChargeMemory charge);
};

extern "C" const VideoModule kFeedlineVideo;

}  // namespace feedline
