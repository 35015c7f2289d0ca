// Decodes MP3 with mpg123, from any frame, with the bits that decoding from the first would give.
#include <algorithm>
#include <array>
#include <string>

#include "core/base/arithmetic.h"
#include "core/base/module.h"
#include "core/formats/audio/audio_module.h"
#include "core/formats/audio/mp3_frames.h"
#include "core/formats/audio/readers.h"

namespace feedline {
namespace {

// A frame's samples depend on this many frames before it.
constexpr int64_t kOverlappingFrames = 2;
// mpg123 sums over a ring buffer in the order of its memory, so its rounding depends on where in
// the ring it is. It is back at the same place after this many frames.
constexpr int64_t kRingFrames = 8;
constexpr int64_t kMp3DecoderBytes = 256 << 10;

class Mp3Reader final : public AudioReader {
 public:
  Mp3Reader(const Mp3Stream& stream, Allocator& memory)
      : AudioReader(stream.header), stream_(stream), rest_(stream.frames), memory_(memory) {}

  StatusOr<int64_t> StartNear(int64_t sample) override {
    FL_RETURN_IF_ERROR(OpenDecoder());
    const int64_t wanted = (sample + stream_.delay) / stream_.first.samples();
    const int64_t overlapping = wanted - kOverlappingFrames;
    int64_t frame =
        overlapping - DivideRoundingUp(stream_.first.max_reach(), stream_.smallest_payload);
    frame = std::max<int64_t>(frame, 0) / kRingFrames * kRingFrames;
    if (frame > 0) {
      for (int64_t i = 0; i < frame; ++i) TakeMp3Frame(rest_);
      FL_RETURN_IF_ERROR(FillReservoir(overlapping - frame));
      frame = overlapping;
    }
    for (; frame <= wanted; ++frame) FL_RETURN_IF_ERROR(Decode(TakeMp3Frame(rest_)));
    used_ = (sample + stream_.delay) % stream_.first.samples() * header().channels;
    return sample;
  }

  Status Read(int64_t count, float* out) override {
    for (int64_t left = count * header().channels; left > 0;) {
      if (used_ == frame_values()) FL_RETURN_IF_ERROR(Decode(TakeMp3Frame(rest_)));
      const int64_t part = std::min(left, frame_values() - used_);
      out = std::copy_n(&decoded_[used_], part, out);
      used_ += part;
      left -= part;
    }
    return OkStatus();
  }

 private:
  int64_t frame_values() const { return int64_t{stream_.first.samples()} * header().channels; }

  Status OpenDecoder() {
    static const auto& symbol = *new StatusOr<void*>(FindInModule("audio", "kFeedlineMp3"));
    FL_RETURN_IF_ERROR(symbol.status());
    library_ = static_cast<const Mp3Library*>(*symbol);
    FL_ASSIGN_OR_RETURN(charge_, memory_.Reserve(kMp3DecoderBytes));
    decoder_ = library_->open(header().sample_rate, header().channels);
    if (decoder_ == nullptr) return FailedPrecondition("mpg123 could not start a decoder");
    return OkStatus();
  }

  // Gives the decoder the next frames' payloads. Their own data may start before the first of them,
  // so each gets the side information of a silent frame that reaches back as far as it can.
  Status FillReservoir(int64_t frames) {
    for (int reach = 0; frames > 0; --frames) {
      std::string bytes(TakeMp3Frame(rest_));
      const Mp3Frame frame = *Mp3Frame::At(bytes);
      char* const side = &bytes[frame.side_start];
      std::fill_n(side, frame.side_size, 0);
      const int field = reach << (frame.is_mpeg1 ? 7 : 8);
      side[0] = static_cast<char>(field >> 8);
      side[1] = static_cast<char>(field);
      FL_RETURN_IF_ERROR(Decode(bytes));
      reach = std::min(reach + frame.payload_size(), frame.max_reach());
    }
    return OkStatus();
  }

  Status Decode(std::string_view frame) {
    used_ = 0;
    if (library_->decode(decoder_.get(), frame, frame_values(), decoded_.data())) return OkStatus();
    return DataLoss("the MP3 file is damaged: a frame can't be decoded");
  }

  const Mp3Stream stream_;
  std::string_view rest_;
  Allocator& memory_;
  const Mp3Library* library_ = nullptr;
  std::shared_ptr<const void> charge_;
  LibraryObject decoder_ = {nullptr, nullptr};
  // The last frame's values, of which `used_` have been read.
  std::array<float, size_t{2}* 1152> decoded_ = {};
  int64_t used_ = 0;
};

}  // namespace

OpenedReader OpenMp3(std::string_view bytes, Allocator& memory) {
  FL_ASSIGN_OR_RETURN(const Mp3Stream stream, ScanMp3(bytes));
  return std::make_unique<Mp3Reader>(stream, memory);
}

}  // namespace feedline
