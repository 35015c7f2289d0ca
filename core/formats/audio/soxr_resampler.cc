#include "core/formats/audio/soxr_resampler.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/interruption.h"
#include "core/base/module.h"
#include "core/formats/audio/audio_module.h"

namespace feedline {
namespace {

// These decide the result's bits. Starting soxr costs about as much as 10,000 samples do.
constexpr int64_t kBlockResults = 1 << 17;
constexpr int64_t kMaxBlockInputs = 1 << 19;
// How many samples go to or come from soxr in one call.
constexpr int64_t kSoxrPiece = 4096;
// About what soxr allocates for each channel, and for its filters.
constexpr int64_t kSoxrBytes = 512 << 10;
// It also holds the results of about 16,000 samples of input.
constexpr int64_t kSoxrBytesPerFactor = 64 << 10;

}  // namespace

SoxrResampler::SoxrResampler(RateRatio ratio)
    : ratio_(ratio),
      block_periods_(
          std::max<int64_t>(std::min(kBlockResults / ratio.to, kMaxBlockInputs / ratio.from), 1)),
      margin_periods_(DivideRoundingUp(kFilterReach, std::min(ratio.from, ratio.to))) {}

int64_t SoxrResampler::FirstInput(int64_t sample) const {
  const int64_t block = sample / ratio_.to / block_periods_;
  return std::max<int64_t>(block * block_periods_ - margin_periods_, 0) * ratio_.from;
}

Status SoxrResampler::Run(SampleSource source, SampleSink sink, Allocator& memory) const {
  static const auto& symbol = *new StatusOr<void*>(FindInModule("audio", "kFeedlineResampler"));
  FL_RETURN_IF_ERROR(symbol.status());
  const auto& library = *static_cast<const ResamplerLibrary*>(*symbol);
  const auto [from, to] = ratio_;
  const int64_t channels = source.channels;
  const int64_t periods = DivideRoundingUp(source.size, from);
  FL_ASSIGN_OR_RETURN(
      const auto charge,
      memory.Reserve((kSoxrBytes + to / from * kSoxrBytesPerFactor) * (channels + 1)));
  FL_ASSIGN_OR_RETURN(const Buffer buffer, AllocateFloats(kSoxrPiece * channels, memory));
  auto* const piece = reinterpret_cast<float*>(buffer.get());
  const int64_t capacity = (std::min(block_periods_, periods) + 2 * margin_periods_) * from;
  FL_ASSIGN_OR_RETURN(InputWindow input,
                      InputWindow::Make(source, FirstInput(sink.wanted.begin), capacity, memory));

  for (int64_t done = sink.wanted.begin; done < sink.wanted.end;) {
    const int64_t end_period = std::min((done / to / block_periods_ + 1) * block_periods_, periods);
    const int64_t input_end = (end_period + margin_periods_) * from;
    const SampleSink block = {
        {done, std::min(end_period * to, sink.wanted.end)}, sink.At(0, done), sink.step};
    int64_t taken = FirstInput(done);
    FL_RETURN_IF_ERROR(input.DropBefore(taken));
    const LibraryObject soxr = library.open(from, to, static_cast<int>(channels));
    if (soxr == nullptr) return OverLimit("soxr could not start a resampler");
    for (SampleRange given = {0, taken / from * to}; given.end < block.wanted.end;) {
      FL_RETURN_IF_ERROR(Interruption::Check());
      const int64_t count = std::min(kSoxrPiece, input_end - taken);
      FL_RETURN_IF_ERROR(input.ReadUpTo(taken + count));
      const ResamplerLibrary::Progress progress = library.process(
          soxr.get(), count > 0 ? input.At(taken) : nullptr, count, piece, kSoxrPiece);
      if (progress.taken == 0 && progress.given == 0) return Bug("soxr stopped early");
      taken += static_cast<int64_t>(progress.taken);
      given = {given.end, given.end + static_cast<int64_t>(progress.given)};
      for (int64_t channel = 0; channel < channels; ++channel)
        block.Put(channel, given, piece + channel, channels);
    }
    done = block.wanted.end;
  }
  return OkStatus();
}

}  // namespace feedline
