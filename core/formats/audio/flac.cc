// Reads a FLAC stream. Through libsndfile, decoding would take most of a speech pipeline's time.
#include <algorithm>
#include <vector>

#include "core/formats/audio/flac_bits.h"
#include "core/formats/audio/flac_frame.h"
#include "core/formats/audio/readers.h"

namespace feedline {
namespace {

// Compressed bytes look like a frame's header about once in 100 MB.
constexpr int kMaxFalseHeaders = 16;

class FlacReader final : public AudioReader {
 public:
  FlacReader(const FlacStreamInfo& stream, std::string_view frames, Allocator& memory)
      : AudioReader(stream.header), stream_(stream), rest_(frames), memory_(memory) {}

  StatusOr<int64_t> StartNear(int64_t sample) override {
    const int64_t values = int64_t{stream_.max_block} * kAudioLanes;
    FL_ASSIGN_OR_RETURN(values_, memory_.Allocate(2 * values * int64_t{sizeof(uint32_t)}));
    std::fill_n(reinterpret_cast<uint32_t*>(values_.get()), values, 0);
    // Halves the bytes in which the wanted frame may start.
    for (size_t span = rest_.size(); span > 1 && sample - next_sample_ >= stream_.max_block;) {
      const auto [at, first_sample] = FindFrame(span / 2, span);
      if (at < span && first_sample <= sample && first_sample > next_sample_) {
        rest_.remove_prefix(at);
        next_sample_ = first_sample;
        span -= at;
      } else {
        span /= 2;
      }
    }
    return next_sample_;
  }

  Status Read(int64_t count, float* out) override {
    while (count > 0) {
      if (current_ == frames_.size()) FL_RETURN_IF_ERROR(DecodeFrames());
      const int64_t part = std::min(count, frames_[current_].samples - used_);
      Convert(part, out);
      out += part * header().channels;
      count -= part;
      used_ += part;
      if (used_ < frames_[current_].samples) continue;
      ++current_;
      used_ = 0;
    }
    return OkStatus();
  }

 private:
  void ClearLanes() { lanes_ = {reinterpret_cast<uint32_t*>(values_.get())}; }

  // The restored samples of each lane follow the lanes in `values_`.
  int32_t* SamplesOf(int64_t lane) const {
    return reinterpret_cast<int32_t*>(values_.get()) + (kAudioLanes + lane) * stream_.max_block;
  }

  // The offset and the first sample of the first sound frame that starts in [begin, end). The
  // offset is `end` if there is none.
  std::pair<size_t, int64_t> FindFrame(size_t begin, size_t end) {
    const std::string_view starts = rest_.substr(0, end);
    for (int misses = 0; misses < kMaxFalseHeaders; ++begin) {
      if ((begin = starts.find('\xFF', begin)) == std::string_view::npos) break;
      const std::optional<FlacFrameHeader> frame =
          FlacFrameHeader::At(rest_.substr(begin), stream_);
      if (!frame) continue;
      ClearLanes();
      if (ReadFlacFrame(rest_.substr(begin), *frame, stream_, 0, lanes_))
        return {begin, frame->first_sample};
      ++misses;
    }
    return {end, 0};
  }

  // Decodes as many frames as fit the lanes. Damage is reported once its frame is needed.
  Status DecodeFrames() {
    const int channels = header().channels;
    const int64_t first_sample = next_sample_;
    frames_.clear();
    current_ = 0;
    ClearLanes();
    for (int lane = 0; lane + channels <= kAudioLanes && next_sample_ < header().samples;
         lane += channels) {
      const std::optional<FlacFrameHeader> frame = FlacFrameHeader::At(rest_, stream_);
      const std::optional<size_t> size = frame && frame->first_sample == next_sample_
                                             ? ReadFlacFrame(rest_, *frame, stream_, lane, lanes_)
                                             : std::nullopt;
      if (!size) {
        std::fill(lanes_.counts.begin() + lane, lanes_.counts.end(), 0);
        break;
      }
      frames_.push_back(*frame);
      rest_.remove_prefix(*size);
      next_sample_ = frame->end();
    }
    if (frames_.empty() || !RestoreFlacSamples(lanes_)) {
      return DataLoss("the FLAC file is damaged or cut short, after {} of its {} samples",
                      first_sample, header().samples);
    }
    std::array<void*, kAudioLanes> runs;
    for (int64_t lane = 0; lane < kAudioLanes; ++lane) runs[lane] = SamplesOf(lane);
    SplitLanes(lanes_.values, static_cast<int64_t>(std::ranges::max(lanes_.counts)), runs);
    return OkStatus();
  }

  // Gives the next `count` samples of the current frame.
  void Convert(int64_t count, float* out) const {
    using Stereo = FlacFrameHeader::Stereo;
    const int64_t channels = header().channels;
    const int64_t first_lane = static_cast<int64_t>(current_) * channels;
    const int* const wasted = &lanes_.wasted_bits[first_lane];
    const float unit = 1.0F / static_cast<float>(1 << (stream_.bits - 1));
    const Stereo stereo = frames_[current_].stereo;
    if (stereo == Stereo::kApart) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        const float scale = unit * static_cast<float>(1 << wasted[channel]);
        const int32_t* const in = SamplesOf(first_lane + channel) + used_;
        const auto write = [&](int64_t step) {
          for (int64_t i = 0; i < count; ++i)
            out[i * step + channel] = static_cast<float>(in[i]) * scale;
        };
        // With a constant step, the compiler stores whole vectors.
        channels == 1 ? write(1) : write(channels);
      }
      return;
    }
    const int32_t* const first = SamplesOf(first_lane) + used_;
    const int32_t* const second = SamplesOf(first_lane + 1) + used_;
    for (int64_t i = 0; i < count; ++i) {
      const int32_t a = first[i] << wasted[0];
      const int32_t b = second[i] << wasted[1];
      const int32_t side = stereo == Stereo::kSideRight ? a : b;
      const int32_t right = stereo == Stereo::kSideRight  ? b
                            : stereo == Stereo::kLeftSide ? a - side
                                                          : a - (side >> 1);
      out[2 * i] = static_cast<float>(right + side) * unit;
      out[2 * i + 1] = static_cast<float>(right) * unit;
    }
  }

  const FlacStreamInfo stream_;
  // The frames from `next_sample_` on, which have not been decoded.
  std::string_view rest_;
  int64_t next_sample_ = 0;
  Allocator& memory_;
  Buffer values_;
  FlacLanes lanes_;
  // The frames in the lanes. Of the current one, `used_` samples have been read.
  std::vector<FlacFrameHeader> frames_;
  size_t current_ = 0;
  int64_t used_ = 0;
};

FlacStreamInfo ReadStreamInfo(std::string_view block) {
  FlacBits bits(block);
  FlacStreamInfo stream;
  stream.min_block = static_cast<int>(bits.Take(16));
  stream.max_block = static_cast<int>(bits.Take(16));
  bits.Take(24);  // The least and the greatest size of a frame.
  bits.Take(24);
  stream.header.sample_rate = static_cast<int>(bits.Take(20));
  stream.header.channels = static_cast<int>(bits.Take(3)) + 1;
  stream.bits = static_cast<int>(bits.Take(5)) + 1;
  stream.header.samples = int64_t{bits.Take(4)} << 32;
  stream.header.samples |= bits.Take(32);
  return stream;
}

// Goes by the last frame, since a stream that was written to a pipe declares 0 samples.
StatusOr<int64_t> CountFlacSamples(const FlacStreamInfo& stream, std::string_view frames) {
  constexpr size_t kId3v1Size = 128;
  // A frame is at least its header, a constant and its checksum.
  constexpr int64_t kMinFrameSize = 9;
  const int64_t declared = stream.header.samples;
  const int64_t room = std::ssize(frames) / kMinFrameSize * stream.max_block;
  if (declared == 0 && frames.empty()) return 0;
  const bool may_have_tag =
      frames.size() > kId3v1Size && frames.substr(frames.size() - kId3v1Size).starts_with("TAG");
  int misses = 0;
  for (size_t at = frames.size(); at-- > 0 && misses < kMaxFalseHeaders;) {
    if (frames[at] != '\xFF') continue;
    const std::string_view last = frames.substr(at);
    const std::optional<FlacFrameHeader> frame = FlacFrameHeader::At(last, stream);
    if (!frame) continue;
    const bool is_last = declared != 0
                             ? frame->end() == declared
                             : EndsWithFlacChecksum(last) ||
                                   (may_have_tag && last.size() > kId3v1Size &&
                                    EndsWithFlacChecksum(last.substr(0, last.size() - kId3v1Size)));
    if (is_last && frame->end() <= room) return frame->end();
    ++misses;
  }
  if (declared == 0) return DataLoss("the FLAC file is cut short: its last frame is not whole");
  return DataLoss(
      "the FLAC file is damaged or cut short: it declares {} samples, and its frames don't end "
      "there",
      declared);
}

}  // namespace

OpenedReader OpenFlac(std::string_view bytes, Allocator& memory) {
  constexpr size_t kBlockHeaderSize = 4;
  constexpr size_t kStreamInfoSize = 34;
  std::optional<FlacStreamInfo> stream;
  std::string_view rest = bytes.substr(4);
  for (bool is_last = false; !is_last;) {
    if (rest.size() < kBlockHeaderSize || rest.size() - kBlockHeaderSize < BigEndianAt(rest, 1, 3))
      return DataLoss("the FLAC file is cut short, in its header");
    const std::string_view block = rest.substr(kBlockHeaderSize, BigEndianAt(rest, 1, 3));
    if (!stream && (rest[0] & 0x7F) == 0 && block.size() == kStreamInfoSize)
      stream = ReadStreamInfo(block);
    is_last = (rest[0] & 0x80) != 0;
    rest.remove_prefix(kBlockHeaderSize + block.size());
  }
  if (!stream || stream->max_block == 0 || stream->bits < 4)
    return DataLoss("the FLAC file is damaged: its header can't be read");
  FL_ASSIGN_OR_RETURN(stream->header.samples, CountFlacSamples(*stream, rest));
  if (stream->bits > 24) return UnreadableRecording("a FLAC file of more than 24 bits");
  return std::make_unique<FlacReader>(*stream, rest, memory);
}

}  // namespace feedline
