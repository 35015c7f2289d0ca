#include "core/tfdata/functions.h"

#include <algorithm>
#include <set>

#include "core/kernels/function.h"
#include "core/tensor/spec_proto.h"
#include "core/tfdata/constants.h"
#include "core/tfdata/parse_example.h"

namespace feedline::tfdata {
namespace {

const std::map<std::string, v1::Binary::Op>& BinaryOps() {
  static const auto* const ops =
      new std::map<std::string, v1::Binary::Op>{{"Add", v1::Binary::ADD},
                                                {"AddV2", v1::Binary::ADD},
                                                {"Sub", v1::Binary::SUBTRACT},
                                                {"Mul", v1::Binary::MULTIPLY},
                                                {"RealDiv", v1::Binary::DIVIDE},
                                                {"FloorDiv", v1::Binary::FLOOR_DIVIDE},
                                                {"FloorMod", v1::Binary::MODULO},
                                                {"Minimum", v1::Binary::MINIMUM},
                                                {"Maximum", v1::Binary::MAXIMUM},
                                                {"Equal", v1::Binary::EQUAL},
                                                {"NotEqual", v1::Binary::NOT_EQUAL},
                                                {"Less", v1::Binary::LESS},
                                                {"LessEqual", v1::Binary::LESS_EQUAL},
                                                {"Greater", v1::Binary::GREATER},
                                                {"GreaterEqual", v1::Binary::GREATER_EQUAL},
                                                {"LogicalAnd", v1::Binary::LOGICAL_AND},
                                                {"LogicalOr", v1::Binary::LOGICAL_OR}};
  return *ops;
}

const std::map<std::string, v1::Unary::Op>& UnaryOps() {
  static const auto* const ops = new std::map<std::string, v1::Unary::Op>{
      {"Neg", v1::Unary::NEGATE}, {"Abs", v1::Unary::ABS}, {"LogicalNot", v1::Unary::LOGICAL_NOT}};
  return *ops;
}

// A bool attribute that is true unless it is given.
bool IsNotFalse(const tfcompat::Node& node, const std::string& name) {
  return !AttributeOf(node, name).has_flag() || AttributeOf(node, name).flag();
}

class FunctionTranslator {
 public:
  FunctionTranslator(const tfcompat::Function& function, Allocator& memory)
      : function_(function), scope_(function.nodes()), memory_(memory) {}

  StatusOr<v1::Function> Translate(std::span<const PartialShape> shapes,
                                   std::span<const Column> captured) {
    const auto& arguments = function_.signature().inputs();
    if (arguments.size() != std::ssize(shapes) + std::ssize(captured)) {
      return InvalidArgument("its function takes {} arguments, not {}", arguments.size(),
                             shapes.size() + captured.size());
    }
    for (size_t i = 0; i < shapes.size() + captured.size(); ++i) {
      const std::string& name = arguments[static_cast<int>(i)].name();
      values_[name] = i < shapes.size()
                          ? Value{.name = name, .shape = shapes[i]}
                          : Value{.name = name, .constant = captured[i - shapes.size()]};
      if (i < shapes.size()) out_.add_parameters(name);
    }
    FL_ASSIGN_OR_RETURN(const std::vector<std::string> returned, Returned(function_));
    for (const std::string& tensor : returned) {
      FL_ASSIGN_OR_RETURN(const Value value, Resolve(tensor, 0));
      FL_ASSIGN_OR_RETURN(const std::string name, Use(value, out_));
      out_.add_outputs(name);
    }
    return std::move(out_);
  }

 private:
  StatusOr<Value> Resolve(const std::string& given, int depth) {
    const std::string tensor = scope_.SkipIdentities(given);
    if (const auto known = values_.find(tensor); known != values_.end()) return known->second;
    if (depth > kMaxDepth)
      return InvalidArgument("the function loops, or is more than {} ops deep", kMaxDepth);
    FL_ASSIGN_OR_RETURN(const tfcompat::Node* const node, scope_.Producer(tensor));
    if (!translated_.contains(node)) {
      std::vector<Value> inputs;
      for (const std::string& input : DataInputs(*node)) {
        FL_ASSIGN_OR_RETURN(inputs.emplace_back(), Resolve(input, depth + 1));
      }
      FL_RETURN_IF_ERROR(At(*node, AddNode(*node, tensor, inputs)));
      translated_.insert(node);
    }
    const auto made = values_.find(tensor);
    if (made == values_.end()) return At(*node, InvalidArgument("it has no output \"{}\"", tensor));
    return made->second;
  }

  // Defines the node's outputs. One with a single output is known by the name `tensor`.
  Status AddNode(const tfcompat::Node& node, const std::string& tensor, std::vector<Value> inputs) {
    if (node.op() == "Const") {
      FL_ASSIGN_OR_RETURN(const Column constant,
                          ReadDense(AttributeOf(node, "value").tensor(), memory_));
      values_[tensor] = {.name = node.name(), .constant = constant};
      return OkStatus();
    }
    if (node.op() == "SerializeSparse" || node.op() == "RaggedTensorToVariant") {
      FL_ASSIGN_OR_RETURN(values_[tensor], JoinParts(node, inputs));
      return OkStatus();
    }
    v1::Step step;
    step.set_name(node.name());
    if (node.op() == "ParseExampleV2") {
      FL_ASSIGN_OR_RETURN(*step.mutable_parse_example(),
                          TranslateParseExample(node, inputs, values_));
      return AddStep(std::move(step), std::span(inputs).first(1), out_);
    }
    FL_RETURN_IF_ERROR(ChooseKernel(node, inputs, step));
    Value& value = values_[tensor] = {.name = node.name()};
    if (!std::all_of(inputs.begin(), inputs.end(),
                     [](const Value& input) { return input.constant.has_value(); })) {
      return AddStep(std::move(step), inputs, out_);
    }
    FL_ASSIGN_OR_RETURN(value.constant, Fold(std::move(step), inputs));
    return OkStatus();
  }

  // Removes the inputs that become settings of the kernel.
  static Status ChooseKernel(const tfcompat::Node& node, std::vector<Value>& inputs,
                             v1::Step& step) {
    const auto dtype = [&](const char* attribute) {
      return ReadDType(AttributeOf(node, attribute).type());
    };
    if (const auto binary = BinaryOps().find(node.op()); binary != BinaryOps().end()) {
      if (node.op() == "RealDiv" && IsInteger(dtype("T").value_or(DType::kInt32)))
        return Unsupported("it is supported only for floats");
      if (!IsNotFalse(node, "incompatible_shape_error"))
        return Unsupported("incompatible_shape_error=False is not supported");
      step.mutable_binary()->set_op(binary->second);
    } else if (const auto unary = UnaryOps().find(node.op()); unary != UnaryOps().end()) {
      step.mutable_unary()->set_op(unary->second);
    } else if (node.op() == "Cast") {
      if (AttributeOf(node, "Truncate").flag())
        return Unsupported("Truncate=True is not supported");
      FL_ASSIGN_OR_RETURN(const DType target, dtype("DstT"));
      step.mutable_cast()->set_dtype(ToProto(target));
    } else if (node.op() == "DecodeRaw") {
      FL_ASSIGN_OR_RETURN(const DType target, dtype("out_type"));
      step.mutable_decode_raw()->set_dtype(ToProto(target));
      step.mutable_decode_raw()->set_big_endian(!IsNotFalse(node, "little_endian"));
    } else if (node.op() == "Reshape") {
      if (inputs.size() != 2 || !inputs[1].constant)
        return Unsupported("it is supported only with a constant shape");
      FL_ASSIGN_OR_RETURN(const std::vector<int64_t> shape, IntegersOf(*inputs[1].constant));
      step.mutable_reshape()->mutable_shape()->Add(shape.begin(), shape.end());
      inputs.pop_back();
    } else {
      return Unsupported("its output can't be used here");
    }
    return OkStatus();
  }

  StatusOr<Column> Fold(v1::Step step, std::span<const Value> inputs) {
    v1::Function alone;
    alone.add_outputs(step.name());
    FL_RETURN_IF_ERROR(AddStep(std::move(step), inputs, alone));
    FL_ASSIGN_OR_RETURN(const Function compiled, Function::Compile(alone, {Structure::Tuple(0)}));
    FL_ASSIGN_OR_RETURN(const Columns result, compiled.Run({}, 1, {}, memory_));
    return result[0];
  }

  Status AddStep(v1::Step step, std::span<const Value> inputs, v1::Function& function) {
    for (const Value& input : inputs) {
      FL_ASSIGN_OR_RETURN(*step.add_inputs(), Use(input, function));
    }
    *function.add_steps() = std::move(step);
    return OkStatus();
  }

  // A constant becomes a step only once something needs it.
  StatusOr<std::string> Use(const Value& value, v1::Function& function) {
    if (value.part)
      return Unsupported("a sparse or ragged feature can be returned, but not taken apart");
    if (&function != &out_) {
      const auto is_it = [&](const v1::Step& step) { return step.name() == value.name; };
      if (std::any_of(function.steps().begin(), function.steps().end(), is_it)) return value.name;
    } else if (!value.constant || !written_.insert(value.name).second) {
      return value.name;
    }
    v1::Step& step = *function.add_steps();
    step.set_name(value.name);
    *step.mutable_constant() = ToLiteral(*value.constant);
    return value.name;
  }

  const tfcompat::Function& function_;
  const Scope scope_;
  Allocator& memory_;
  std::map<std::string, Value> values_;
  std::set<const tfcompat::Node*> translated_;
  std::set<std::string> written_;
  v1::Function out_;
};

}  // namespace

bool IsFunctionOp(const std::string& op) {
  constexpr std::string_view kOthers[] = {"Cast",
                                          "Const",
                                          "DecodeRaw",
                                          "Identity",
                                          "NoOp",
                                          "ParseExampleV2",
                                          "RaggedTensorToVariant",
                                          "Reshape",
                                          "SerializeSparse"};
  return BinaryOps().contains(op) || UnaryOps().contains(op) ||
         std::count(std::begin(kOthers), std::end(kOthers), op) > 0;
}

StatusOr<v1::Function> TranslateFunction(const tfcompat::Function& function,
                                         std::span<const PartialShape> shapes,
                                         std::span<const Column> captured, Allocator& memory) {
  return FunctionTranslator(function, memory).Translate(shapes, captured);
}

}  // namespace feedline::tfdata
