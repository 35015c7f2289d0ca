#include "core/kernels/framework/function.h"

#include <algorithm>

#include "core/base/hash.h"
#include "core/base/shared_loops.h"
#include "core/base/waiting.h"
#include "core/kernels/framework/joined_pieces.h"
#include "core/kernels/framework/kernel.h"

namespace feedline {
namespace {

StatusOr<Columns> RunRowByRow(const Kernel& kernel, const Call& block) {
  std::vector<Columns> results;
  Columns inputs(block.inputs.size());
  Call call = {
      inputs,       1, block.memory, block.memory, block.stream_seed, block.salt, block.row_keys,
      block.content};
  for (int64_t row = 0; row < block.rows; ++row) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = block.inputs[i].Row(block.inputs[i].rows() == 1 ? 0 : row);
    }
    if (kernel.random) call.row_keys = block.row_keys.subspan(row, 1);
    FL_ASSIGN_OR_RETURN(results.emplace_back(), kernel.run(call));
  }
  return Concatenate(results, block.results);
}

bool RowsAreEqual(const Column& column) {
  const int64_t size = column.layout().size(0) * SizeOf(column.dtype());
  return column.layout().is_uniform() &&
         std::equal(column.bytes() + size, column.bytes(column.rows()), column.bytes());
}

// A value that is the same for all rows is held as a single row, and computed once.
StatusOr<Columns> RunKernel(const Kernel& kernel, Columns inputs, Call call) {
  call.inputs = inputs;
  for (Column& setting : std::span(inputs).last(kernel.settings)) {
    if (setting.rows() == 1) continue;
    if (!RowsAreEqual(setting)) return RunRowByRow(kernel, call);
    setting = setting.Row(0);
  }
  const auto all = [&](auto test) { return std::all_of(inputs.begin(), inputs.end(), test); };
  if (!kernel.random && all([](const Column& input) { return input.rows() == 1; })) call.rows = 1;
  if (kernel.takes_any_layout) return kernel.run(call);
  if (!all([](const Column& input) { return input.layout().is_uniform(); }))
    return RunRowByRow(kernel, call);
  for (Column& input : inputs) {
    if (input.rows() == call.rows || kernel.settings > 0) continue;
    FL_ASSIGN_OR_RETURN(input, Tile(input, call.rows, call.memory));
  }
  return kernel.run(call);
}

}  // namespace

StatusOr<Columns> Function::Run(Columns inputs, int64_t rows, const RunContext& context,
                                Allocator& memory) const {
  return Remember(FrameKey(this, rows),
                  [&] { return RunInPieces(std::move(inputs), rows, context, memory); });
}

StatusOr<Columns> Function::RunInPieces(Columns inputs, int64_t rows, const RunContext& context,
                                        Allocator& memory) const {
  // Values between costly steps are large, such as decoded images. A few rows of them fit in the
  // processor's cache and the heap's free pages, but a whole block does not.
  constexpr int64_t kPieceRows = 4;
  const auto costly_steps = std::ranges::count_if(
      instructions_, [](const Instruction& instruction) { return instruction.kernel->costly; });
  if (rows <= kPieceRows || costly_steps < 2 || calls_python())
    return RunSteps(std::move(inputs), rows, context, memory);

  // Pieces that may wait go one after another. They are larger, so that their steps can be split.
  const bool may_wait = Any(&Kernel::reads_files);
  const int64_t piece_rows = kPieceRows * (may_wait ? CountLoopWorkers() : 1);
  const int64_t count = DivideRoundingUp(rows, piece_rows);
  struct Progress {
    std::optional<JoinedPieces> outputs;
    int64_t done = 0;
  } progress;
  const auto allocate = [&]() -> Status {
    if (progress.outputs) return OkStatus();
    std::vector<bool> is_wanted;
    for (const int slot : output_slots_) is_wanted.push_back(slot != kNoSlot);
    FL_ASSIGN_OR_RETURN(progress.outputs,
                        JoinedPieces::Allocate(output_, is_wanted, rows, piece_rows, memory));
    return OkStatus();
  };
  const auto run_piece = [&](int64_t number) -> Status {
    const int64_t begin = number * piece_rows;
    const int64_t size = std::min(piece_rows, rows - begin);
    Columns piece = inputs;
    for (Column& input : piece) {
      if (input.rows() == rows) input = input.Rows(begin, begin + size);
    }
    RunContext own = context;
    if (!own.row_keys.empty()) own.row_keys = own.row_keys.subspan(begin, size);
    FL_ASSIGN_OR_RETURN(Columns parts, RunSteps(std::move(piece), size, own, memory.Private(),
                                                progress.outputs->Places(number)));
    progress.outputs->Set(number, std::move(parts));
    return OkStatus();
  };
  Status status;
  if (may_wait) {
    FL_RETURN_IF_ERROR(Repeat(progress, [&] {
      return (status = allocate()).ok() && (status = run_piece(progress.done)).ok() &&
             ++progress.done < count;
    }));
  } else {
    FL_RETURN_IF_ERROR(allocate());
    status = ForEachAmongWorkers(count, run_piece);
  }
  FL_RETURN_IF_ERROR(status);
  return progress.outputs->Join(memory);
}

StatusOr<Columns> Function::RunSteps(Columns inputs, int64_t rows, const RunContext& context,
                                     Allocator& memory, std::span<const Column> places) const {
  struct Progress {
    Columns slots;
    size_t next = 0;
  } progress = {std::move(inputs)};
  Columns& slots = progress.slots;
  slots.resize(slots_);
  Status failure;
  FL_RETURN_IF_ERROR(Repeat(progress, [&] {
    if (progress.next == instructions_.size()) return false;
    const Instruction& instruction = instructions_[progress.next];
    Columns operands;
    for (const int slot : instruction.inputs) operands.push_back(slots[slot]);
    std::optional<PlaceAllocator> in_place;
    for (size_t i = 0; i < places.size() && instruction.is_last; ++i) {
      if (places[i].rows() > 0 && instruction.outputs.size() == 1 &&
          instruction.outputs[0] == output_slots_[i])
        in_place.emplace(places[i], memory);
    }
    const Call call = {
        .rows = rows,
        .memory = memory.Private(),
        .results = in_place              ? *in_place
                   : instruction.is_last ? memory
                                         : memory.Private(),
        .stream_seed = context.stream_seed,
        .salt = instruction.salt ? Mix(context.node_salt, *instruction.salt) : context.node_salt,
        .row_keys = context.row_keys,
        .content = context.content};
    StatusOr<Columns> results = RunKernel(*instruction.kernel, std::move(operands), call);
    if (IsWaiting()) return false;
    if (!results.ok()) {
      failure = At(instruction.label, results.status());
      return false;
    }
    for (size_t i = 0; i < results->size(); ++i)
      slots[instruction.outputs[i]] = std::move((*results)[i]);
    for (const int slot : instruction.last_uses) slots[slot] = Column();
    ++progress.next;
    return true;
  }));
  FL_RETURN_IF_ERROR(failure);
  Columns outputs;
  for (const int slot : output_slots_) {
    Column& output = outputs.emplace_back(slot == kNoSlot ? Column() : slots[slot]);
    if (slot == kNoSlot || output.rows() == rows) continue;
    FL_ASSIGN_OR_RETURN(output, Tile(output, rows, memory));
  }
  return outputs;
}

std::vector<bool> Function::ParametersRead() const {
  std::vector<bool> read;
  auto slot = slots_read_.begin();
  for (const int parts : parameter_parts_) {
    read.push_back(std::count(slot, slot + parts, true) > 0);
    slot += parts;
  }
  return read;
}

Function Function::Keeping(const std::vector<bool>& outputs) const {
  Function smaller = *this;
  auto slot = smaller.output_slots_.begin();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const int parts = output_.leaves[i].parts();
    if (!outputs[i]) std::fill_n(slot, parts, kNoSlot);
    slot += parts;
  }
  smaller.Prune(/*keep_effects=*/false);
  return smaller;
}

bool Function::Any(bool Kernel::*trait) const {
  return std::any_of(instructions_.begin(), instructions_.end(),
                     [&](const Instruction& instruction) { return *instruction.kernel.*trait; });
}

uint64_t Function::code_fingerprint() const {
  uint64_t sum = 0;
  for (const Instruction& instruction : instructions_) sum += instruction.kernel->code_fingerprint;
  return sum;
}

bool Function::only_relabels() const {
  return std::all_of(instructions_.begin(), instructions_.end(),
                     [](const Instruction& instruction) { return instruction.kernel->relabels; });
}

void Function::MarkLastSteps() {
  std::vector<bool> is_read(slots_);
  for (auto step = instructions_.rbegin(); step != instructions_.rend(); ++step) {
    step->is_last = std::none_of(step->outputs.begin(), step->outputs.end(),
                                 [&](int slot) { return is_read[slot]; });
    if (step->is_last && step->kernel->relabels) continue;
    for (const int slot : step->inputs) is_read[slot] = true;
  }
}

void Function::FuseSteps() {
  std::vector<int> readers(slots_);
  for (const int slot : output_slots_) ++readers[slot];
  for (const Instruction& instruction : instructions_) {
    for (const int slot : instruction.inputs) ++readers[slot];
  }
  std::vector<const Instruction*> writers(slots_);
  for (Instruction& second : instructions_) {
    for (const int slot : second.outputs) writers[slot] = &second;
    if (second.kernel->fuse == nullptr) continue;
    const Instruction* const first = writers[second.inputs[0]];
    if (first == nullptr || first->outputs.size() > second.inputs.size() ||
        !std::equal(first->outputs.begin(), first->outputs.end(), second.inputs.begin(),
                    [&](int output, int input) { return output == input && readers[input] == 1; }))
      continue;
    std::optional<Kernel> fused =
        second.kernel->fuse(*first->kernel, first->salt, *second.kernel, second.salt);
    if (!fused) continue;
    std::vector<int> inputs = first->inputs;
    inputs.insert(inputs.end(), second.inputs.begin() + std::ssize(first->outputs),
                  second.inputs.end());
    second = {.label = first->label + " + " + second.label,
              .kernel = std::make_shared<Kernel>(*std::move(fused)),
              .inputs = std::move(inputs),
              .outputs = second.outputs};
  }
  Prune(/*keep_effects=*/true);
}

// Going backwards, the first reader of a slot is its last.
void Function::Prune(bool keep_effects) {
  slots_read_.assign(slots_, false);
  for (const int slot : output_slots_) {
    if (slot != kNoSlot) slots_read_[slot] = true;
  }
  std::vector<Instruction> kept;
  for (; !instructions_.empty(); instructions_.pop_back()) {
    Instruction& instruction = instructions_.back();
    if (!(keep_effects && instruction.kernel->has_effect) &&
        std::none_of(instruction.outputs.begin(), instruction.outputs.end(),
                     [&](int slot) { return slots_read_[slot]; })) {
      continue;
    }
    instruction.last_uses.clear();
    for (const int slot : instruction.inputs) {
      if (!slots_read_[slot]) instruction.last_uses.push_back(slot);
      slots_read_[slot] = true;
    }
    kept.push_back(std::move(instruction));
  }
  instructions_.assign(std::make_move_iterator(kept.rbegin()),
                       std::make_move_iterator(kept.rend()));
  MarkLastSteps();
}

}  // namespace feedline
