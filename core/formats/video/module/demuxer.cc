// Lists the packets of a video that is in memory. FFmpeg is told which demuxer to use, so it never
// takes the bytes for a playlist, and it has no way to open anything.
#include <algorithm>
#include <cstring>

extern "C" {
#include <libavformat/avformat.h>
}

#include <absl/strings/str_cat.h>

#include "core/formats/video/module/ffmpeg.h"

namespace feedline {
namespace {

// The bytes, as a file that FFmpeg can read.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes) : bytes_(bytes) {
    // Small, so that most packets are read past it and are copied only once.
    constexpr int kBufferBytes = 4096;
    auto* const buffer = static_cast<uint8_t*>(av_malloc(kBufferBytes));
    if (buffer != nullptr)
      io_ = avio_alloc_context(buffer, kBufferBytes, 0, this, Read, nullptr, Seek);
    if (io_ != nullptr) return;
    av_free(buffer);
    throw std::bad_alloc();
  }
  ~MemoryFile() {
    av_freep(static_cast<void*>(&io_->buffer));
    avio_context_free(&io_);
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;

  AVIOContext* io() const { return io_; }

 private:
  static int Read(void* self, uint8_t* out, int size) {
    MemoryFile& file = *static_cast<MemoryFile*>(self);
    const int64_t count = std::min<int64_t>(size, std::ssize(file.bytes_) - file.position_);
    if (count <= 0) return AVERROR_EOF;
    std::memcpy(out, file.bytes_.data() + file.position_, count);
    file.position_ += count;
    return static_cast<int>(count);
  }

  // FFmpeg itself turns a relative position into an absolute one.
  static int64_t Seek(void* self, int64_t position, int whence) {
    MemoryFile& file = *static_cast<MemoryFile*>(self);
    if (whence == AVSEEK_SIZE) return std::ssize(file.bytes_);
    if (whence != SEEK_SET || position < 0) return AVERROR(EINVAL);
    return file.position_ = position;
  }

  const std::string_view bytes_;
  int64_t position_ = 0;
  AVIOContext* io_ = nullptr;
};

using Demuxer = Owned<AVFormatContext, avformat_close_input>;

int RefuseToOpen(AVFormatContext* /*demuxer*/, AVIOContext** /*file*/, const char* /*url*/,
                 int /*flags*/, AVDictionary** /*options*/) {
  return AVERROR(EPERM);
}

absl::StatusOr<Demuxer> OpenDemuxer(const MemoryFile& file, VideoContainer container) {
  const LoggedError error;
  const AVInputFormat* const format =
      av_find_input_format(container == VideoContainer::kMp4 ? "mp4" : "matroska");
  // Without a format, FFmpeg would guess one.
  if (format == nullptr) return absl::UnimplementedError("the daemon's FFmpeg can't read the file");
  AVFormatContext* demuxer = avformat_alloc_context();
  if (demuxer == nullptr) throw std::bad_alloc();
  demuxer->pb = file.io();
  demuxer->io_open = RefuseToOpen;
  // The times and marks are to be the file's own, since FFmpeg's guesses differ between releases.
  demuxer->flags |= AVFMT_FLAG_NOPARSE | AVFMT_FLAG_NOFILLIN;
  demuxer->max_streams = 256;
  const int result = avformat_open_input(&demuxer, "", format, nullptr);
  if (result < 0) return error.AsDamage(result);
  return Demuxer(demuxer);
}

// Has the demuxer pass over all other tracks. Null if there is no video.
AVStream* ChooseTrack(const AVFormatContext& demuxer) {
  AVStream* chosen = nullptr;
  for (unsigned i = 0; i < demuxer.nb_streams; ++i) {
    AVStream* const track = demuxer.streams[i];
    const bool is_cover = (track->disposition & AV_DISPOSITION_ATTACHED_PIC) != 0;
    if (chosen == nullptr && track->codecpar->codec_type == AVMEDIA_TYPE_VIDEO && !is_cover) {
      chosen = track;
    } else {
      track->discard = AVDISCARD_ALL;
    }
  }
  return chosen;
}

absl::StatusOr<VideoCodec> CodecOfTrack(const AVStream& track) {
  const AVCodecID codec = track.codecpar->codec_id;
  if (codec == AV_CODEC_ID_H264) return VideoCodec::kH264;
  if (codec == AV_CODEC_ID_HEVC) return VideoCodec::kHevc;
  if (codec == AV_CODEC_ID_VP9) return VideoCodec::kVp9;
  if (codec == AV_CODEC_ID_NONE) return absl::InvalidArgumentError("the video's codec is unknown");
  return absl::UnimplementedError(
      absl::StrCat("the video's codec is ", avcodec_get_name(codec), ", not H.264, HEVC or VP9"));
}

// The nearest quarter turn or mirror image to the track's display matrix.
VideoTurn TurnOfTrack(const AVStream& track) {
#if LIBAVCODEC_VERSION_MAJOR >= 61
  const AVPacketSideData* const found =
      av_packet_side_data_get(track.codecpar->coded_side_data, track.codecpar->nb_coded_side_data,
                              AV_PKT_DATA_DISPLAYMATRIX);
  const uint8_t* const stored = found == nullptr ? nullptr : found->data;
#else
  const uint8_t* const stored = av_stream_get_side_data(&track, AV_PKT_DATA_DISPLAYMATRIX, nullptr);
#endif
  if (stored == nullptr) return {};
  // The pixel at (x, y) goes to (m[0] x + m[3] y, m[1] x + m[4] y).
  std::array<int32_t, 9> m = {};
  std::memcpy(m.data(), stored, sizeof m);
  if (std::abs(int64_t{m[1]}) > std::abs(int64_t{m[0]})) return {true, m[3] < 0, m[1] < 0};
  return {false, m[0] < 0, m[4] < 0};
}

std::string_view ViewOf(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

class PacketLister {
 public:
  PacketLister(std::string_view file, const ChargeMemory& charge, StoredVideo& video)
      : file_(file), charge_(charge), video_(video) {}

  absl::Status Add(const AVPacket& packet) {
    // An edit list may show a part several times, but only a hostile table lists far more than the
    // file holds.
    listed_bytes_ += packet.size + 16;
    if (listed_bytes_ > 32 * std::ssize(file_) + (1 << 20))
      return absl::InvalidArgumentError("the video lists more frames than the file can hold");
    if ((packet.flags & AV_PKT_FLAG_CORRUPT) != 0)
      return absl::InvalidArgumentError("the video is cut short");
    if (packet.size == 0) return absl::OkStatus();

    std::vector<StoredPacket>& packets = video_.packets;
    if (packets.empty()) video_.first_duration = packet.duration;
    // Matroska may leave a time out. The frames are then taken in the decoder's order.
    const int64_t time = packet.pts != AV_NOPTS_VALUE   ? packet.pts
                         : packet.dts != AV_NOPTS_VALUE ? packet.dts
                         : packets.empty()              ? 0
                                                        : packets.back().time;
    size_t size = 0;
    const uint8_t* const configuration =
        av_packet_get_side_data(&packet, AV_PKT_DATA_NEW_EXTRADATA, &size);
    packets.push_back({.data = FindInFile(packet),
                       .new_configuration = Copy(ViewOf(configuration, size)),
                       .time = time,
                       .is_marked_key = (packet.flags & AV_PKT_FLAG_KEY) != 0,
                       .is_edited_out = (packet.flags & AV_PKT_FLAG_DISCARD) != 0});

    // This also covers what the daemon keeps for each packet.
    uncharged_bytes_ += 3 * sizeof(StoredPacket);
    if (uncharged_bytes_ < 1 << 18) return absl::OkStatus();
    return charge_(std::exchange(uncharged_bytes_, 0));
  }

  std::string_view Copy(std::string_view data) {
    if (data.empty()) return {};
    uncharged_bytes_ += std::ssize(data) + 64;
    return *video_.copies.emplace_back(std::make_unique<std::string>(data));
  }

 private:
  // In MP4 the data lies at the packet's position, and in Matroska after a short header. Only a
  // packet that Matroska has compressed or joined with others needs a copy.
  std::string_view FindInFile(const AVPacket& packet) {
    constexpr size_t kLongestHeader = 11;
    const std::string_view data = ViewOf(packet.data, packet.size);
    if (packet.pos < 0 || packet.pos > std::ssize(file_)) return Copy(data);
    const std::string_view near = file_.substr(packet.pos, kLongestHeader + data.size());
    const size_t found = near.find(data);
    return found == std::string_view::npos ? Copy(data) : near.substr(found, data.size());
  }

  const std::string_view file_;
  const ChargeMemory& charge_;
  StoredVideo& video_;
  int64_t listed_bytes_ = 0;
  int64_t uncharged_bytes_ = 0;
};

// Returns how many packets the track has.
absl::StatusOr<int64_t> ListPackets(AVFormatContext& demuxer, const AVStream& track,
                                    PacketLister& lister) {
  const Owned<AVPacket, av_packet_free> packet(av_packet_alloc());
  if (packet == nullptr) throw std::bad_alloc();
  const LoggedError error;
  for (int64_t count = 0;; av_packet_unref(packet.get())) {
    const int result = av_read_frame(&demuxer, packet.get());
    // Matroska's demuxer only logs damage, and goes on after it, which would shift the frames.
    if (error.exists() || (result < 0 && result != AVERROR_EOF)) return error.AsDamage(result);
    if (result < 0) return count;
    if (packet->stream_index != track.index) continue;
    if (absl::Status status = lister.Add(*packet); !status.ok()) return status;
    ++count;
  }
}

}  // namespace

absl::StatusOr<StoredVideo> ReadPackets(std::string_view bytes, VideoContainer container,
                                        const ChargeMemory& charge) {
  const MemoryFile file(bytes);
  const absl::StatusOr<Demuxer> demuxer = OpenDemuxer(file, container);
  if (!demuxer.ok()) return demuxer.status();
  AVStream* const track = ChooseTrack(**demuxer);
  if (track == nullptr) return absl::InvalidArgumentError("the file has no video track");
  const absl::StatusOr<VideoCodec> codec = CodecOfTrack(*track);
  if (!codec.ok()) return codec.status();

  Owned<AVCodecParameters, avcodec_parameters_free> parameters(avcodec_parameters_alloc());
  if (parameters == nullptr || avcodec_parameters_copy(parameters.get(), track->codecpar) < 0)
    throw std::bad_alloc();
  StoredVideo video = {.codec = *codec,
                       .size = {parameters->height, parameters->width},
                       .turn = TurnOfTrack(*track),
                       .seconds_per_tick = av_q2d(track->time_base),
                       .configuration = ViewOf(parameters->extradata, parameters->extradata_size)};
  video.parameters = std::move(parameters);

  PacketLister lister(bytes, charge, video);
  const absl::StatusOr<int64_t> count = ListPackets(**demuxer, *track, lister);
  if (!count.ok()) return count.status();
  if (container == VideoContainer::kMp4 && *count < avformat_index_get_entries_count(track)) {
    return absl::InvalidArgumentError(
        *count == 0 ? "the video's frames are missing, or lie in another file, which is never read"
                    : "the video is cut short");
  }
  return video;
}

}  // namespace feedline
