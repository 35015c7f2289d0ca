#include "core/formats/audio/waveform.h"

#include <algorithm>
#include <numeric>

#include "core/base/interruption.h"

namespace feedline {
namespace {

constexpr int64_t kMixedSamples = 2048;

void MixChannels(const float* in, int64_t count, int64_t channels, float* out) {
  if (channels == 2) {
    for (int64_t i = 0; i < count; ++i) out[i] = (in[2 * i] + in[2 * i + 1]) / 2;
    return;
  }
  for (int64_t i = 0; i < count; ++i, in += channels)
    out[i] = std::accumulate(in, in + channels, 0.0F) / static_cast<float>(channels);
}

}  // namespace

Status ReadWaveform(AudioReader& reader, const Resampler& resampler, bool mixes, SampleSink sink,
                    Allocator& memory) {
  if (sink.wanted.size() == 0) return OkStatus();
  const int64_t channels = reader.header().channels;
  FL_ASSIGN_OR_RETURN(const Buffer buffer, AllocateFloats(kMixedSamples * channels, memory));
  auto* const piece = reinterpret_cast<float*>(buffer.get());

  const int64_t first = resampler.FirstInput(sink.wanted.begin);
  FL_ASSIGN_OR_RETURN(int64_t at, reader.StartNear(first));
  for (; at < first; at += kMixedSamples) {
    FL_RETURN_IF_ERROR(Interruption::Check());
    FL_RETURN_IF_ERROR(reader.Read(std::min(kMixedSamples, first - at), piece));
  }
  const auto source = [&](int64_t count, float* samples) {
    if (!mixes || channels == 1) return reader.Read(count, samples);
    for (int64_t done = 0; done < count; done += kMixedSamples) {
      const int64_t part = std::min(kMixedSamples, count - done);
      FL_RETURN_IF_ERROR(reader.Read(part, piece));
      MixChannels(piece, part, channels, samples + done);
    }
    return OkStatus();
  };
  return resampler.Run({source, reader.header().samples, mixes ? 1 : channels}, sink, memory);
}

}  // namespace feedline
