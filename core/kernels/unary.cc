#include "core/kernels/kernel.h"
#include "core/kernels/scalar_math.h"
#include "feedline/v1/function.pb.h"

namespace feedline {
namespace {

StatusOr<Columns> Apply(v1::Unary::Op op, const Column& input, Allocator& memory) {
  FL_ASSIGN_OR_RETURN(const Column output, Column::Allocate(input.dtype(), input.layout(), memory));
  VisitDType(input.dtype(), [&]<typename T>(T) {
    const auto each = [&](auto function) {
      T* out = output.data<T>();
      for (const T value : input.all_values<T>()) *out++ = T(function(Computed<T>(value)));
    };
    if constexpr (std::is_same_v<T, bool>) {
      each([](bool value) { return !value; });
    } else if (op == v1::Unary::NEGATE) {
      each([](auto value) { return scalar::Negate(value); });
    } else {
      each([](auto value) { return scalar::Abs(value); });
    }
  });
  return Columns{output};
}

StatusOr<Kernel> Build(const v1::Unary& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(1));
  const Operand& input = context.operands[0];
  const v1::Unary::Op op = spec.op();
  if (op == v1::Unary::OP_UNSPECIFIED || !v1::Unary::Op_IsValid(op))
    return InvalidArgument("op is missing or unknown");
  if (op == v1::Unary::LOGICAL_NOT ? input.dtype != DType::kBool : !IsNumber(input.dtype)) {
    return InvalidArgument("{} can't take {}", v1::Unary::Op_Name(op), NameOf(input.dtype));
  }
  return Kernel{.results = DenseResult(input.dtype, input.shape),
                .run = [op](const Call& call) { return Apply(op, call.inputs[0], call.memory); },
                .row_wise = true,
                .takes_any_layout = true,
                // A sparse tensor's absent entries must stay zero.
                .composites = op == v1::Unary::LOGICAL_NOT ? Kernel::Composites::kRagged
                                                           : Kernel::Composites::kRaggedAndSparse};
}

const bool kRegistered = Kernels::Add(Build);

}  // namespace
}  // namespace feedline
