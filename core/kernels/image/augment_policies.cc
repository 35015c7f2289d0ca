// RandAugment, TrivialAugment, AutoAugment and AugMix. They differ in how they choose operations,
// and have torchvision's scales of magnitudes.
#include <algorithm>
#include <cmath>

#include "core/kernels/image/augment_operations.h"
#include "core/kernels/image/images.h"

namespace feedline {
namespace {

using Policies = v1::AutoAugment;
// Changes one image in place.
using Policy = std::function<Status(const Augmenter&, Draws&, const Column&, Allocator&)>;

// AutoAugment's and AugMix's magnitudes run from 0 to this.
constexpr int kTopMagnitude = 9;

// Any but INVERT.
Policies::Op DrawOperation(Draws& draws) {
  return static_cast<Policies::Op>(draws.Below(Policies::INVERT));
}

double WithDrawnSign(double level, Draws& draws) { return draws.Chance(0.5) ? -level : level; }

template <typename Spec>
StatusOr<Kernel> MakePolicyKernel(const Spec& spec, const Strengths& strengths, Policy policy,
                                  const KernelContext& context) {
  FL_ASSIGN_OR_RETURN(const Filter filter, FilterFromProto(spec.filter()));
  const auto& colour = spec.fills().image();
  const Augmenter augmenter = {strengths, filter, {colour.begin(), colour.end()}};
  FL_RETURN_IF_ERROR(CheckFill(augmenter.fill, DType::kUInt8));
  const Seed seed = SeedOf(spec);
  const auto fill = [augmenter, seed, policy = std::move(policy)](
                        const Column& in, const Column& out, const ImageCall& call) {
    Draws draws(call, seed);
    std::copy(in.bytes(), in.bytes(1), out.bytes());
    return policy(augmenter, draws, out, call.memory);
  };
  FL_ASSIGN_OR_RETURN(
      Kernel kernel, MakeRandomImageKernel({.shape = GreyOrRgb, .fill = fill, .moves_pixels = true},
                                           seed, context));
  kernel.moves_by_seed = seed;
  return kernel;
}

StatusOr<Kernel> BuildRandAugment(const v1::RandAugment& given, KernelContext& context) {
  v1::RandAugment spec = given;
  const int operations = spec.has_num_ops() ? spec.num_ops() : 2;
  const double magnitude = spec.has_magnitude() ? spec.magnitude() : 9;
  const double bins = spec.has_num_magnitude_bins() ? spec.num_magnitude_bins() : 31;
  FL_RETURN_IF_ERROR(CheckWithin("num_ops", operations, {0, 100}));
  FL_RETURN_IF_ERROR(CheckWithin("num_magnitude_bins", bins, {2, 1e6}));
  FL_RETURN_IF_ERROR(CheckWithin("magnitude", magnitude, {0, bins - 1}));
  FL_RETURN_IF_ERROR(CheckWithin("fill", spec.fill(), kByteValues));
  if (!spec.has_filter()) spec.set_filter(v1::Interpolation::NEAREST);
  if (!spec.has_fills()) spec.mutable_fills()->add_image(spec.fill());
  const auto policy = [operations, level = magnitude / (bins - 1)](
                          const Augmenter& augmenter, Draws& draws, const Column& image,
                          Allocator& memory) -> Status {
    for (int i = 0; i < operations; ++i) {
      const Policies::Op op = DrawOperation(draws);
      FL_RETURN_IF_ERROR(augmenter.Apply(op, WithDrawnSign(level, draws), image, memory));
    }
    return OkStatus();
  };
  return MakePolicyKernel(spec, Strengths(), policy, context);
}

StatusOr<Kernel> BuildTrivialAugment(const v1::TrivialAugment& spec, KernelContext& context) {
  const int bins = spec.num_magnitude_bins();
  FL_RETURN_IF_ERROR(CheckWithin("num_magnitude_bins", bins, {2, 1e6}));
  const auto policy = [bins](const Augmenter& augmenter, Draws& draws, const Column& image,
                             Allocator& memory) {
    const Policies::Op op = DrawOperation(draws);
    const double level = static_cast<double>(draws.Below(bins)) / (bins - 1);
    return augmenter.Apply(op, WithDrawnSign(level, draws), image, memory);
  };
  constexpr Strengths kWide = {.shear = 0.99,
                               .shift = 32,
                               .shift_parts = 0,
                               .degrees = 135,
                               .colour = 0.99,
                               .dropped_bits = 6};
  return MakePolicyKernel(spec, kWide, policy, context);
}

StatusOr<Kernel> BuildAutoAugment(const v1::AutoAugment& spec, KernelContext& context) {
  if (spec.sub_policies().empty()) return BadSpec("sub_policies is empty");
  for (const Policies::SubPolicy& sub_policy : spec.sub_policies()) {
    FL_RETURN_IF_ERROR(
        CheckWithin("the number of operations", sub_policy.operations_size(), {0, 100}));
    for (const Policies::Operation& operation : sub_policy.operations()) {
      if (!Policies::Op_IsValid(operation.op())) return BadSpec("op is unknown");
      FL_RETURN_IF_ERROR(CheckWithin("probability", operation.probability(), kFractions));
      FL_RETURN_IF_ERROR(CheckWithin("magnitude", operation.magnitude(), {0, kTopMagnitude}));
    }
  }
  const auto policy = [spec](const Augmenter& augmenter, Draws& draws, const Column& image,
                             Allocator& memory) -> Status {
    const auto chosen = static_cast<int>(draws.Below(spec.sub_policies_size()));
    for (const Policies::Operation& operation : spec.sub_policies(chosen).operations()) {
      if (!draws.Chance(operation.probability())) continue;
      const double level = static_cast<double>(operation.magnitude()) / kTopMagnitude;
      FL_RETURN_IF_ERROR(
          augmenter.Apply(operation.op(), WithDrawnSign(level, draws), image, memory));
    }
    return OkStatus();
  };
  return MakePolicyKernel(spec, Strengths(), policy, context);
}

// Shares that add up to 1, from a Dirichlet distribution.
std::vector<double> DrawShares(int count, double alpha, Draws& draws) {
  std::vector<double> shares(count);
  for (double& share : shares) share = draws.LogOfGamma(alpha);
  const double greatest = *std::max_element(shares.begin(), shares.end());
  double total = 0;
  for (double& share : shares) total += share = std::exp(share - greatest);
  for (double& share : shares) share /= total;
  return shares;
}

Status AugMix(const v1::AugMix& spec, const Augmenter& augmenter, Draws& draws, const Column& image,
              Allocator& memory) {
  // The last four are left out without `all_ops`.
  static constexpr std::array kOperations = {
      Policies::SHEAR_X,  Policies::SHEAR_Y,    Policies::TRANSLATE_X, Policies::TRANSLATE_Y,
      Policies::ROTATE,   Policies::POSTERIZE,  Policies::SOLARIZE,    Policies::AUTO_CONTRAST,
      Policies::EQUALIZE, Policies::BRIGHTNESS, Policies::COLOR,       Policies::CONTRAST,
      Policies::SHARPNESS};
  FL_ASSIGN_OR_RETURN(const Column sums, Column::Allocate(DType::kFloat32, image.layout(), memory));
  std::fill(sums.bytes(), sums.bytes(1), '\0');
  const auto add = [&](const Column& pixels, double share) {
    auto* sum = sums.data<float>();
    for (const uint8_t value : pixels.all_values<uint8_t>())
      *sum++ += static_cast<float>(share) * static_cast<float>(value);
  };
  const double own_share = DrawShares(2, spec.alpha(), draws)[0];
  add(image, own_share);
  for (const double share : DrawShares(spec.mixture_width(), spec.alpha(), draws)) {
    FL_ASSIGN_OR_RETURN(const Column copy, DeepCopy(image, memory));
    const int64_t depth = spec.chain_depth() > 0 ? spec.chain_depth() : 1 + draws.Below(3);
    for (int64_t i = 0; i < depth; ++i) {
      const Policies::Op op =
          kOperations[draws.Below(std::ssize(kOperations) - (spec.all_ops() ? 0 : 4))];
      const double level = static_cast<double>(draws.Below(spec.severity())) / kTopMagnitude;
      FL_RETURN_IF_ERROR(augmenter.Apply(op, WithDrawnSign(level, draws), copy, memory));
    }
    add(copy, (1 - own_share) * share);
  }
  const std::span<float> mixed = sums.all_values<float>();
  std::transform(mixed.begin(), mixed.end(), image.data<uint8_t>(),
                 [](float value) { return static_cast<uint8_t>(value); });
  return OkStatus();
}

StatusOr<Kernel> BuildAugMix(const v1::AugMix& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(CheckWithin("severity", spec.severity(), {1, kTopMagnitude + 1}));
  FL_RETURN_IF_ERROR(CheckWithin("mixture_width", spec.mixture_width(), {1, 100}));
  FL_RETURN_IF_ERROR(CheckWithin("chain_depth", spec.chain_depth(), {-1, 100}));
  FL_RETURN_IF_ERROR(CheckWithin("alpha", spec.alpha(), {1e-6, 1e6}));
  return MakePolicyKernel(spec, {.shift = 1, .shift_parts = 3, .bits = 4},
                          std::bind_front(AugMix, spec), context);
}

FL_REGISTER(Kernels::Add(BuildRandAugment) && Kernels::Add(BuildTrivialAugment) &&
            Kernels::Add(BuildAutoAugment) && Kernels::Add(BuildAugMix));

}  // namespace
}  // namespace feedline
