#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>

#include "core/base/interruption.h"
#include "core/formats/audio/fourier.h"
#include "core/kernels/audio/frames.h"
#include "core/kernels/audio/mel_bands.h"
#include "core/kernels/audio/mel_scales.h"
#include "core/kernels/audio/signals.h"

namespace feedline {
namespace {

constexpr int kMaxFrameSize = 1 << 14;
constexpr int kMaxBands = 1 << 11;
constexpr int kMaxPadding = 1 << 30;

using LaneFrames = std::array<const float*, kAudioLanes>;

// Centred among `n_fft` values, and normalized.
std::vector<float> MakeWindow(const v1::MelSpectrogram& spec) {
  std::vector<double> own(spec.window().begin(), spec.window().end());
  const int size = spec.win_length();
  for (int i = 0; i < size && spec.window().empty(); ++i)
    own.push_back(size == 1 ? 1 : 0.5 - 0.5 * std::cos(2 * std::numbers::pi * i / size));
  const double squares = spec.normalized() == v1::MelSpectrogram::WINDOW
                             ? std::inner_product(own.begin(), own.end(), own.begin(), 0.0)
                         : spec.normalized() == v1::MelSpectrogram::FRAME_LENGTH ? spec.n_fft()
                                                                                 : 1;
  std::vector<float> window(spec.n_fft());
  std::ranges::transform(own, window.begin() + (spec.n_fft() - size) / 2,
                         [&](double x) { return static_cast<float>(x / std::sqrt(squares)); });
  return window;
}

class MelTransform {
 public:
  MelTransform(const v1::MelSpectrogram& spec, const EnergyScale& scale)
      : framer_(spec),
        window_(MakeWindow(spec)),
        plan_(spec.n_fft()),
        power_(spec.power()),
        bands_(MakeMelBands(spec)),
        scale_(scale),
        time_first_(spec.time_first()) {}

  StatusOr<Shape> ResultShape(int64_t samples) const {
    int64_t frames = kUnknownSize;
    if (samples != kUnknownSize) {
      FL_ASSIGN_OR_RETURN(frames, framer_.CountFrames(samples));
    }
    return time_first_ ? Shape{frames, std::ssize(bands_)} : Shape{std::ssize(bands_), frames};
  }

  Status Fill(const Signal& signal, Allocator& memory) const {
    const int64_t size = plan_.array_size();
    FL_ASSIGN_OR_RETURN(const Buffer buffer, memory.Allocate(3 * size * int64_t{sizeof(float)}));
    auto* const windowed = reinterpret_cast<float*>(buffer.get());
    float* const scratch = windowed + size;
    float* const powers = scratch + size;
    const int64_t frames = std::ssize(signal.out) / std::ssize(bands_);
    for (int64_t first = 0; first < frames; first += kAudioLanes) {
      FL_RETURN_IF_ERROR(Interruption::Check());
      const int64_t count = std::min(kAudioLanes, frames - first);
      LaneFrames lanes;
      for (int64_t lane = 0; lane < kAudioLanes; ++lane) {
        lanes[lane] = lane < count
                          ? framer_.Frame(signal.in, first + lane, scratch + lane * plan_.size)
                          : lanes[0];
      }
      // Most of what Whisper is given is often padding.
      if (AreSilent(lanes)) {
        std::fill_n(powers, plan_.bins() * kAudioLanes, 0.0F);
      } else {
        JoinLanes(lanes, plan_.size, window_.data(), windowed);
        ComputePowers(TransformFrames(plan_, windowed, scratch), powers);
      }
      SumBands(powers, first, count, frames, signal.out.data());
    }
    scale_.Apply(signal.out);
    return OkStatus();
  }

 private:
  bool AreSilent(const LaneFrames& lanes) const {
    return std::ranges::all_of(lanes, [&](const float* frame) {
      return frame[0] == 0 && std::memcmp(frame, frame + 1, (plan_.size - 1) * sizeof(float)) == 0;
    });
  }

  // Raises each bin's magnitude to the spec's power.
  void ComputePowers(const float* spectra, float* powers) const {
    const int64_t bins = plan_.bins();
    for (int64_t bin = 0; bin < bins; ++bin, spectra += kBinSize) {
      for (int64_t lane = 0; lane < kAudioLanes; lane += 4) {
        const FourFloats re = LoadFour(spectra, lane);
        const FourFloats im = LoadFour(spectra, kAudioLanes + lane);
        StoreFour(re * re + im * im, powers, bin * kAudioLanes + lane);
      }
    }
    if (power_ == 2) return;
    for (float& x : std::span(powers, bins * kAudioLanes))
      x = power_ == 1 ? std::sqrt(x) : static_cast<float>(std::pow(double{x}, power_ / 2));
  }

  // Writes the `count` frames from `first` on.
  void SumBands(const float* powers, int64_t first, int64_t count, int64_t frames,
                float* out) const {
    const int64_t bands = std::ssize(bands_);
    for (int64_t band = 0; band < bands; ++band) {
      FourFloats low = {};
      FourFloats high = {};
      const float* bin = powers + bands_[band].first_bin * kAudioLanes;
      for (const float weight : bands_[band].weights) {
        low += LoadFour(bin, 0) * weight;
        high += LoadFour(bin, 4) * weight;
        bin += kAudioLanes;
      }
      if (!time_first_ && count == kAudioLanes) {
        StoreFour(low, out, band * frames + first);
        StoreFour(high, out, band * frames + first + 4);
        continue;
      }
      const auto sums = std::bit_cast<std::array<float, kAudioLanes>>(std::array{low, high});
      for (int64_t lane = 0; lane < count; ++lane)
        out[time_first_ ? (first + lane) * bands + band : band * frames + first + lane] =
            sums[lane];
    }
  }

  const Framer framer_;
  const std::vector<float> window_;
  const FourierPlan plan_;
  const double power_;
  const std::vector<MelBand> bands_;
  const EnergyScale scale_;
  const bool time_first_;
};

Status CheckMelSpec(const v1::MelSpectrogram& spec) {
  FL_RETURN_IF_ERROR(CheckSampleRate("sample_rate", spec.sample_rate()));
  FL_RETURN_IF_ERROR(CheckField("n_fft", spec.n_fft(), 2, kMaxFrameSize));
  FL_RETURN_IF_ERROR(CheckField("win_length", spec.win_length(), 1, spec.n_fft()));
  FL_RETURN_IF_ERROR(CheckField("hop_length", spec.hop_length(), 1, INT32_MAX));
  FL_RETURN_IF_ERROR(CheckField("f_min", spec.f_min(), 0, 1e6));
  FL_RETURN_IF_ERROR(CheckField("f_max", spec.f_max(), spec.f_min() + 1, 1e6));
  FL_RETURN_IF_ERROR(CheckField("pad", spec.pad(), 0, kMaxPadding));
  FL_RETURN_IF_ERROR(CheckField("length", static_cast<double>(spec.length()), 0, kMaxPadding));
  FL_RETURN_IF_ERROR(CheckField("n_mels", spec.n_mels(), 1, kMaxBands));
  FL_RETURN_IF_ERROR(CheckField("power", spec.power(), 0.01, 8));
  if (!v1::MelSpectrogram::PadMode_IsValid(spec.pad_mode())) return BadSpec("pad_mode is unknown");
  if (!v1::MelSpectrogram::Normalization_IsValid(spec.normalized()))
    return BadSpec("normalized is unknown");
  if (spec.window().empty()) return OkStatus();
  if (spec.window().size() != spec.win_length()) {
    return BadSpec("the window has {} values, and win_length is {}", spec.window().size(),
                   spec.win_length());
  }
  if (!std::ranges::all_of(spec.window(), [](float x) { return std::isfinite(x); }) ||
      std::ranges::all_of(spec.window(), [](float x) { return x == 0; })) {
    return BadSpec("the window's values must be finite, and not all 0");
  }
  return OkStatus();
}

StatusOr<Kernel> BuildMelSpectrogram(const v1::MelSpectrogram& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(kWaveform.Expect(context));
  FL_RETURN_IF_ERROR(CheckMelSpec(spec));
  FL_ASSIGN_OR_RETURN(const EnergyScale scale, EnergyScale::Of(spec));
  const auto mel = std::make_shared<const MelTransform>(spec, scale);
  const PartialShape& shape = context.operands[0].shape;
  FL_ASSIGN_OR_RETURN(const Shape last, mel->ResultShape(spec.length() > 0  ? spec.length()
                                                         : shape.has_rank() ? shape.dims().back()
                                                                            : kUnknownSize));
  const auto run = [mel](const Call& call) {
    return MapSignals(
        call, kWaveform, [&](int64_t, const Shape& own) { return mel->ResultShape(own[0]); },
        [&](const Signal& signal) { return mel->Fill(signal, call.memory); });
  };
  return Kernel{.results = DenseResult(DType::kFloat32, WithSignalShape(shape, kWaveform, last)),
                .run = run,
                .row_wise = shape.has_rank() && shape.rank() > kWaveform.rank,
                .takes_any_layout = true,
                .costly = true};
}

FL_REGISTER(Kernels::Add(BuildMelSpectrogram));

}  // namespace
}  // namespace feedline
