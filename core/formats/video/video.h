// A video in memory, whose frames are read by number. They are numbered from 0 in the order in
// which they are shown, so times and frame rates play no part.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/formats/video/packets.h"
#include "core/tensor/buffer.h"

namespace feedline {

// The largest frame that any level of H.264, HEVC or VP9 allows.
inline constexpr int64_t kDefaultMaxVideoPixels = int64_t{8192} * 4352;

// Counts memory against an allocator's limit, for as long as it exists.
class MemoryCharges {
 public:
  // The result refers to this object.
  ChargeMemory To(Allocator& allocator);

 private:
  std::vector<std::shared_ptr<const void>> reserved_;
};

struct Video {
  struct Packet {
    PacketTraits traits;
    // The number of its frame, or -1 if it shows none.
    int64_t frame = -1;
    // The last key frame up to here, as an index of `packets`. It is -1 before the first.
    int64_t key = -1;
    // It can't be decoded by starting at `key`. See PacketTraits::may_lead.
    bool is_leading = false;
    // It is never given to the decoder: it has no frame, or needs one that the file lacks.
    bool is_unused = false;
    // Only its own frame needs it.
    bool is_disposable = false;
  };

  int64_t frames() const { return std::ssize(packet_of_frame); }
  // From the start of the first frame to the end of the last.
  double Seconds() const;

  const VideoModule* module = nullptr;
  StoredVideo stored;
  // One for each of `stored.packets`.
  std::vector<Packet> packets;
  // According to the packets' times. It is not empty.
  std::vector<int64_t> packet_of_frame;
  // Whether those times put the frames in another order than the file's.
  bool is_reordered = false;
  MemoryCharges charges;
};

// Decodes nothing. `bytes` must outlive the result.
StatusOr<Video> OpenVideo(std::string_view bytes, Allocator& memory);

// Gives an error from the module its kind.
Status FromVideoModule(const Status& status);

// The size of the first frame as it is stored, from the codec's headers.
StatusOr<FrameSize> ReadFrameSize(const Video& video, Allocator& memory);

// Calls `receive` for each of the `wanted` frames, which are in rising order and within the video.
// It may be called for a frame again, and the later picture is then the right one.
Status DecodeFrames(const Video& video, std::span<const int64_t> wanted, int64_t max_pixels,
                    Allocator& memory,
                    absl::FunctionRef<Status(int64_t frame, const Picture& picture)> receive);

}  // namespace feedline
