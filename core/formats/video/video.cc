// Opens a video, and numbers its frames.
#include "core/formats/video/video.h"

#include <algorithm>

#include "core/base/interruption.h"
#include "core/base/module.h"
#include "core/formats/video/container.h"

namespace feedline {
namespace {

StatusOr<StoredVideo> ReadStoredVideo(std::string_view bytes, Video& video, Allocator& memory) {
  FL_ASSIGN_OR_RETURN(const VideoContainer container, DetectContainer(bytes));
  MemoryCharges index;
  if (container == VideoContainer::kMp4) {
    FL_ASSIGN_OR_RETURN(const int64_t index_bytes, MeasureMp4Index(bytes));
    FL_RETURN_IF_ERROR(index.To(memory)(index_bytes));
  }
  static const auto& found = *new StatusOr<void*>(FindInModule("video", "kFeedlineVideo"));
  FL_RETURN_IF_ERROR(found.status());
  video.module = static_cast<const VideoModule*>(*found);
  StatusOr<StoredVideo> stored =
      video.module->read_packets(bytes, container, video.charges.To(memory));
  FL_RETURN_IF_ERROR(FromVideoModule(stored.status()));
  return stored;
}

Status ReadAllTraits(Video& video) {
  const StoredVideo& stored = video.stored;
  std::string_view configuration = stored.configuration;
  video.packets.reserve(stored.packets.size());
  for (const StoredPacket& packet : stored.packets) {
    if (!packet.new_configuration.empty()) configuration = packet.new_configuration;
    FL_ASSIGN_OR_RETURN(video.packets.emplace_back().traits,
                        ReadPacketTraits(stored.codec, configuration, packet.data));
  }
  return OkStatus();
}

// Whether some frame has an earlier time than one that is stored before it.
bool HasReorderedTimes(const Video& video) {
  std::optional<int64_t> latest;
  for (size_t i = 0; i < video.packets.size(); ++i) {
    const StoredPacket& packet = video.stored.packets[i];
    if (!video.packets[i].traits.gives_frame || packet.is_edited_out) continue;
    if (latest && packet.time < *latest) return true;
    latest = packet.time;
  }
  return false;
}

// A file that was cut from a longer one may start with frames that can't be decoded. As in other
// players, they do not count.
StatusOr<int64_t> FindFirstKey(const Video& video) {
  const std::vector<StoredPacket>& stored = video.stored.packets;
  const bool are_all_marked = std::all_of(stored.begin(), stored.end(),
                                          [](const StoredPacket& p) { return p.is_marked_key; });
  for (int64_t i = 0; i < std::ssize(stored); ++i) {
    const PacketTraits& traits = video.packets[i].traits;
    if (traits.is_key || (traits.is_intra && stored[i].is_marked_key)) return i;
    if (traits.gives_frame && stored[i].is_marked_key && !are_all_marked)
      return BadData("the video is damaged: its first key frame depends on earlier frames");
  }
  return BadData("the video has no {}", stored.empty() ? "frames" : "key frame");
}

// Sets all of each packet but its traits and its frame.
void FindDependencies(Video& video, int64_t first_key) {
  const std::vector<StoredPacket>& stored = video.stored.packets;
  int top_layer = 0;
  for (const Video::Packet& packet : video.packets)
    top_layer = std::max<int>(top_layer, packet.traits.temporal_layer);
  const bool is_h264 = video.stored.codec == VideoCodec::kH264;
  int64_t key = -1;
  bool is_after_key = false;
  for (int64_t i = 0; i < std::ssize(stored); ++i) {
    Video::Packet& packet = video.packets[i];
    const PacketTraits& traits = packet.traits;
    const bool is_empty = !traits.gives_frame && video.stored.codec != VideoCodec::kVp9;
    if (traits.is_key || i == first_key) key = i;
    packet.key = key;
    packet.is_unused = is_empty || key < 0;
    if (packet.is_unused) continue;
    const bool is_key_closed = video.packets[key].traits.is_closed;
    // H.264's leading frames come first, and only their times tell them from other B-frames.
    packet.is_leading = traits.may_lead &&
                        (!is_h264 || (is_after_key && !is_key_closed &&
                                      (!video.is_reordered || stored[i].time < stored[key].time)));
    is_after_key = i == key || packet.is_leading;
    packet.is_disposable = traits.is_unreferenced && traits.temporal_layer == top_layer;
  }
}

// Whether the packet's frame needs frames that the file lacks.
bool IsStranded(const Video& video, const Video::Packet& packet, int64_t first_key) {
  return packet.is_leading &&
         (packet.key == first_key || video.packets[packet.key].traits.is_closed);
}

void NumberFrames(Video& video, int64_t first_key) {
  const std::vector<StoredPacket>& stored = video.stored.packets;
  std::vector<int64_t>& order = video.packet_of_frame;
  for (int64_t i = 0; i < std::ssize(stored); ++i) {
    const Video::Packet& packet = video.packets[i];
    if (packet.traits.gives_frame && !packet.is_unused && !stored[i].is_edited_out &&
        !IsStranded(video, packet, first_key))
      order.push_back(i);
  }
  std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    return std::pair(stored[a].time, a) < std::pair(stored[b].time, b);
  });
  for (int64_t frame = 0; frame < std::ssize(order); ++frame)
    video.packets[order[frame]].frame = frame;
}

}  // namespace

ChargeMemory MemoryCharges::To(Allocator& allocator) {
  return [this, &allocator](int64_t bytes) -> Status {
    FL_RETURN_IF_ERROR(Interruption::Check());
    FL_ASSIGN_OR_RETURN(reserved_.emplace_back(), allocator.Reserve(bytes));
    return OkStatus();
  };
}

double Video::Seconds() const {
  const auto time_of = [&](int64_t frame) {
    return static_cast<double>(stored.packets[packet_of_frame[frame]].time);
  };
  const int64_t last = frames() - 1;
  // Files often don't say how long the last frame lasts, so it counts as long as the one before.
  const double ticks = last == 0 ? static_cast<double>(stored.first_duration)
                                 : 2 * time_of(last) - time_of(last - 1) - time_of(0);
  return ticks * stored.seconds_per_tick;
}

StatusOr<Video> OpenVideo(std::string_view bytes, Allocator& memory) {
  Video video;
  FL_ASSIGN_OR_RETURN(video.stored, ReadStoredVideo(bytes, video, memory));
  FL_RETURN_IF_ERROR(ReadAllTraits(video));
  FL_ASSIGN_OR_RETURN(const int64_t first_key, FindFirstKey(video));
  video.is_reordered = HasReorderedTimes(video);
  FindDependencies(video, first_key);
  NumberFrames(video, first_key);
  if (video.frames() == 0) return BadData("the video shows none of its frames");
  return video;
}

Status FromVideoModule(const Status& status) {
  if (absl::IsUnimplemented(status)) return UnsupportedVideo(MessageOf(status));
  if (absl::IsInvalidArgument(status) && KindOf(status) == ErrorKind::kBug)
    return BadData("{}", Printable(MessageOf(status)));
  return status;
}

}  // namespace feedline
