#include "core/formats/audio/resampler.h"

#include <algorithm>
#include <numeric>

#include "core/base/arithmetic.h"
#include "core/base/interruption.h"

namespace feedline {
namespace {

Status CopySamples(SampleSource source, SampleSink sink, Allocator& memory) {
  constexpr int64_t kPiece = 4096;
  FL_ASSIGN_OR_RETURN(const Buffer buffer, AllocateFloats(kPiece * source.channels, memory));
  for (int64_t at = sink.wanted.begin; at < sink.wanted.end; at += kPiece) {
    FL_RETURN_IF_ERROR(Interruption::Check());
    const SampleRange given = {at, std::min(at + kPiece, sink.wanted.end)};
    if (source.channels == 1) {
      FL_RETURN_IF_ERROR(source.read(given.size(), sink.At(0, at)));
      continue;
    }
    auto* const piece = reinterpret_cast<float*>(buffer.get());
    FL_RETURN_IF_ERROR(source.read(given.size(), piece));
    for (int64_t channel = 0; channel < source.channels; ++channel)
      sink.Put(channel, given, piece + channel, source.channels);
  }
  return OkStatus();
}

}  // namespace

Resampler::Resampler(int64_t from, int64_t to)
    : ratio_{from / std::gcd(from, to), to / std::gcd(from, to)},
      fourier_(FourierResampler::For(ratio_)) {}

int64_t Resampler::ResultSize(int64_t input_size) const {
  return DivideRoundingUp(SaturatingMultiply(input_size, ratio_.to), ratio_.from);
}

int64_t Resampler::FirstInput(int64_t sample) const {
  if (ratio_.from == ratio_.to) return sample;
  return fourier_ ? fourier_->FirstInput(sample) : SoxrResampler(ratio_).FirstInput(sample);
}

Status Resampler::Run(SampleSource source, SampleSink sink, Allocator& memory) const {
  if (ratio_.from == ratio_.to) return CopySamples(source, sink, memory);
  return fourier_ ? fourier_->Run(source, sink, memory)
                  : SoxrResampler(ratio_).Run(source, sink, memory);
}

}  // namespace feedline
