// Changing a waveform's sample rate, and its speed, which is the same work.
#include <algorithm>
#include <cmath>

#include "core/formats/audio/resampler.h"
#include "core/kernels/audio/signals.h"

namespace feedline {
namespace {

StatusOr<Columns> ResampleWaveforms(const Call& call,
                                    absl::FunctionRef<const Resampler&(int64_t row)> choose) {
  const auto result_shape = [&](int64_t row, const Shape& waveform) -> StatusOr<Shape> {
    return Shape{choose(row).ResultSize(waveform[0])};
  };
  return MapSignals(call, kWaveform, result_shape, [&](const Signal& signal) {
    const float* next = signal.in.data();
    const auto source = [&](int64_t count, float* out) {
      std::copy_n(std::exchange(next, next + count), count, out);
      return OkStatus();
    };
    return choose(signal.row)
        .Run({source, std::ssize(signal.in), /*channels=*/1},
             {{0, std::ssize(signal.out)}, signal.out.data()}, call.memory);
  });
}

StatusOr<Kernel> BuildResampleAudio(const v1::ResampleAudio& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(kWaveform.Expect(context));
  FL_RETURN_IF_ERROR(CheckSampleRate("from_rate", spec.from_rate()));
  FL_RETURN_IF_ERROR(CheckSampleRate("to_rate", spec.to_rate()));
  const PartialShape& shape = context.operands[0].shape;
  const Resampler resampler(spec.from_rate(), spec.to_rate());
  const auto run = [resampler](const Call& call) {
    return ResampleWaveforms(call, [&](int64_t) -> const Resampler& { return resampler; });
  };
  return Kernel{
      .results = DenseResult(DType::kFloat32, WithSignalShape(shape, kWaveform, {kUnknownSize})),
      .run = run,
      .row_wise = shape.has_rank() && shape.rank() > kWaveform.rank,
      .takes_any_layout = true,
      .costly = true};
}

StatusOr<Kernel> BuildAudioSpeed(const v1::AudioSpeed& spec, KernelContext& context) {
  // Factors are rounded to four decimal places.
  constexpr int64_t kUnit = 10'000;
  FL_RETURN_IF_ERROR(kWaveform.Expect(context));
  if (spec.factors().empty()) return BadSpec("factors is empty");
  std::vector<Resampler> resamplers;
  for (const double factor : spec.factors()) {
    FL_RETURN_IF_ERROR(CheckField("one of the factors", factor, 0.1, 10));
    resamplers.emplace_back(std::llrint(factor * kUnit), kUnit);
  }
  const StepSeed seed(spec);
  const bool is_random = resamplers.size() > 1;
  const auto run = [resamplers, seed, is_random](const Call& call) {
    return ResampleWaveforms(call, [&](int64_t row) -> const Resampler& {
      return resamplers[is_random ? seed.WordsFor(call, row).NextPair() % resamplers.size() : 0];
    });
  };
  const PartialShape shape = WithSignalShape(context.operands[0].shape, kWaveform, {kUnknownSize});
  return Kernel{.results = DenseResult(DType::kFloat32, shape),
                .run = run,
                .takes_any_layout = true,
                .random = is_random,
                .needs_stream_seed = is_random && seed.is_the_streams(),
                .costly = true};
}

FL_REGISTER(Kernels::Add(BuildResampleAudio) && Kernels::Add(BuildAudioSpeed));

}  // namespace
}  // namespace feedline
