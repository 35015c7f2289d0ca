#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/kernels/audio/signals.h"

namespace feedline {
namespace {

// One axis of a spectrogram.
struct SpectrogramAxis {
  int64_t size;
  int64_t step;
};

struct Masks {
  int count;
  // A mask is narrower than this.
  int64_t width;
};

struct SpecAugmenter {
  StatusOr<Columns> operator()(const Call& call) const {
    const auto same = [](int64_t, const Shape& shape) -> StatusOr<Shape> { return shape; };
    return MapSignals(call, kSpectrogram, same, [&](const Signal& signal) {
      Augment(signal, seed.WordsFor(call, signal.row, signal.number));
      return OkStatus();
    });
  }

  void Augment(const Signal& signal, RandomWords words) const {
    std::ranges::copy(signal.in, signal.out.begin());
    if (words.NextDouble() >= probability) return;
    SpectrogramAxis bands = {signal.shape[0], signal.shape[1]};
    SpectrogramAxis frames = {signal.shape[1], 1};
    if (time_first) std::swap(bands, frames);
    if (time_warp > 0 && frames.size > 2 * time_warp + 2) Warp(signal, frames, bands, words);
    const auto value =
        static_cast<float>(mask_value ? *mask_value
                                      : std::accumulate(signal.in.begin(), signal.in.end(), 0.0) /
                                            static_cast<double>(signal.in.size()));
    Mask(time_masks, frames, bands, value, words, signal.out.data());
    Mask(band_masks, bands, frames, value, words, signal.out.data());
  }

  // The first and the last frame stay in place, and the others are interpolated linearly.
  void Warp(const Signal& signal, SpectrogramAxis frames, SpectrogramAxis bands,
            RandomWords& words) const {
    const auto below = [&](int64_t count) {
      return static_cast<int64_t>(words.NextPair() % count);
    };
    const int64_t last = frames.size - 1;
    const int64_t from = time_warp + 1 + below(last - 2 * time_warp - 1);
    const int64_t to = from - time_warp + below(2 * time_warp + 1);
    for (int64_t frame = 1; frame < last; ++frame) {
      // The frame comes from the place `whole + part / span`.
      const int64_t span = frame <= to ? to : last - to;
      const int64_t scaled =
          frame <= to ? frame * from : from * span + (frame - to) * (last - from);
      const float part = static_cast<float>(scaled % span) / static_cast<float>(span);
      const float* const in = &signal.in[scaled / span * frames.step];
      float* const out = &signal.out[frame * frames.step];
      for (int64_t band = 0, at = 0; band < bands.size; ++band, at += bands.step)
        out[at] = in[at] + part * (in[at + frames.step] - in[at]);
    }
  }

  // Draws as torchaudio's mask_along_axis does.
  void Mask(Masks masks, SpectrogramAxis along, SpectrogramAxis across, float value,
            RandomWords& words, float* out) const {
    const auto size = static_cast<double>(along.size);
    const double most = std::min(static_cast<double>(masks.width),
                                 max_fraction < 1 ? std::floor(size * max_fraction) : HUGE_VAL);
    for (int mask = 0; mask < masks.count; ++mask) {
      const double width = words.NextDouble() * most;
      const auto first = static_cast<int64_t>(words.NextDouble() * (size - width));
      const int64_t end = std::min(first + static_cast<int64_t>(width), along.size);
      for (int64_t other = 0; other < across.size; ++other) {
        for (int64_t i = std::max<int64_t>(first, 0); i < end; ++i)
          out[other * across.step + i * along.step] = value;
      }
    }
  }

  Masks time_masks;
  Masks band_masks;
  double max_fraction;
  // Absent for the spectrogram's mean.
  std::optional<double> mask_value;
  int64_t time_warp;
  bool time_first;
  double probability;
  StepSeed seed;
};

StatusOr<Kernel> BuildSpecAugment(const v1::SpecAugment& spec, KernelContext& context) {
  constexpr int kMaxMasks = 1000;
  constexpr double kMaxFloat = std::numeric_limits<float>::max();
  FL_RETURN_IF_ERROR(kSpectrogram.Expect(context));
  const SpecAugmenter augmenter = {
      {spec.n_time_masks(), spec.time_mask_param()},
      {spec.n_freq_masks(), spec.freq_mask_param()},
      spec.has_p() ? spec.p() : 1,
      spec.has_mask_value() ? std::optional(spec.mask_value()) : std::nullopt,
      spec.time_warp(),
      spec.time_first(),
      spec.has_probability() ? spec.probability() : 1,
      StepSeed(spec)};
  FL_RETURN_IF_ERROR(CheckField("n_time_masks", spec.n_time_masks(), 0, kMaxMasks));
  FL_RETURN_IF_ERROR(CheckField("n_freq_masks", spec.n_freq_masks(), 0, kMaxMasks));
  FL_RETURN_IF_ERROR(CheckField("time_mask_param", spec.time_mask_param(), 0, INT32_MAX));
  FL_RETURN_IF_ERROR(CheckField("freq_mask_param", spec.freq_mask_param(), 0, INT32_MAX));
  FL_RETURN_IF_ERROR(CheckField("time_warp", spec.time_warp(), 0, INT32_MAX));
  FL_RETURN_IF_ERROR(CheckField("p", augmenter.max_fraction, 0, 1));
  FL_RETURN_IF_ERROR(CheckField("mask_value", spec.mask_value(), -kMaxFloat, kMaxFloat));
  FL_RETURN_IF_ERROR(CheckField("probability", augmenter.probability, 0, 1));
  return Kernel{.results = DenseResult(DType::kFloat32, context.operands[0].shape),
                .run = augmenter,
                .takes_any_layout = true,
                .random = true,
                .needs_stream_seed = augmenter.seed.is_the_streams()};
}

FL_REGISTER(Kernels::Add(BuildSpecAugment));

}  // namespace
}  // namespace feedline
