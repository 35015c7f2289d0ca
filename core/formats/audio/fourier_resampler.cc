#include "core/formats/audio/fourier_resampler.h"

#include <algorithm>
#include <bit>
#include <map>

#include "core/base/arithmetic.h"
#include "core/base/interruption.h"
#include "core/base/mutex.h"
#include "core/formats/audio/fourier.h"
#include "core/formats/audio/soxr_resampler.h"

namespace feedline {
namespace {

constexpr int64_t kMaxResampledFrame = 1 << 14;
constexpr size_t kMaxCachedFilters = 32;

struct FrameFilter {
  int64_t array_size() const { return std::max(in.array_size(), out.array_size()); }

  // Takes frames of the input in `values`, and returns the array that has those of the result.
  float* Apply(float* values, float* scratch) const {
    float* const spectra = TransformSmoothFrames(in, values, scratch);
    float* bin = spectra;
    for (const float gain : gains) {
      for (int64_t i = 0; i < kBinSize; ++i) *bin++ *= gain;
    }
    std::fill(bin, spectra + out.array_size(), 0.0F);
    return TransformSpectra(out, spectra, spectra == values ? scratch : values);
  }

  FourierPlan in;
  FourierPlan out;
  // For each bin below half the lower rate.
  std::vector<float> gains;
};

// The gains are the spectrum of what soxr makes of an impulse in the middle of a frame. That is
// symmetric, so they are real.
StatusOr<FrameFilter> MeasureFilter(RateRatio ratio, int64_t periods, Allocator& memory) {
  FrameFilter filter = {FourierPlan(periods * ratio.from), FourierPlan(periods * ratio.to)};
  const int64_t size = filter.out.size;
  int64_t position = 0;
  const auto impulse = [&](int64_t count, float* out) {
    std::generate_n(out, count, [&] { return position++ == filter.in.size / 2 ? 1.0F : 0.0F; });
    return OkStatus();
  };
  std::vector<float> response(size);
  FL_RETURN_IF_ERROR(SoxrResampler(ratio).Run({impulse, filter.in.size, /*channels=*/1},
                                              {{0, size}, response.data()}, memory));
  std::vector<float> values(filter.out.array_size());
  std::vector<float> scratch(values.size());
  for (int64_t i = 0; i < size; ++i) values[i * kAudioLanes] = response[(i + size / 2) % size];
  const float* const spectrum = TransformSmoothFrames(filter.out, values.data(), scratch.data());
  for (int64_t bin = 0; bin < std::min(filter.in.size, size) / 2; ++bin)
    filter.gains.push_back(spectrum[bin * kBinSize] / static_cast<float>(size));
  return filter;
}

StatusOr<std::shared_ptr<const FrameFilter>> FilterFor(RateRatio ratio, int64_t periods,
                                                       Allocator& memory) {
  static Mutex& mutex = *new Mutex;
  static auto& cache = *new std::map<RateRatio, std::shared_ptr<const FrameFilter>>;
  {
    const Lock lock(mutex);
    if (const auto found = cache.find(ratio); found != cache.end()) return found->second;
  }
  FL_ASSIGN_OR_RETURN(FrameFilter filter, MeasureFilter(ratio, periods, memory));
  const Lock lock(mutex);
  if (cache.size() >= kMaxCachedFilters) cache.clear();
  return cache[ratio] = std::make_shared<const FrameFilter>(std::move(filter));
}

}  // namespace

std::optional<FourierResampler> FourierResampler::For(RateRatio ratio) {
  const int64_t overlap = DivideRoundingUp(2 * kFilterReach, std::min(ratio.from, ratio.to));
  const auto periods =
      static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max<int64_t>(4 * overlap, 8)));
  for (const int64_t size : {periods * ratio.from, periods * ratio.to}) {
    if (size > kMaxResampledFrame || !FourierPlan::IsSmooth(size)) return std::nullopt;
  }
  return FourierResampler(ratio, periods, overlap);
}

int64_t FourierResampler::InputStart(int64_t frame) const {
  return (frame * (periods_ - overlap_) - overlap_) * ratio_.from;
}

SampleRange FourierResampler::ResultsOf(int64_t frame) const {
  const int64_t begin = InputStart(frame) / ratio_.from * ratio_.to + dropped();
  return {begin, begin + (periods_ - overlap_) * ratio_.to};
}

int64_t FourierResampler::FrameWith(int64_t result) const {
  return (result - ResultsOf(0).begin) / ResultsOf(0).size();
}

int64_t FourierResampler::FirstInput(int64_t sample) const {
  return std::max<int64_t>(InputStart(FrameWith(sample)), 0);
}

Status FourierResampler::Run(SampleSource source, SampleSink sink, Allocator& memory) const {
  FL_ASSIGN_OR_RETURN(const auto filter, FilterFor(ratio_, periods_, memory));
  const int64_t begin = FrameWith(sink.wanted.begin);
  const int64_t end = FrameWith(sink.wanted.end - 1) + 1;
  const int64_t capacity = InputStart(kAudioLanes - 1) - InputStart(0) + filter->in.size;
  FL_ASSIGN_OR_RETURN(InputWindow input,
                      InputWindow::Make(source, InputStart(begin), capacity, memory));
  FL_ASSIGN_OR_RETURN(const Buffer buffer, AllocateFloats(2 * filter->array_size(), memory));
  auto* const values = reinterpret_cast<float*>(buffer.get());
  float* const scratch = values + filter->array_size();
  const int64_t kept = ResultsOf(0).size();

  for (int64_t first = begin; first < end; first += kAudioLanes) {
    FL_RETURN_IF_ERROR(Interruption::Check());
    const int64_t last = std::min(first + kAudioLanes, end) - 1;
    const SampleRange needed = {InputStart(first), InputStart(last) + filter->in.size};
    FL_RETURN_IF_ERROR(input.DropBefore(needed.begin));
    FL_RETURN_IF_ERROR(input.ReadUpTo(needed.end));
    for (int64_t channel = 0; channel < source.channels; ++channel) {
      const float* samples = input.At(needed.begin);
      if (source.channels > 1) {
        SampleSink{needed, scratch}.Put(0, needed, samples + channel, source.channels);
        samples = scratch;
      }
      std::array<const float*, kAudioLanes> frames;
      for (int64_t lane = 0; lane < kAudioLanes; ++lane)
        frames[lane] = samples + (InputStart(std::min(first + lane, last)) - needed.begin);
      JoinLanes(frames, filter->in.size, /*factors=*/nullptr, values);
      const float* const results = filter->Apply(values, scratch);
      float* const spare = results == values ? scratch : values;
      // The results go straight to the sink if it wants them all.
      const SampleRange given = {ResultsOf(first).begin, ResultsOf(first + kAudioLanes).begin};
      const bool is_all_wanted = given.begin >= sink.wanted.begin && given.end <= sink.wanted.end;
      float* const out = is_all_wanted ? sink.At(channel, given.begin) : spare;
      std::array<void*, kAudioLanes> runs;
      for (int64_t lane = 0; lane < kAudioLanes; ++lane) runs[lane] = out + lane * kept;
      SplitLanes(results + dropped() * kAudioLanes, kept, runs);
      if (!is_all_wanted) sink.Put(channel, given, spare, /*stride=*/1);
    }
  }
  return OkStatus();
}

}  // namespace feedline
