#include <algorithm>

#include "core/kernels/broadcast.h"
#include "core/kernels/kernel.h"
#include "core/kernels/scalar_math.h"
#include "feedline/v1/function.pb.h"

namespace feedline {
namespace {

using Op = v1::Binary;
using scalar::Wrapping;

struct Operation {
  // Applies `function`, in the type that T is computed with, and stores Out.
  template <typename T, typename Out, typename Function>
  void Each(Function function) const {
    ForEachRun(a.layout(), b.layout(), output.layout(), [&](const BroadcastRun& run) {
      const T* const x = a.data<T>() + run.a;
      const T* const y = b.data<T>() + run.b;
      Out* __restrict const out = output.data<Out>() + run.out;
      const int64_t count = run.count;
      const auto apply = [&](T p, T q) {
        return static_cast<Out>(function(Computed<T>(p), Computed<T>(q)));
      };
      if (!run.b_moves) {
        for (int64_t i = 0; i < count; ++i) out[i] = apply(x[i], *y);
      } else if (!run.a_moves) {
        for (int64_t i = 0; i < count; ++i) out[i] = apply(*x, y[i]);
      } else {
        for (int64_t i = 0; i < count; ++i) out[i] = apply(x[i], y[i]);
      }
    });
  }

  template <typename T>
  void Compare(Op::Op op) const {
    const Operation swapped = {b, a, output};
    const auto less = [](auto x, auto y) { return x < y; };
    const auto less_equal = [](auto x, auto y) { return x <= y; };
    switch (op) {
      case Op::LESS:
        return Each<T, bool>(less);
      case Op::GREATER:
        return swapped.Each<T, bool>(less);
      case Op::LESS_EQUAL:
        return Each<T, bool>(less_equal);
      case Op::GREATER_EQUAL:
        return swapped.Each<T, bool>(less_equal);
      default:
        return Each<T, bool>(
            [wanted = op == Op::EQUAL](auto x, auto y) { return (x == y) == wanted; });
    }
  }

  template <typename T>
  void Calculate(Op::Op op) const {
    using Quotient = std::conditional_t<!std::is_integral_v<T>, T,
                                        std::conditional_t<(sizeof(T) <= 2), float, double>>;
    using Real = Computed<Quotient>;
    switch (op) {
      case Op::ADD:
        return Each<T, T>([](auto x, auto y) { return Wrapping(x) + Wrapping(y); });
      case Op::SUBTRACT:
        return Each<T, T>([](auto x, auto y) { return Wrapping(x) - Wrapping(y); });
      case Op::MULTIPLY:
        return Each<T, T>([](auto x, auto y) { return Wrapping(x) * Wrapping(y); });
      case Op::DIVIDE:
        return Each<T, Quotient>(
            [](auto x, auto y) { return static_cast<Real>(x) / static_cast<Real>(y); });
      case Op::FLOOR_DIVIDE:
        return Each<T, T>([](auto x, auto y) {
          return scalar::FloorDivide(static_cast<T>(x), static_cast<T>(y));
        });
      case Op::MODULO:
        return Each<T, T>([](auto x, auto y) { return scalar::Modulo(x, y); });
      case Op::MINIMUM:
        return Each<T, T>([](auto x, auto y) { return scalar::Minimum(x, y); });
      case Op::MAXIMUM:
        return Each<T, T>([](auto x, auto y) { return scalar::Maximum(x, y); });
      default:
        return Compare<T>(op);
    }
  }

  Status Run(Op::Op op) const {
    if (a.dtype() == DType::kString) {
      Compare<std::string_view>(op);
      return OkStatus();
    }
    return VisitDType(a.dtype(), [&]<typename T>(T) {
      if constexpr (std::is_same_v<T, bool>) {
        if (op == Op::LOGICAL_AND) Each<T, T>([](bool x, bool y) { return x && y; });
        if (op == Op::LOGICAL_OR) Each<T, T>([](bool x, bool y) { return x || y; });
        if (op == Op::EQUAL || op == Op::NOT_EQUAL) Compare<T>(op);
      } else {
        if constexpr (std::is_integral_v<T>) {
          const auto divisors = b.all_values<T>();
          if ((op == Op::FLOOR_DIVIDE || op == Op::MODULO) &&
              std::count(divisors.begin(), divisors.end(), 0) > 0) {
            return InvalidArgument("integer division by zero");
          }
        }
        Calculate<T>(op);
      }
      return OkStatus();
    });
  }

  const Column& a;
  const Column& b;
  const Column& output;
};

StatusOr<DType> ResultDType(Op::Op op, DType dtype) {
  if (op == Op::EQUAL || op == Op::NOT_EQUAL) return DType::kBool;
  const bool is_logical = op == Op::LOGICAL_AND || op == Op::LOGICAL_OR;
  if (is_logical ? dtype != DType::kBool : !IsNumber(dtype)) {
    return InvalidArgument("{} can't take {}", Op::Op_Name(op), NameOf(dtype));
  }
  if (op >= Op::LESS && op <= Op::GREATER_EQUAL) return DType::kBool;
  if (op == Op::DIVIDE && IsInteger(dtype)) return FloatFor(dtype);
  return dtype;
}

// A batched operand's first axis must be the result's, and any other must not reach along it.
bool IsRowWise(const std::vector<Operand>& operands, const PartialShape& result) {
  return result.has_rank() &&
         std::all_of(operands.begin(), operands.end(), [&](const Operand& operand) {
           const bool reaches_first_axis =
               operand.shape.rank() == result.rank() && result.rank() > 0;
           return operand.batched ? reaches_first_axis
                                  : !reaches_first_axis || operand.shape.dims()[0] == 1;
         });
}

StatusOr<Kernel> Build(const v1::Binary& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(2));
  const Operand& a = context.operands[0];
  const Operand& b = context.operands[1];
  const Op::Op op = spec.op();
  if (op == Op::OP_UNSPECIFIED || !Op::Op_IsValid(op))
    return InvalidArgument("op is missing or unknown");
  if (a.dtype != b.dtype) {
    return InvalidArgument("{} needs operands of one type, not {} and {}; cast one of them",
                           Op::Op_Name(op), NameOf(a.dtype), NameOf(b.dtype));
  }
  FL_ASSIGN_OR_RETURN(const DType dtype, ResultDType(op, a.dtype));
  FL_ASSIGN_OR_RETURN(const PartialShape shape, Broadcast(a.shape, b.shape));
  const auto run = [op, dtype](const Call& call) -> StatusOr<Columns> {
    FL_ASSIGN_OR_RETURN(Layout layout, Broadcast(call.inputs[0].layout(), call.inputs[1].layout()));
    FL_ASSIGN_OR_RETURN(const Column output,
                        Column::Allocate(dtype, std::move(layout), call.memory));
    FL_RETURN_IF_ERROR((Operation{call.inputs[0], call.inputs[1], output}.Run(op)));
    return Columns{output};
  };
  return Kernel{.results = DenseResult(dtype, shape),
                .run = run,
                .row_wise = IsRowWise(context.operands, shape),
                .takes_any_layout = true,
                .composites = Kernel::Composites::kRagged};
}

const bool kRegistered = Kernels::Add(Build);

}  // namespace
}  // namespace feedline
