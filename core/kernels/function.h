#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/tensor/column.h"
#include "core/tensor/element_spec.h"

namespace feedline {

namespace v1 {
class Function;
}
struct Kernel;

// What a random kernel's values depend on.
struct Randomness {
  uint64_t stream_seed = 0;
  uint64_t node_salt = 0;
  // One for each row, if the function is random.
  std::span<const uint64_t> row_keys;
};

// A checked function graph that runs a block of rows at a time. Immutable and thread-safe.
class Function {
 public:
  static StatusOr<Function> Compile(const v1::Function& spec, const ElementSpec& input);

  const ElementSpec& output() const { return output_; }
  // Whether running it on a slice of the first axis gives that slice of its output.
  bool is_row_wise() const { return row_wise_; }
  bool is_random() const { return random_; }
  bool needs_stream_seed() const { return needs_stream_seed_; }

  // If any row fails, the whole block does.
  StatusOr<Columns> Run(Columns inputs, int64_t rows, const Randomness& randomness,
                        Allocator& memory) const;

 private:
  friend class FunctionCompiler;

  // Every part of every value has a numbered slot. The input's parts come first.
  struct Instruction {
    // Such as `step "x" (cast)`.
    std::string label;
    uint64_t salt = 0;
    std::shared_ptr<const Kernel> kernel;
    std::vector<int> inputs;
    std::vector<int> outputs;
    // Slots that nothing reads afterwards.
    std::vector<int> dying;
  };

  ElementSpec output_;
  int slots_ = 0;
  std::vector<Instruction> instructions_;
  std::vector<int> output_slots_;
  bool row_wise_ = true;
  bool random_ = false;
  bool needs_stream_seed_ = false;
};

}  // namespace feedline
