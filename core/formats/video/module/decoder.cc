// Decodes packets on the calling thread, and counts the memory that FFmpeg takes for them.
#include <cstring>
#include <set>

extern "C" {
#include <libavutil/pixdesc.h>
}

#include <absl/strings/str_cat.h>

#include "core/formats/video/module/ffmpeg.h"

namespace feedline {
namespace {

absl::StatusOr<Picture::Colours> ColoursOfFrame(const AVFrame& frame,
                                                const AVPixFmtDescriptor& format) {
  if (format.nb_components < 3) return Picture::Colours::kGrey;
  if ((format.flags & AV_PIX_FMT_FLAG_RGB) != 0) return Picture::Colours::kRgb;
  switch (frame.colorspace) {
    case AVCOL_SPC_UNSPECIFIED:
    case AVCOL_SPC_RESERVED:
    case AVCOL_SPC_BT470BG:
    case AVCOL_SPC_SMPTE170M:
      return Picture::Colours::kBt601;
    case AVCOL_SPC_RGB:  // A common mistake in the tags of YUV.
    case AVCOL_SPC_BT709:
      return Picture::Colours::kBt709;
    case AVCOL_SPC_BT2020_NCL:
      return Picture::Colours::kBt2020;
    case AVCOL_SPC_FCC:
      return Picture::Colours::kFcc;
    case AVCOL_SPC_SMPTE240M:
      return Picture::Colours::kSmpte240;
    default:
      const char* const name = av_color_space_name(frame.colorspace);
      if (name == nullptr) return absl::InvalidArgumentError("the video's colour space is unknown");
      return absl::UnimplementedError(absl::StrCat("the video's colour space is ", name));
  }
}

absl::StatusOr<Picture> AsPicture(const AVFrame& frame) {
  const AVPixFmtDescriptor& format = *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format));
  const absl::StatusOr<Picture::Colours> colours = ColoursOfFrame(frame, format);
  if (!colours.ok()) return colours.status();
  Picture picture = {.size = {frame.height, frame.width},
                     .depth = format.comp[0].depth,
                     .colours = *colours,
                     .has_full_range = frame.color_range == AVCOL_RANGE_JPEG,
                     .across = {format.log2_chroma_w},
                     .down = {format.log2_chroma_h},
                     .is_concealed = frame.decode_error_flags != 0};
#ifdef AV_FRAME_FLAG_INTERLACED
  picture.is_interlaced = (frame.flags & AV_FRAME_FLAG_INTERLACED) != 0;
#else
  picture.is_interlaced = frame.interlaced_frame != 0;
#endif
  // All three decoders give a plane for each component.
  for (int i = 0; i < (format.nb_components < 3 ? 1 : 3); ++i)
    picture.planes[i] = {frame.data[format.comp[i].plane], frame.linesize[format.comp[i].plane]};

  // In the order of AVChromaLocation. Chroma that is not tagged lies in the centre.
  constexpr std::array<std::array<int, 2>, 7> kOffsets = {
      {{128, 128}, {0, 128}, {128, 128}, {0, 0}, {128, 0}, {0, 256}, {128, 256}}};
  const auto location = static_cast<size_t>(frame.chroma_location);
  const std::array<int, 2> offsets = kOffsets[location < kOffsets.size() ? location : 0];
  picture.across.offset = offsets[0] * picture.across.shift;
  picture.down.offset = offsets[1] * picture.down.shift;
  return picture;
}

class FfmpegDecoder final : public PacketDecoder {
 public:
  FfmpegDecoder(int64_t max_pixels, ChargeMemory charge)
      : max_pixels_(max_pixels), charge_(std::move(charge)) {}

  absl::Status Open(const AVCodecParameters& parameters) {
    const AVCodec* const codec =
        avcodec_find_decoder_by_name(avcodec_get_name(parameters.codec_id));
    if (codec == nullptr)
      return absl::UnimplementedError("the daemon's FFmpeg has no decoder for the video");
    if (absl::Status status = charge_(kContextBytes); !status.ok()) return status;
    const LoggedError error;
    context_.reset(avcodec_alloc_context3(codec));
    if (context_ == nullptr || packet_ == nullptr || frame_ == nullptr ||
        avcodec_parameters_to_context(context_.get(), &parameters) < 0)
      throw std::bad_alloc();
    context_->opaque = this;
    context_->get_format = CheckSize;
    context_->get_buffer2 = AllocateFrame;
    context_->thread_count = 1;
    // Otherwise VP9's transforms and the cropping of a left edge depend on the processor.
    context_->flags |= AV_CODEC_FLAG_BITEXACT | AV_CODEC_FLAG_UNALIGNED;
    if (parameters.codec_id == AV_CODEC_ID_H264) {
      // The caller knows which frames are sound, and errors are seen as concealment. Being strict
      // holds enough frames back from the start, so that none is dropped for coming out of order.
      context_->flags |= AV_CODEC_FLAG_OUTPUT_CORRUPT;
      context_->strict_std_compliance = FF_COMPLIANCE_STRICT;
    }
    const int result = avcodec_open2(context_.get(), codec, nullptr);
    if (result < 0) return error.AsDamage(result);
    // HEVC's decoder has no other way to tell of an error.
    if (parameters.codec_id != AV_CODEC_ID_H264)
      context_->err_recognition = AV_EF_EXPLODE | AV_EF_CRCCHECK;
    return absl::OkStatus();
  }

  absl::Status Decode(int64_t number, std::string_view data, std::string_view new_configuration,
                      bool ignores_damage, Receiver receive) override {
    // The decoder keeps several copies of a packet, and H.264's and HEVC's a record for each unit.
    if (const int64_t more = std::ssize(data) - largest_packet_; more > 0) {
      if (absl::Status status = charge_(4 * more); !status.ok()) return status;
      largest_packet_ += more;
    }
    const LoggedError error;
    av_packet_unref(packet_.get());
    if (data.size() > INT32_MAX || av_new_packet(packet_.get(), static_cast<int>(data.size())) < 0)
      return absl::InvalidArgumentError("the video has a frame of an impossible size");
    std::memcpy(packet_->data, data.data(), data.size());
    packet_->pts = number;
    if (!new_configuration.empty()) {
      uint8_t* const side_data = av_packet_new_side_data(packet_.get(), AV_PKT_DATA_NEW_EXTRADATA,
                                                         new_configuration.size());
      if (side_data == nullptr) throw std::bad_alloc();
      std::memcpy(side_data, new_configuration.data(), new_configuration.size());
    }
    return Run(packet_.get(), ignores_damage, error, receive);
  }

  absl::Status Finish(Receiver receive) override {
    const LoggedError error;
    absl::Status status = Run(nullptr, /*ignores_damage=*/false, error, receive);
    avcodec_flush_buffers(context_.get());
    return status;
  }

  std::optional<FrameSize> size() const override { return size_; }

 private:
  static constexpr int64_t kContextBytes = 2 << 20;

  absl::Status Run(const AVPacket* packet, bool ignores_damage, const LoggedError& error,
                   Receiver receive) {
    int result = avcodec_send_packet(context_.get(), packet);
    while (result >= 0 && refusal_.ok() &&
           (result = avcodec_receive_frame(context_.get(), frame_.get())) >= 0) {
      const absl::StatusOr<Picture> picture = AsPicture(*frame_);
      if (!picture.ok()) return picture.status();
      if (absl::Status status = receive(frame_->pts, *picture); !status.ok()) return status;
    }
    if (!refusal_.ok()) return refusal_;
    if (result == AVERROR(EAGAIN) || result == AVERROR_EOF || ignores_damage)
      return absl::OkStatus();
    return error.AsDamage(result);
  }

  // FFmpeg calls this when it learns the frames' size, before it allocates any frame.
  static AVPixelFormat CheckSize(AVCodecContext* context, const AVPixelFormat* formats) {
    FfmpegDecoder& self = *static_cast<FfmpegDecoder*>(context->opaque);
    self.size_ = FrameSize{context->height, context->width};
    const int64_t coded = int64_t{context->coded_height} * context->coded_width;
    // Frames are coded in whole blocks, but a file could also crop a huge frame to a small one.
    const bool is_mostly_cropped = coded / 4 - (1 << 16) > self.max_pixels_;
    if (int64_t{context->height} * context->width > self.max_pixels_ || is_mostly_cropped) {
      self.refusal_.Update(absl::InvalidArgumentError(absl::StrCat(
          "the video's frames are coded as ", context->coded_height, " x ", context->coded_width,
          ", which is more than max_pixels, ", self.max_pixels_)));
    } else if (coded > self.most_coded_pixels_) {
      // For the tables of blocks, and those of motion that belong to no frame yet.
      self.refusal_.Update(self.charge_(3 * (coded - self.most_coded_pixels_)));
      self.most_coded_pixels_ = coded;
    }
    return self.refusal_.ok() ? avcodec_default_get_format(context, formats) : AV_PIX_FMT_NONE;
  }

  // FFmpeg's pool hands a buffer out again and again, and it is counted the first time.
  static int AllocateFrame(AVCodecContext* context, AVFrame* frame, int flags) {
    FfmpegDecoder& self = *static_cast<FfmpegDecoder*>(context->opaque);
    const int result = avcodec_default_get_buffer2(context, frame, flags);
    if (result < 0) return result;
    int64_t bytes = 0;
    for (const AVBufferRef* const plane : frame->buf) {
      if (plane != nullptr && self.planes_.insert(plane->data).second)
        bytes += static_cast<int64_t>(plane->size);
    }
    // A frame's motion vectors take up to a byte for each pixel.
    if (bytes > 0)
      self.refusal_.Update(self.charge_(bytes + int64_t{frame->height} * frame->width));
    if (self.refusal_.ok()) return 0;
    av_frame_unref(frame);
    return AVERROR(ENOMEM);
  }

  const int64_t max_pixels_;
  const ChargeMemory charge_;
  // The first error of a callback, which FFmpeg can't pass on.
  absl::Status refusal_;
  std::optional<FrameSize> size_;
  int64_t most_coded_pixels_ = 0;
  int64_t largest_packet_ = 0;
  std::set<const uint8_t*> planes_;
  Owned<AVCodecContext, avcodec_free_context> context_;
  const Owned<AVPacket, av_packet_free> packet_{av_packet_alloc()};
  const Owned<AVFrame, av_frame_free> frame_{av_frame_alloc()};
};

}  // namespace

absl::StatusOr<std::unique_ptr<PacketDecoder>> OpenDecoder(const StoredVideo& video,
                                                           int64_t max_pixels,
                                                           ChargeMemory charge) {
  auto decoder = std::make_unique<FfmpegDecoder>(max_pixels, std::move(charge));
  const absl::Status status =
      decoder->Open(*static_cast<const AVCodecParameters*>(video.parameters.get()));
  if (!status.ok()) return status;
  return decoder;
}

}  // namespace feedline
