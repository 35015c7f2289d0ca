#include "core/kernels/function.h"

#include <algorithm>

#include "core/base/hash.h"
#include "core/kernels/kernel.h"

namespace feedline {
namespace {

StatusOr<Columns> RunRowByRow(const Kernel& kernel, const Call& block) {
  std::vector<Columns> results;
  Columns inputs(block.inputs.size());
  Call call = block;
  call.inputs = inputs;
  call.rows = 1;
  for (int64_t row = 0; row < block.rows; ++row) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = block.inputs[i].Row(block.inputs[i].rows() == 1 ? 0 : row);
    }
    if (kernel.random) call.row_keys = block.row_keys.subspan(row, 1);
    FL_ASSIGN_OR_RETURN(results.emplace_back(), kernel.run(call));
  }
  return Concatenate(results, block.memory);
}

// A value that is the same for all rows is held as a single row, and computed once.
StatusOr<Columns> RunKernel(const Kernel& kernel, Columns inputs, Call call) {
  const auto all = [&](auto test) { return std::all_of(inputs.begin(), inputs.end(), test); };
  if (!kernel.random && all([](const Column& input) { return input.rows() == 1; })) call.rows = 1;
  call.inputs = inputs;
  if (kernel.takes_any_layout) return kernel.run(call);
  if (!all([](const Column& input) { return input.layout().is_uniform(); }))
    return RunRowByRow(kernel, call);
  for (Column& input : inputs) {
    if (input.rows() == call.rows) continue;
    FL_ASSIGN_OR_RETURN(input, Tile(input, call.rows, call.memory));
  }
  return kernel.run(call);
}

}  // namespace

StatusOr<Columns> Function::Run(Columns inputs, int64_t rows, const Randomness& randomness,
                                Allocator& memory) const {
  Columns slots = std::move(inputs);
  slots.resize(slots_);
  for (const Instruction& instruction : instructions_) {
    Columns operands;
    for (const int slot : instruction.inputs) operands.push_back(slots[slot]);
    const Call call = {.rows = rows,
                       .memory = memory,
                       .stream_seed = randomness.stream_seed,
                       .salt = Mix(randomness.node_salt, instruction.salt),
                       .row_keys = randomness.row_keys};
    StatusOr<Columns> results = RunKernel(*instruction.kernel, std::move(operands), call);
    if (!results.ok()) return At(instruction.label, results.status());
    for (size_t i = 0; i < results->size(); ++i)
      slots[instruction.outputs[i]] = std::move((*results)[i]);
    for (const int slot : instruction.dying) slots[slot] = Column();
  }
  Columns outputs;
  for (const int slot : output_slots_) {
    Column& output = outputs.emplace_back(slots[slot]);
    if (output.rows() == rows) continue;
    FL_ASSIGN_OR_RETURN(output, Tile(output, rows, memory));
  }
  return outputs;
}

}  // namespace feedline
