#include "core/kernels/framework/hints.h"

#include <algorithm>
#include <atomic>

#include "core/base/hash.h"
#include "core/kernels/framework/first_axis.h"
#include "core/tensor/indices.h"
#include "feedline/v1/function.pb.h"

namespace feedline {
namespace {

// Whether a transpose moves the last axis in front of the two before it, as (2, 0, 1) does.
bool MovesChannelsFirst(std::span<const Operand> operands) {
  if (operands.size() != 2 || !operands[1].constant || operands[0].leaf.hints.has_channels_first)
    return false;
  const Shape order = IntegersIn(*operands[1].constant);
  const int64_t rank = std::ssize(order);
  return rank >= 3 && Shape(order.end() - 3, order.end()) == Shape{rank - 1, rank - 3, rank - 2};
}

// Whether it is a general array step, whose result's axes mean what those of its operands do.
bool KeepsAxes(const v1::Step& step) {
  const v1::StridedSlice& slice = step.strided_slice();
  return step.has_reverse() || step.has_pad() || step.has_concat() || step.has_slice() ||
         step.has_tile() || step.has_cast() || step.has_unary() || step.has_binary() ||
         step.has_select() || step.has_ensure_shape() ||
         (step.has_strided_slice() && slice.new_axis_mask() == 0 && slice.shrink_axis_mask() == 0);
}

bool KeepsChannelsFirst(const v1::Step& step, std::span<const Operand> operands) {
  if (step.has_transpose()) return MovesChannelsFirst(operands);
  return KeepsAxes(step) &&
         std::any_of(operands.begin(), operands.end(),
                     [](const Operand& operand) { return operand.leaf.hints.has_channels_first; });
}

// Boxes that lose their role are refused by the transforms, but a clip would be taken for a batch.
// So a clip stays one through any step that may keep all its axes.
Role RoleOf(const v1::Step& step, std::span<const Operand> tensors, const PartialShape& result) {
  std::optional<Role> shared;
  for (const Operand& tensor : tensors) {
    const Role role = tensor.leaf.hints.role;
    const PartialShape& shape = tensor.leaf.shape;
    if (role == Role::kClip &&
        (!shape.has_rank() || !result.has_rank() || shape.rank() <= result.rank()))
      return role;
    if (tensor.constant || shape.is_scalar()) continue;
    shared = shared.value_or(role) == role ? role : Role::kNone;
  }
  // A mask with another axis could pass for an image, and be blended.
  const bool rearranges = step.has_strided_slice() || step.has_expand_dims() ||
                          step.has_squeeze() || step.has_reshape() || step.has_transpose() ||
                          step.has_stack() || step.has_broadcast_to();
  return KeepsAxes(step) || (rearranges && shared == Role::kMask) ? shared.value_or(Role::kNone)
                                                                  : Role::kNone;
}

// Whether the step's only result shows the same picture as its first operand that is no constant.
bool KeepsOrigin(const v1::Step& step, const Operand& operand, const LeafSpec& result) {
  if (result.dtype == DType::kString) return step.has_read_file();
  if (!step.has_slice() && !step.has_strided_slice() && !step.has_gather()) return true;
  // These may take some of the channels.
  const PartialShape& before = operand.leaf.shape;
  return before.has_rank() && result.shape.has_rank() && before.rank() == result.shape.rank() &&
         before.rank() > 0 && before.dims().back() != kUnknownSize &&
         before.dims().back() == result.shape.dims().back();
}

uint64_t OriginOf(const v1::Step& step, std::span<const Operand> operands,
                  const Kernel::Result& result) {
  const auto first = std::find_if(operands.begin(), operands.end(),
                                  [](const Operand& operand) { return !operand.constant; });
  if (first != operands.end() && result.key.empty() && KeepsOrigin(step, *first, result.spec))
    return first->leaf.hints.origin;
  // Equal steps on equal operands give the same value.
  v1::Step unnamed = step;
  unnamed.clear_name();
  unnamed.clear_inputs();
  uint64_t hash = Hash(result.key, Hash(unnamed.SerializeAsString()));
  for (const Operand& operand : operands) hash = Mix(hash, operand.leaf.hints.origin);
  return hash;
}

// Beside its seed, each random geometric step is noted under a number for its kind. That is odd if
// it moves a mask alone, and even if it moves an image.
constexpr uint64_t kKindsEnd = 1 << 16;

bool DrawsAMove(const v1::Step& step, const Kernel& kernel) {
  const v1::RandomFlip& flip = step.random_flip();
  const bool is_certain =
      flip.has_probability() && (flip.probability() == 0 || flip.probability() == 1);
  return kernel.random && kernel.fuse != nullptr && !is_certain;
}

bool HasMove(const AxisHints& hints, const SeededMove& move) {
  return std::count(hints.seeded_moves.begin(), hints.seeded_moves.end(), move) > 0;
}

void AddMove(const SeededMove& move, AxisHints& hints) {
  // Without a limit, a long chain of such steps would take quadratic time.
  constexpr size_t kMaxMoves = 32;
  if (hints.seeded_moves.size() < kMaxMoves && !HasMove(hints, move))
    hints.seeded_moves.push_back(move);
}

}  // namespace

uint64_t NewOrigin() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

void InferHints(const v1::Step& step, std::span<const Operand> operands, Kernel& kernel) {
  for (size_t i = 0; i < kernel.results.size(); ++i) {
    Kernel::Result& result = kernel.results[i];
    AxisHints& hints = result.spec.hints;
    const std::span<const Operand> sources = kernel.replaces ? operands.subspan(i, 1) : operands;
    hints.first = FirstAxisOf(step, kernel, sources, result.spec.shape);
    // The functions of a branch have inferred the rest.
    if (step.has_branch()) continue;
    if (KeepsChannelsFirst(step, sources)) hints.has_channels_first = true;
    if (!kernel.replaces && hints.role == Role::kNone)
      hints.role = RoleOf(step, sources.first(sources.size() - kernel.settings), result.spec.shape);
    hints.origin = OriginOf(step, sources, result);
    for (const Operand& source : sources) {
      for (const SeededMove& move : source.leaf.hints.seeded_moves) AddMove(move, hints);
    }
    if (DrawsAMove(step, kernel)) {
      const AxisHints& lead = operands[0].leaf.hints;
      const auto kind = static_cast<uint64_t>(step.kernel_case());
      AddMove({2 * kind + (lead.role == Role::kMask ? 1 : 0), lead.origin}, hints);
    }
    if (kernel.moves_by_seed) {
      AddMove({Mix(*kernel.moves_by_seed, step.kernel_case()), operands[0].leaf.hints.origin},
              hints);
    }
  }
}

void SeedCheck::Remember(const AxisHints& hints) {
  for (const SeededMove& move : hints.seeded_moves) origins_[move.seed].insert(move.origin);
}

Status SeedCheck::Check(const AxisHints& hints) const {
  for (const SeededMove& move : hints.seeded_moves) {
    if (move.seed < kKindsEnd) {
      if (!origins_.contains(move.seed ^ 1)) continue;
      return BadSpec(
          "an image and a mask go through the same random transform in separate calls, which draw "
          "their own numbers even with the same seed. Give both to one call, as in "
          "fl.image.random_crop((image, fl.image.Mask(mask)), size)");
    }
    const auto known = origins_.find(move.seed);
    if (known == origins_.end() || known->second.contains(move.origin)) continue;
    const auto is_own = [&](uint64_t origin) { return HasMove(hints, {move.seed, origin}); };
    if (std::any_of(known->second.begin(), known->second.end(), is_own)) continue;
    return BadSpec(
        "two images go through the same random transform with the same seed, but each step draws "
        "its own numbers, so they would not be moved alike. To pair an image with its mask, give "
        "both to one call, as in fl.image.random_crop((image, fl.image.Mask(mask)), size). For "
        "images that are unrelated, use different seeds or none");
  }
  return OkStatus();
}

}  // namespace feedline
