// Infers what a step's results are to the image transforms: where their channels lie, their role,
// and what they were computed from.
#pragma once

#include <map>
#include <set>
#include <span>

#include "core/kernels/framework/kernel.h"

namespace feedline {

namespace v1 {
class Step;
}

// Differs from every other AxisHints::origin.
uint64_t NewOrigin();

// Completes the hints of the kernel's results. `operands` are those that the kernel is given.
void InferHints(const v1::Step& step, std::span<const Operand> operands, Kernel& kernel);

// Two steps draw apart even if they have the same seed. Someone who gives that seed to the steps of
// an image and of its mask expects otherwise, so this refuses it. It allows views of one image.
class SeedCheck {
 public:
  void Remember(const AxisHints& hints);
  // Fails if the leaf has a new step whose seed was used on another image.
  Status Check(const AxisHints& hints) const;

 private:
  // For each SeededMove::seed.
  std::map<uint64_t, std::set<uint64_t>> origins_;
};

}  // namespace feedline
