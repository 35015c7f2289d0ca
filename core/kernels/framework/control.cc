// Kernels that decide whether, and what, to compute.
#include <algorithm>

#include "core/kernels/framework/function.h"
#include "core/tensor/copy.h"
#include "core/tensor/indices.h"
#include "feedline/v1/function.pb.h"

namespace feedline {
namespace {

StatusOr<Kernel> BuildCheck(const v1::Check& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(1));
  FL_RETURN_IF_ERROR(context.ExpectType(0, DType::kBool, "the condition"));
  const auto run = [message = Printable(spec.message())](const Call& call) -> StatusOr<Columns> {
    const std::span<bool> values = call.inputs[0].all_values<bool>();
    if (std::count(values.begin(), values.end(), false) == 0) return Columns{call.inputs[0]};
    return BadData("{}", message.empty() ? "the condition is false" : message);
  };
  return Kernel{.results = DenseResult(DType::kBool, context.operands[0].shape),
                .run = run,
                .row_wise = true,
                .takes_any_layout = true,
                .has_effect = true};
}

// Each branch runs once, on the rows that chose it.
struct Branches {
  StatusOr<Columns> operator()(const Call& call) const {
    const Column& choices = call.inputs[0];
    std::vector<std::vector<int64_t>> rows_of(functions.size());
    std::vector<Columns> results(functions.size());
    std::vector<PickedRow> picks;
    for (int64_t row = 0; row < call.rows; ++row) {
      if (choices.layout().size(choices.RowFor(row)) != 1)
        return BadData("the choice must be one value");
      const size_t branch =
          std::min<uint64_t>(IntegerAt(choices, choices.RowFor(row)), functions.size() - 1);
      picks.push_back({&results[branch], std::ssize(rows_of[branch])});
      rows_of[branch].push_back(row);
    }
    for (size_t branch = 0; branch < functions.size(); ++branch) {
      if (rows_of[branch].empty()) continue;
      FL_ASSIGN_OR_RETURN(results[branch], Run(functions[branch], rows_of[branch], call));
    }
    return GatherRows(picks, call.memory);
  }

  static StatusOr<Columns> Run(const Function& function, const std::vector<int64_t>& rows,
                               const Call& call) {
    Columns inputs;
    for (const Column& input : call.inputs.subspan(1)) {
      const Columns block = {input};
      std::vector<PickedRow> picks;
      for (const int64_t row : rows) picks.push_back({&block, row});
      FL_ASSIGN_OR_RETURN(const Columns own,
                          input.rows() == 1 ? block : GatherRows(picks, call.memory));
      inputs.push_back(own[0]);
    }
    std::vector<uint64_t> keys(function.is_random() ? rows.size() : 0);
    for (size_t i = 0; i < keys.size(); ++i) keys[i] = call.row_keys[rows[i]];
    return function.Run(std::move(inputs), std::ssize(rows),
                        {call.stream_seed, call.salt, keys, call.content}, call.memory);
  }

  std::vector<Function> functions;
};

Status Unite(std::vector<LeafSpec>& results, const ElementSpec& other) {
  const auto same_but_for_shape = [](LeafSpec a, const LeafSpec& b) {
    return a.shape = b.shape, a == b;
  };
  if (!std::equal(results.begin(), results.end(), other.leaves.begin(), other.leaves.end(),
                  same_but_for_shape)) {
    return BadSpec("it gives {}, but the first branch gives other types, or another number",
                   other.ToString());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    results[i].shape = results[i].shape.RelaxedTo(other.leaves[i].shape);
    std::vector<SeededMove>& moves = results[i].hints.seeded_moves;
    for (const SeededMove& move : other.leaves[i].hints.seeded_moves) {
      if (std::count(moves.begin(), moves.end(), move) == 0) moves.push_back(move);
    }
  }
  return OkStatus();
}

StatusOr<Kernel> BuildBranch(const v1::Branch& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(1, SIZE_MAX));
  const Operand& choice = context.operands[0];
  if (!choice.leaf.is_dense() || (choice.dtype != DType::kBool && !IsInteger(choice.dtype)))
    return BadSpec("the choice must be a bool or an integer, not {}", choice.leaf.ToString());
  if (spec.branches().empty()) return BadSpec("branches is empty");
  ElementSpec arguments = {Structure::Tuple(context.operands.size() - 1)};
  for (const Operand& operand : std::span(context.operands).subspan(1))
    arguments.leaves.push_back(operand.leaf);

  Kernel kernel = {.takes_any_layout = true, .composites = Kernel::Composites::kWhole};
  Branches branches;
  std::vector<LeafSpec> results;
  for (const v1::Function& branch : spec.branches()) {
    const std::string place = fmt::format("branches[{}]", branches.functions.size());
    StatusOr<Function> function = Function::Compile(branch, arguments,
                                                    {.roots = context.roots,
                                                     .python = context.python,
                                                     .defers_shape_errors = true,
                                                     .rules = context.rules});
    if (!function.ok()) return At(place, function.status());
    if (branches.functions.empty()) results = function->output().leaves;
    FL_RETURN_IF_ERROR(At(place, Unite(results, function->output())));
    kernel.random = kernel.random || function->is_random();
    kernel.needs_stream_seed = kernel.needs_stream_seed || function->needs_stream_seed();
    kernel.has_effect = kernel.has_effect || function->has_effect();
    kernel.costly = kernel.costly || function->is_costly();
    kernel.calls_python = kernel.calls_python || function->calls_python();
    kernel.code_fingerprint += function->code_fingerprint();
    branches.functions.push_back(*std::move(function));
  }
  kernel.results = NumberedResults(results);
  kernel.run = std::move(branches);
  return kernel;
}

FL_REGISTER(Kernels::Add(BuildCheck) && Kernels::Add(BuildBranch));

}  // namespace
}  // namespace feedline
