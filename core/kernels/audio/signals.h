// Code that the kernels of audio.proto have in common.
#pragma once

#include <optional>
#include <string_view>

#include <absl/functional/function_ref.h>

#include "core/base/hash.h"
#include "core/kernels/framework/kernel.h"
#include "core/kernels/framework/random_words.h"
#include "feedline/v1/audio.pb.h"

namespace feedline {

// A kernel's operand is floats whose last axes are one *signal*: a waveform or a spectrogram.
struct SignalKind {
  Status Check(const PartialShape& shape) const;
  // Checks that this is the kernel's only operand.
  Status Expect(const KernelContext& context) const;

  std::string_view name;
  size_t rank;
};

inline constexpr SignalKind kWaveform = {"waveform", 1};
inline constexpr SignalKind kSpectrogram = {"spectrogram", 2};

struct Signal {
  int64_t row;
  // Among the signals of its row.
  int64_t number;
  // Of one signal.
  std::span<const int64_t> shape;
  std::span<const float> in;
  std::span<float> out;
};

// Runs a kernel that treats each signal apart, and takes any layout. `result_shape` maps a row's
// number and the shape of one of its signals to that of one result.
StatusOr<Columns> MapSignals(
    const Call& call, SignalKind kind,
    absl::FunctionRef<StatusOr<Shape>(int64_t row, const Shape& signal)> result_shape,
    absl::FunctionRef<Status(const Signal&)> fill);

// The shape with `last` in place of its signal's axes.
PartialShape WithSignalShape(const PartialShape& shape, SignalKind kind, const Shape& last);

// The random numbers of one step.
class StepSeed {
 public:
  template <typename Spec>
  explicit StepSeed(const Spec& spec)
      : own_(spec.has_seed() ? std::optional<uint64_t>(spec.seed()) : std::nullopt) {}

  bool is_the_streams() const { return !own_; }
  RandomWords WordsFor(const Call& call, int64_t row, int64_t number = 0) const {
    return {Mix(own_.value_or(call.stream_seed), call.salt), 0, Mix(call.row_keys[row], number)};
  }

 private:
  std::optional<uint64_t> own_;
};

// Checks a field of a spec. Both ends are allowed.
Status CheckField(std::string_view field, double value, double least, double most);
Status CheckSampleRate(std::string_view field, int rate);

}  // namespace feedline
