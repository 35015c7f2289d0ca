#include <algorithm>
#include <cmath>

#include "core/kernels/audio/signals.h"

namespace feedline {
namespace {

struct GainChanger {
  StatusOr<Columns> operator()(const Call& call) const {
    const auto same = [](int64_t, const Shape& shape) -> StatusOr<Shape> { return shape; };
    return MapSignals(call, kWaveform, same, [&](const Signal& signal) {
      const std::optional<double> decibels = Draw(call, signal.row);
      const auto factor = static_cast<float>(std::pow(10.0, decibels.value_or(0) / 20));
      const float limit = clips && decibels ? 1 : HUGE_VALF;
      std::ranges::transform(signal.in, signal.out.begin(),
                             [=](float x) { return std::clamp(x * factor, -limit, limit); });
      return OkStatus();
    });
  }

  bool is_random() const { return min_db != max_db || probability < 1; }

  // One draw serves all of a row's channels. Absent if the row stays as it is.
  std::optional<double> Draw(const Call& call, int64_t row) const {
    if (!is_random()) return min_db;
    RandomWords words = seed.WordsFor(call, row);
    if (words.NextDouble() >= probability) return std::nullopt;
    return min_db + words.NextDouble() * (max_db - min_db);
  }

  double min_db;
  double max_db;
  double probability;
  bool clips;
  StepSeed seed;
};

StatusOr<Kernel> BuildAudioGain(const v1::AudioGain& spec, KernelContext& context) {
  constexpr double kMostDecibels = 200;
  FL_RETURN_IF_ERROR(kWaveform.Expect(context));
  const GainChanger gain = {spec.min_db(), spec.max_db(),
                            spec.has_probability() ? spec.probability() : 1, spec.clips(),
                            StepSeed(spec)};
  FL_RETURN_IF_ERROR(CheckField("min_db", gain.min_db, -kMostDecibels, kMostDecibels));
  FL_RETURN_IF_ERROR(CheckField("max_db", gain.max_db, -kMostDecibels, kMostDecibels));
  if (gain.min_db > gain.max_db)
    return BadSpec("min_db is {}, which is above the max_db of {}", gain.min_db, gain.max_db);
  FL_RETURN_IF_ERROR(CheckField("probability", gain.probability, 0, 1));
  return Kernel{.results = DenseResult(DType::kFloat32, context.operands[0].shape),
                .run = gain,
                .row_wise = !gain.is_random(),
                .takes_any_layout = true,
                .random = gain.is_random(),
                .needs_stream_seed = gain.is_random() && gain.seed.is_the_streams()};
}

FL_REGISTER(Kernels::Add(BuildAudioGain));

}  // namespace
}  // namespace feedline
