// Decodes some frames of a video, each from a key frame before it.
//
// There are two ways to tell which frame is which. Going *by time* trusts the packets' times, so it
// knows which packets it needs, and passes over the rest. Going *by count* decodes every packet
// from a key frame that has no leading frames, and counts the frames that come out. That is slower,
// but it is also right for a file with B-frames whose muxer did not know their times.
#include <algorithm>
#include <set>

#include "core/base/interruption.h"
#include "core/formats/video/video.h"

namespace feedline {
namespace {

using FrameReceiver = absl::FunctionRef<Status(int64_t frame, const Picture& picture)>;

// Takes a decoder through a video's packets, and checks that each one gives its frame.
class Player {
 public:
  // Is given the frames that are shown, each with the index of its packet.
  using Receiver = PacketDecoder::Receiver;

  explicit Player(const Video& video) : video_(video) {}

  Status Open(int64_t max_pixels, Allocator& memory) {
    charge_ = charges_.To(memory);
    auto decoder = video_.module->open_decoder(video_.stored, max_pixels, charge_);
    if (!decoder.ok()) return FromVideoModule(decoder.status());
    decoder_ = *std::move(decoder);
    return OkStatus();
  }

  // The index of the packet that Decode or Skip takes.
  int64_t next() const { return next_; }
  // Whether to Start at `key` rather than go on.
  bool IsBefore(int64_t key) const { return start_ < 0 || next_ < key; }
  std::optional<FrameSize> size() const { return decoder_->size(); }

  // Call Finish first if anything has been decoded.
  Status Start(int64_t key) {
    while (next_ < key) FL_RETURN_IF_ERROR(Skip());
    start_ = key;
    return OkStatus();
  }

  Status Skip() {
    TakeConfiguration();
    AppendParameters(video_.stored.codec, video_.packets[next_].traits,
                     video_.stored.packets[next_].data, data_);
    ++next_;
    return ChargeForData();
  }

  Status Decode(Receiver receive) {
    FL_RETURN_IF_ERROR(Interruption::Check());
    const Video::Packet& packet = video_.packets[next_];
    const bool is_sound = IsSound(packet);
    // In H.264, a leading frame that is referred to also says which earlier frames to forget.
    const bool is_needed = video_.stored.codec == VideoCodec::kH264 && !packet.is_disposable;
    if (packet.is_unused || (!is_sound && !is_needed)) return Skip();
    TakeConfiguration();
    AppendPacket(video_.stored.codec, packet.traits, video_.stored.packets[next_].data, data_);
    FL_RETURN_IF_ERROR(ChargeForData());
    if (is_sound && packet.traits.gives_frame) awaited_.insert(next_);
    const Status status = decoder_->Decode(
        next_++, data_, std::exchange(configuration_, {}), /*ignores_damage=*/!is_sound,
        [&](int64_t index, const Picture& picture) { return Check(index, picture, receive); });
    data_.clear();
    return FromVideoModule(status);
  }

  // Gives the frames that the decoder has held back.
  Status Finish(Receiver receive) {
    if (start_ < 0) return OkStatus();
    FL_RETURN_IF_ERROR(FromVideoModule(decoder_->Finish(
        [&](int64_t index, const Picture& picture) { return Check(index, picture, receive); })));
    return awaited_.empty() ? OkStatus() : Damaged(*awaited_.begin());
  }

 private:
  // Whether the decoder has seen all that the packet's frame needs.
  bool IsSound(const Video::Packet& packet) const {
    return !packet.is_leading ||
           (packet.key != start_ && !video_.packets[packet.key].traits.is_closed);
  }

  void TakeConfiguration() {
    const std::string_view configuration = video_.stored.packets[next_].new_configuration;
    if (configuration.empty()) return;
    configuration_ = configuration;
    data_.clear();
  }

  Status ChargeForData() {
    const int64_t more = static_cast<int64_t>(data_.capacity()) - charged_bytes_;
    charged_bytes_ += more;
    return more > 0 ? charge_(more) : OkStatus();
  }

  Status Check(int64_t index, const Picture& picture, Receiver receive) {
    if (index < 0 || index >= next_) return Damaged(next_ - 1);
    const Video::Packet& packet = video_.packets[index];
    if (!IsSound(packet)) return OkStatus();
    if (awaited_.erase(index) == 0 || picture.is_concealed) return Damaged(index);
    return packet.frame < 0 ? OkStatus() : receive(index, picture);
  }

  Status Damaged(int64_t index) const {
    const int64_t frame = video_.packets[index].frame;
    return BadData("the video is damaged: {} does not decode",
                   frame < 0 ? "a hidden frame" : fmt::format("frame {}", frame));
  }

  const Video& video_;
  MemoryCharges charges_;
  ChargeMemory charge_;
  std::unique_ptr<PacketDecoder> decoder_;
  // The key frame that the decoder last started at.
  int64_t start_ = -1;
  int64_t next_ = 0;
  // The packets whose frames have yet to come out.
  std::set<int64_t> awaited_;
  // What the decoder gets next, which starts with what it needs of the packets that were skipped.
  std::string data_;
  std::string_view configuration_;
  int64_t charged_bytes_ = 0;
};

bool IsAmong(std::span<const int64_t> sorted, int64_t value) {
  return std::binary_search(sorted.begin(), sorted.end(), value);
}

// The last key frame from which a frame that is shown can be decoded.
int64_t KeyFor(const Video& video, int64_t index) {
  const Video::Packet& packet = video.packets[index];
  return packet.is_leading ? video.packets[packet.key - 1].key : packet.key;
}

Status DecodeByTime(const Video& video, std::span<const int64_t> wanted, Player& player,
                    FrameReceiver receive) {
  std::vector<int64_t> needed;
  for (const int64_t frame : wanted) needed.push_back(video.packet_of_frame[frame]);
  std::sort(needed.begin(), needed.end());
  // A key frame's leading frames come after it, and need an earlier start than it does.
  std::vector<int64_t> keys(needed.size());
  for (int64_t i = std::ssize(needed) - 1, key = needed.back(); i >= 0; --i)
    keys[i] = key = std::min(key, KeyFor(video, needed[i]));

  int64_t last_frame = -1;
  const auto take = [&](int64_t index, const Picture& picture) {
    const int64_t frame = video.packets[index].frame;
    if (frame < std::exchange(last_frame, frame))
      return BadData("the video's times disagree with the order of its frames");
    return IsAmong(wanted, frame) ? receive(frame, picture) : OkStatus();
  };
  for (size_t i = 0; i < needed.size(); ++i) {
    if (player.IsBefore(keys[i])) {
      FL_RETURN_IF_ERROR(player.Finish(take));
      FL_RETURN_IF_ERROR(player.Start(keys[i]));
    }
    while (player.next() <= needed[i]) {
      const bool is_spare = player.next() < needed[i] && video.packets[player.next()].is_disposable;
      FL_RETURN_IF_ERROR(is_spare ? player.Skip() : player.Decode(take));
    }
  }
  return player.Finish(take);
}

struct CountingStart {
  int64_t key;
  int64_t frames_before;
};

// The key frames that come out after all frames that are stored before them, and before all others.
std::vector<CountingStart> FindCountingStarts(const Video& video) {
  std::vector<CountingStart> starts;
  int64_t frames = 0;
  for (int64_t i = 0; i < std::ssize(video.packets); ++i) {
    const Video::Packet& packet = video.packets[i];
    if (packet.key == i) starts.push_back({i, frames});
    if (packet.frame < 0) continue;
    // The first key frame stays, since its leading frames are not shown.
    if (packet.is_leading && starts.back().key == packet.key) starts.pop_back();
    ++frames;
  }
  return starts;
}

Status DecodeByCount(const Video& video, std::span<const int64_t> wanted, Player& player,
                     FrameReceiver receive) {
  const std::vector<CountingStart> starts = FindCountingStarts(video);
  int64_t count = 0;
  const auto take = [&](int64_t /*index*/, const Picture& picture) {
    const int64_t frame = count++;
    return IsAmong(wanted, frame) ? receive(frame, picture) : OkStatus();
  };
  // Frames that are flushed out early have gaps between them, so they are only checked.
  const auto drop = [](int64_t /*index*/, const Picture& /*picture*/) { return OkStatus(); };
  auto start = starts.begin();
  for (const int64_t frame : wanted) {
    while (start + 1 != starts.end() && (start + 1)->frames_before <= frame) ++start;
    if (player.IsBefore(start->key)) {
      FL_RETURN_IF_ERROR(player.Finish(drop));
      FL_RETURN_IF_ERROR(player.Start(start->key));
      count = start->frames_before;
    }
    while (count <= frame) {
      if (player.next() == std::ssize(video.packets)) return player.Finish(take);
      FL_RETURN_IF_ERROR(player.Decode(take));
    }
  }
  return player.Finish(drop);
}

}  // namespace

StatusOr<FrameSize> ReadFrameSize(const Video& video, Allocator& memory) {
  Player player(video);
  // A decoder that may take no pixels stops as soon as it knows the size.
  FL_RETURN_IF_ERROR(player.Open(/*max_pixels=*/0, memory));
  FL_RETURN_IF_ERROR(player.Start(KeyFor(video, video.packet_of_frame[0])));
  const Status status = player.Decode([](int64_t, const Picture&) { return OkStatus(); });
  if (player.size()) return *player.size();
  return status.ok() ? BadData("the video is damaged: its first frame has no size") : status;
}

Status DecodeFrames(const Video& video, std::span<const int64_t> wanted, int64_t max_pixels,
                    Allocator& memory, FrameReceiver receive) {
  const FrameSize size = video.stored.size;
  if (size.height * size.width > max_pixels) {
    return BadData("the video's frames are {} x {}, which is more than max_pixels, {}", size.height,
                   size.width, max_pixels);
  }
  const auto attempt = [&](auto decode) {
    Player player(video);
    FL_RETURN_IF_ERROR(player.Open(max_pixels, memory));
    return decode(video, wanted, player, receive);
  };
  // Times that reorder nothing may be made up, and leave next to no frames to pass over.
  if (video.is_reordered) {
    if (Status status = attempt(DecodeByTime); !IsDamage(status)) return status;
  }
  return attempt(DecodeByCount);
}

}  // namespace feedline
