#include <algorithm>

#include "core/kernels/kernel.h"
#include "feedline/v1/function.pb.h"

namespace feedline {
namespace {

// Fills in the -1 of `target`, if it has one.
StatusOr<Shape> Resolve(const Shape& input, Shape target) {
  const int64_t count = NumValues(input);
  const Shape asked = target;
  if (auto* const open = std::find(target.begin(), target.end(), kUnknownSize);
      open != target.end()) {
    *open = 1;
    *open = count / NumValues(target);
  }
  if (NumValues(target) == count) return target;
  return InvalidArgument("the {} values of shape {} don't fit the shape {}", count, ToString(input),
                         ToString(asked));
}

StatusOr<Columns> Reshape(const Column& input, const Shape& target) {
  std::vector<Shape> shapes(input.layout().is_uniform() ? 1 : input.rows());
  for (int64_t row = 0; row < std::ssize(shapes); ++row) {
    FL_ASSIGN_OR_RETURN(shapes[row], Resolve(input.shape(row), target));
  }
  return Columns{input.Relabeled(input.layout().is_uniform() ? Layout(input.rows(), shapes[0])
                                                             : Layout(std::move(shapes)))};
}

// True only if the target provably leaves the first axis alone.
bool KeepsFirstAxis(const PartialShape& input, const Shape& target) {
  return input.has_rank() && input.rank() > 0 && input.WithoutFirst().is_fully_known() &&
         !target.empty() && target[0] == kUnknownSize &&
         NumValues(input.WithoutFirst().dims()) == NumValues(WithoutFirst(target));
}

StatusOr<Kernel> Build(const v1::Reshape& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(1));
  const Operand& input = context.operands[0];
  const Shape target(spec.shape().begin(), spec.shape().end());
  Shape given = target;
  given.erase(std::remove(given.begin(), given.end(), kUnknownSize), given.end());
  FL_RETURN_IF_ERROR(CheckedShape(given).status());
  if (target.size() > given.size() + (NumValues(given) == 0 ? 0 : 1)) {
    return InvalidArgument("shape {} is ambiguous; use -1 at most once, and not beside a 0",
                           ToString(target));
  }
  Shape inferred = target;
  if (input.shape.is_fully_known()) {
    FL_ASSIGN_OR_RETURN(inferred, Resolve(input.shape.dims(), target));
  }
  return Kernel{.results = DenseResult(input.dtype, PartialShape(inferred)),
                .run = [target](const Call& call) { return Reshape(call.inputs[0], target); },
                .row_wise = KeepsFirstAxis(input.shape, target),
                .takes_any_layout = true};
}

const bool kRegistered = Kernels::Add(Build);

}  // namespace
}  // namespace feedline
