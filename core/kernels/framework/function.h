#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/kernels/framework/kernel.h"
#include "core/tensor/column.h"
#include "core/tensor/element_spec.h"

namespace feedline {

namespace v1 {
class Function;
}

// What a function may use besides its element.
struct FunctionContext {
  // The captured values, which are the function's last parameters.
  std::vector<LeafSpec> captured;
  std::shared_ptr<const DataRoots> roots;
  std::shared_ptr<const PythonAccess> python;
  // Makes a step whose operands are known to have the wrong shapes fail when it runs, and not when
  // it is compiled. The step may never run, or its failure may be ignored.
  bool defers_shape_errors = false;
  Rules rules;
};

// What one run has besides its inputs. A random kernel's values depend on the first three.
struct RunContext {
  uint64_t stream_seed = 0;
  uint64_t node_salt = 0;
  // One for each row, if the function is random.
  std::span<const uint64_t> row_keys;
  // May be null.
  ContentCache* content = nullptr;
};

// A checked function graph that runs a block of rows at a time. Immutable and thread-safe.
class Function {
 public:
  static StatusOr<Function> Compile(const v1::Function& spec, const ElementSpec& input,
                                    const FunctionContext& context = {});

  const ElementSpec& output() const { return output_; }
  // Whether running it on a slice of the first axis gives that slice of its output.
  bool is_row_wise() const { return row_wise_; }
  bool is_random() const { return Any(&Kernel::random); }
  bool needs_stream_seed() const { return Any(&Kernel::needs_stream_seed); }

  bool has_effect() const { return Any(&Kernel::has_effect); }
  bool is_costly() const { return Any(&Kernel::costly); }
  bool calls_python() const { return Any(&Kernel::calls_python); }
  // The sum of its kernels' fingerprints, so that fusing functions does not change it.
  uint64_t code_fingerprint() const;
  // Whether every step only changes a shape, so that no value is read.
  bool only_relabels() const;
  // If the output is a parameter that is passed on unchanged, the index of that parameter.
  std::optional<size_t> PassedParameter(size_t output) const { return passed_parameters_[output]; }
  // For each parameter, whether its value is needed.
  std::vector<bool> ParametersRead() const;
  // A copy that computes only the chosen outputs. It gives empty columns for the others, and drops
  // the checks.
  Function Keeping(const std::vector<bool>& outputs) const;

  // An input may be a single row that applies to every row. If any row fails, the whole block does.
  // Only outputs are allocated from `memory`, and everything else from memory.Private().
  StatusOr<Columns> Run(Columns inputs, int64_t rows, const RunContext& context,
                        Allocator& memory) const;

 private:
  friend class FunctionCompiler;

  // Every part of every value has a numbered slot. The input's parts come first.
  struct Instruction {
    // For errors, such as `step "x" (cast)`.
    std::string label;
    // Absent for a fused kernel, which is given the node's salt and mixes in each step's own.
    std::optional<uint64_t> salt;
    std::shared_ptr<const Kernel> kernel;
    std::vector<int> inputs;
    std::vector<int> outputs;
    // Slots that nothing reads afterwards.
    std::vector<int> last_uses;
    // No later step reads the values of its results.
    bool is_last = false;
  };

  static constexpr int kNoSlot = -1;

  StatusOr<Columns> RunInPieces(Columns inputs, int64_t rows, const RunContext& context,
                                Allocator& memory) const;
  // An output may be written into its entry of `places`.
  StatusOr<Columns> RunSteps(Columns inputs, int64_t rows, const RunContext& context,
                             Allocator& memory, std::span<const Column> places = {}) const;
  bool Any(bool Kernel::*trait) const;
  // Drops the instructions that no output needs, and marks the last use of each slot.
  void Prune(bool keep_effects);
  void MarkLastSteps();
  // Joins pairs of steps that can run as one kernel, if nothing else reads the value between them.
  void FuseSteps();

  std::vector<int> parameter_parts_;
  std::vector<std::optional<size_t>> passed_parameters_;
  std::vector<bool> slots_read_;
  ElementSpec output_;
  int slots_ = 0;
  std::vector<Instruction> instructions_;
  std::vector<int> output_slots_;
  bool row_wise_ = true;
};

}  // namespace feedline
