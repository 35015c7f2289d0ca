// Function::Compile: resolves names, infers types and shapes, and drops the steps nothing needs.
#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "core/base/hash.h"
#include "core/kernels/framework/function.h"
#include "core/kernels/framework/hints.h"
#include "core/kernels/framework/kernel.h"
#include "core/tensor/literal.h"
#include "core/tensor/spec_proto.h"
#include "feedline/v1/function.pb.h"

namespace feedline {
namespace {

constexpr int kMaxSteps = 100'000;

struct CompiledValue {
  LeafSpec spec;
  std::vector<int> slots;
  bool batched = false;
  // The value, or one that it was computed from, mixes the items of a batch.
  bool mixes_items = false;
  // Set for a constant that names no dtype. It is read again for each use, and has no slots.
  const v1::Tensor* untyped = nullptr;
  std::optional<Column> constant;
  std::optional<size_t> parameter;
};

Kernel ConstantKernel(const Column& value) {
  return {.results = DenseResult(value.dtype(), PartialShape(value.shape(0))),
          .run = [value](const Call&) { return Columns{value}; }};
}

std::vector<Operand> AsOperands(const std::vector<CompiledValue>& values) {
  std::vector<Operand> operands;
  operands.reserve(values.size());
  for (const CompiledValue& value : values) {
    operands.push_back(
        {value.spec.dtype, value.spec.values_shape(), value.batched, value.spec, value.constant});
  }
  return operands;
}

// The range [first, second) of a step's operands that must have the same dtype.
std::pair<int, int> SameTypeOperands(const v1::Step& step) {
  const int count = step.inputs().size();
  switch (step.kernel_case()) {
    case v1::Step::kBinary:
    case v1::Step::kStack:
    case v1::Step::kArange:
      return {0, count};
    case v1::Step::kConcat:
      return {0, count - 1};
    case v1::Step::kPad:
    case v1::Step::kToDense:
      return {0, std::min(count, 2)};
    case v1::Step::kSelect:
    case v1::Step::kOneHot:
      return {1, std::min(count, 3)};
    default:
      return {0, 0};
  }
}

// Finds the sparse or ragged operand on whose values the kernel will run. Null if there is none.
StatusOr<const CompiledValue*> FindComposite(const Kernel& kernel,
                                             const std::vector<CompiledValue>& operands) {
  const auto composite =
      std::find_if(operands.begin(), operands.end(),
                   [](const CompiledValue& value) { return !value.spec.is_dense(); });
  if (composite == operands.end() || kernel.composites == Kernel::Composites::kWhole)
    return nullptr;
  const auto needed = composite->spec.tensor_class == TensorClass::kRagged
                          ? Kernel::Composites::kRagged
                          : Kernel::Composites::kRaggedAndSparse;
  if (kernel.composites < needed)
    return BadSpec("it can't take a {}", NameOf(composite->spec.tensor_class));
  for (const CompiledValue& other : operands) {
    if (&other != &*composite && !(other.spec.is_dense() && other.spec.shape.is_scalar())) {
      return BadSpec("a {} can be combined only with a scalar, not with {}",
                     NameOf(composite->spec.tensor_class), other.spec.ToString());
    }
  }
  return &*composite;
}

}  // namespace

class FunctionCompiler {
 public:
  explicit FunctionCompiler(const FunctionContext& context) : context_(context) {}

  StatusOr<Function> Compile(const v1::Function& spec, const ElementSpec& input) {
    if (spec.steps().size() > kMaxSteps) {
      return BadSpec("the function has {} steps; the most is {}", spec.steps().size(), kMaxSteps);
    }
    FL_RETURN_IF_ERROR(AddParameters(spec, input));
    for (const v1::Step& step : spec.steps()) {
      const OneofMember kernel = OneofMemberOf(step, "kernel");
      if (kernel.message == nullptr) {
        return BadSpec("step \"{}\" has no kernel, or one that this daemon is too old for",
                       step.name());
      }
      label_ = fmt::format("step \"{}\" ({})", step.name(), kernel.field_name);
      // Kernels report a wrong shape as damage, as they do at run time, but here the spec is at
      // fault.
      FL_RETURN_IF_ERROR(At(label_, NotDamage(AddStep(step, *kernel.message))));
    }
    FL_RETURN_IF_ERROR(AddOutputs(spec));
    function_.Prune(/*keep_effects=*/true);
    function_.FuseSteps();
    return std::move(function_);
  }

 private:
  Status AddParameters(const v1::Function& spec, const ElementSpec& input) {
    const std::vector<LeafSpec>& captured = context_.captured;
    if (spec.captures().size() != std::ssize(captured))
      return BadSpec("the function has captures, but can capture nothing here");
    if (spec.parameters().size() != std::ssize(input.leaves) + std::ssize(captured)) {
      return BadSpec(
          "the function has {} parameters, but needs one for each of the {} leaves of {}{}",
          spec.parameters().size(), input.leaves.size(), input.ToString(),
          captured.empty() ? "" : ", and for each capture");
    }
    for (size_t i = 0; const std::string& name : spec.parameters()) {
      const bool is_captured = i >= input.leaves.size();
      LeafSpec leaf = is_captured ? captured[i - input.leaves.size()] : input.leaves[i];
      if (leaf.hints.origin == 0) leaf.hints.origin = NewOrigin();
      seeds_.Remember(leaf.hints);
      function_.parameter_parts_.push_back(leaf.parts());
      has_tensor_parameter_ = has_tensor_parameter_ || !leaf.shape.is_scalar();
      sees_a_batch_ = sees_a_batch_ || leaf.hints.first != AxisHints::First::kUnknown;
      is_per_rank_ = is_per_rank_ || leaf.hints.first == AxisHints::First::kPerRank;
      FL_RETURN_IF_ERROR(CheckName(name));
      FL_RETURN_IF_ERROR(Define(name, {.spec = leaf,
                                       .slots = NewSlots(leaf.parts()),
                                       .batched = !is_captured && !leaf.shape.is_scalar(),
                                       .parameter = i++}));
    }
    return OkStatus();
  }

  StatusOr<Kernel> BuildKernel(const v1::Step& step, const google::protobuf::Message& spec,
                               const std::vector<CompiledValue>& operands) const {
    KernelContext kernel_context = {.operands = AsOperands(operands),
                                    .paths = {step.paths().begin(), step.paths().end()},
                                    .roots = context_.roots,
                                    .python = context_.python,
                                    .rules = context_.rules};
    StatusOr<Kernel> kernel = Kernels::Call(spec, kernel_context);
    // A branch has already deferred its own shape errors, and retrying it would double the work at
    // each level of nesting.
    if (kernel.ok() || !context_.defers_shape_errors ||
        spec.GetDescriptor() == v1::Branch::descriptor())
      return kernel;
    for (Operand& operand : kernel_context.operands) {
      operand.shape = operand.leaf.shape = PartialShape();
      operand.constant.reset();
    }
    StatusOr<Kernel> unsure = Kernels::Call(spec, kernel_context);
    return unsure.ok() ? unsure : kernel;
  }

  Status AddStep(const v1::Step& step, const google::protobuf::Message& kernel_spec) {
    FL_RETURN_IF_ERROR(CheckName(step.name()));
    if (step.has_constant()) {
      if (!step.inputs().empty()) return BadSpec("a constant takes no inputs");
      if (step.constant().dtype() == v1::DTYPE_UNSPECIFIED) {
        FL_RETURN_IF_ERROR(ReadLiteral(step.constant()).status());
        return Define(step.name(), {.untyped = &step.constant()});
      }
      FL_ASSIGN_OR_RETURN(CompiledValue constant, AddConstant(step.constant(), std::nullopt));
      return Define(step.name(), std::move(constant));
    }
    FL_ASSIGN_OR_RETURN(std::vector<CompiledValue> operands, Operands(step));
    FL_ASSIGN_OR_RETURN(Kernel kernel, BuildKernel(step, kernel_spec, operands));
    if (kernel.replaces) return AddReplacingStep(step, std::move(kernel), std::move(operands));
    const std::vector<Kernel::Result> results = kernel.results;
    FL_ASSIGN_OR_RETURN(std::vector<CompiledValue> values,
                        AddKernel(step, std::move(kernel), operands));
    for (size_t i = 0; i < values.size(); ++i) {
      const std::string& key = results[i].key;
      FL_RETURN_IF_ERROR(
          Define(key.empty() ? step.name() : step.name() + ":" + key, std::move(values[i])));
    }
    return OkStatus();
  }

  // See Kernel::replaces.
  Status AddReplacingStep(const v1::Step& step, Kernel kernel, std::vector<CompiledValue> values) {
    if (const std::vector<size_t> places = *kernel.replaces; !places.empty()) {
      std::vector<CompiledValue> operands;
      operands.reserve(places.size());
      for (const size_t place : places) operands.push_back(values[place]);
      FL_ASSIGN_OR_RETURN(const std::vector<CompiledValue> results,
                          AddKernel(step, std::move(kernel), operands));
      for (size_t i = 0; i < places.size(); ++i) values[places[i]] = results[i];
    }
    if (values.size() == 1) return Define(step.name(), values[0]);
    for (size_t i = 0; i < values.size(); ++i)
      FL_RETURN_IF_ERROR(Define(fmt::format("{}:{}", step.name(), i), values[i]));
    return OkStatus();
  }

  StatusOr<std::vector<CompiledValue>> AddKernel(const v1::Step& step, Kernel kernel,
                                                 const std::vector<CompiledValue>& operands) {
    InferHints(step, AsOperands(operands), kernel);
    for (const Kernel::Result& result : kernel.results) {
      // A stored cursor still gives the rest of its stream.
      if (!context_.rules.has_old_cursor) FL_RETURN_IF_ERROR(seeds_.Check(result.spec.hints));
      seeds_.Remember(result.spec.hints);
    }
    return AddInstruction(std::move(kernel), operands);
  }

  StatusOr<std::vector<CompiledValue>> Operands(const v1::Step& step) {
    std::vector<CompiledValue> operands;
    for (const std::string& name : step.inputs()) {
      FL_ASSIGN_OR_RETURN(operands.emplace_back(), Find(name));
      if (operands.back().spec.window)
        return BadSpec("\"{}\" is a window, which is a dataset and not a tensor", name);
    }
    const auto [begin, end] = SameTypeOperands(step);
    if (begin < end)
      FL_RETURN_IF_ERROR(Unify(std::span(operands).subspan(begin, end - begin),
                               step.binary().op() == v1::Binary::DIVIDE));
    for (CompiledValue& operand : operands) {
      if (operand.untyped == nullptr) continue;
      FL_ASSIGN_OR_RETURN(operand, AddConstant(*operand.untyped, std::nullopt));
    }
    return operands;
  }

  // Gives each untyped constant the type of the other operands. As in NumPy, integer operands
  // become floats if such a constant is written as a float, or if the step divides.
  Status Unify(std::span<CompiledValue> operands, bool divides) {
    const bool has_untyped_float =
        std::any_of(operands.begin(), operands.end(), [&](const CompiledValue& operand) {
          return operand.untyped != nullptr && (divides || !operand.untyped->floats().empty());
        });
    std::optional<DType> dtype;
    if (has_untyped_float) dtype = DType::kFloat32;
    for (CompiledValue& operand : operands) {
      if (operand.untyped != nullptr) continue;
      if (has_untyped_float && IsInteger(operand.spec.dtype)) {
        v1::Cast cast;
        cast.set_dtype(ToProto(FloatFor(operand.spec.dtype)));
        FL_ASSIGN_OR_RETURN(Kernel kernel, BuildKernel(v1::Step(), cast, {operand}));
        FL_ASSIGN_OR_RETURN(const std::vector<CompiledValue> values,
                            AddInstruction(std::move(kernel), {operand}));
        const AxisHints hints = operand.spec.hints;
        operand = values[0];
        operand.spec.hints = hints;
      }
      dtype = operand.spec.dtype;
    }
    for (CompiledValue& operand : operands) {
      if (operand.untyped == nullptr) continue;
      FL_ASSIGN_OR_RETURN(operand, AddConstant(*operand.untyped, dtype));
    }
    return OkStatus();
  }

  StatusOr<CompiledValue> AddConstant(const v1::Tensor& tensor, std::optional<DType> if_untyped) {
    const auto key = std::pair(&tensor, if_untyped);
    if (!constants_.contains(key)) {
      FL_ASSIGN_OR_RETURN(const Column column, ReadLiteral(tensor, if_untyped));
      FL_ASSIGN_OR_RETURN(const std::vector<CompiledValue> values,
                          AddInstruction(ConstantKernel(column), {}));
      constants_[key] = values[0];
      constants_[key].constant = column;
      constants_[key].spec.hints.first = AxisHints::First::kOther;
      constants_[key].spec.hints.origin = Hash(tensor.SerializeAsString());
    }
    return constants_[key];
  }

  StatusOr<std::vector<CompiledValue>> AddInstruction(Kernel kernel,
                                                      const std::vector<CompiledValue>& operands) {
    FL_ASSIGN_OR_RETURN(const CompiledValue* const composite, FindComposite(kernel, operands));
    Function::Instruction instruction = {.label = label_,
                                         .salt = kernel.random ? random_steps_++ : 0};
    bool batched = false;
    bool mixes_items = kernel.random;
    for (const CompiledValue& operand : operands) {
      if (composite != nullptr) {
        instruction.inputs.push_back(operand.slots[operand.spec.values_part()]);
      } else {
        instruction.inputs.insert(instruction.inputs.end(), operand.slots.begin(),
                                  operand.slots.end());
      }
      batched = batched || operand.batched;
      mixes_items = mixes_items || operand.mixes_items || (operand.batched && !kernel.row_wise);
    }
    if (kernel.has_effect && mixes_items) function_.row_wise_ = false;
    std::vector<CompiledValue> values;
    for (const Kernel::Result& result : kernel.results) {
      if (result.spec.shape.has_rank() && result.spec.shape.rank() > kMaxRank) {
        return BadSpec("the result has more than {} axes", kMaxRank);
      }
      CompiledValue& value = values.emplace_back(
          CompiledValue{result.spec, NewSlots(result.spec.parts()), batched, mixes_items});
      instruction.outputs.insert(instruction.outputs.end(), value.slots.begin(), value.slots.end());
      if (composite == nullptr) continue;
      value.spec = composite->spec;
      value.spec.dtype = result.spec.dtype;
      value.spec.hints.role = result.spec.hints.role;
      value.slots = composite->slots;
      value.slots[value.spec.values_part()] = instruction.outputs.back();
    }
    instruction.kernel = std::make_shared<Kernel>(std::move(kernel));
    function_.instructions_.push_back(std::move(instruction));
    return values;
  }

  Status AddOutputs(const v1::Function& spec) {
    ElementSpec& output = function_.output_;
    output.structure = Structure::Flat(spec.outputs().size());
    if (spec.has_structure()) {
      FL_ASSIGN_OR_RETURN(output.structure, FromProto(spec.structure(), spec.outputs().size()));
    }
    for (const std::string& name : spec.outputs()) {
      StatusOr<CompiledValue> value = Find(name);
      if (value.ok() && value->untyped != nullptr)
        value = AddConstant(*value->untyped, std::nullopt);
      if (!value.ok()) return At("outputs", value.status());
      output.leaves.emplace_back(value->spec).hints.first = FirstAxisOfOutput(*value);
      function_.passed_parameters_.push_back(value->parameter);
      function_.output_slots_.insert(function_.output_slots_.end(), value->slots.begin(),
                                     value->slots.end());
      function_.row_wise_ = function_.row_wise_ && value->batched && !value->mixes_items;
    }
    return OkStatus();
  }

  AxisHints::First FirstAxisOfOutput(const CompiledValue& value) const {
    using First = AxisHints::First;
    if (is_per_rank_) return First::kPerRank;
    // TensorFlow slices every output of a function, whatever its first axis is.
    if (context_.rules.is_imported) return First::kUnknown;
    // A function that is not given a batch may be making one, as `start + arange(n)` does.
    const bool is_beside_a_batch = value.constant && has_tensor_parameter_;
    return sees_a_batch_ || is_beside_a_batch ? value.spec.hints.first : First::kUnknown;
  }

  std::vector<int> NewSlots(int count) {
    std::vector<int> slots(count);
    for (int& slot : slots) slot = function_.slots_++;
    return slots;
  }

  Status CheckName(const std::string& name) {
    if (name.empty() || name.find(':') != std::string::npos) {
      return BadSpec("every parameter and step needs a name, with no colon in it");
    }
    if (!names_.insert(name).second) return BadSpec("the name \"{}\" is used twice", name);
    return OkStatus();
  }

  Status Define(const std::string& name, CompiledValue value) {
    if (!values_.emplace(name, std::move(value)).second)
      return BadSpec("there are two results \"{}\"", name);
    return OkStatus();
  }

  StatusOr<CompiledValue> Find(const std::string& name) const {
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
    const auto keyed = values_.lower_bound(name + ":");
    if (keyed != values_.end() && keyed->first.starts_with(name + ":")) {
      return BadSpec("\"{}\" has keyed results; name one, such as \"{}\"", name, keyed->first);
    }
    return BadSpec("\"{}\" is neither a parameter nor the result of an earlier step", name);
  }

  const FunctionContext& context_;
  Function function_;
  std::set<std::string> names_;
  std::map<std::string, CompiledValue> values_;
  std::map<std::pair<const v1::Tensor*, std::optional<DType>>, CompiledValue> constants_;
  std::string label_;
  SeedCheck seeds_;
  uint64_t random_steps_ = 0;
  bool has_tensor_parameter_ = false;
  // Some parameter is known to come from a batch.
  bool sees_a_batch_ = false;
  // The input is already one rank's slice, so no output is sliced again.
  bool is_per_rank_ = false;
};

StatusOr<Function> Function::Compile(const v1::Function& spec, const ElementSpec& input,
                                     const FunctionContext& context) {
  return FunctionCompiler(context).Compile(spec, input);
}

}  // namespace feedline
