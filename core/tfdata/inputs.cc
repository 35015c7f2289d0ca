#include "core/tfdata/inputs.h"

namespace feedline::tfdata {

StatusOr<const tfcompat::Tensor*> Inputs::Constant(size_t input) const {
  if (input >= tensors_.size()) return InvalidArgument("it has only {} inputs", tensors_.size());
  const tfcompat::Node* const node =
      scope_.Producer(scope_.SkipIdentities(tensors_[input])).value_or(nullptr);
  if (node == nullptr || node->op() != "Const")
    return Unsupported("its input \"{}\" must be a constant", tensors_[input]);
  return &AttributeOf(*node, "value").tensor();
}

Column Inputs::Dense(size_t input) {
  const tfcompat::Tensor* const tensor = Check(Constant(input));
  return tensor == nullptr ? Column() : Check(ReadDense(*tensor, memory_));
}

int64_t Inputs::Integer(size_t input) {
  const std::vector<int64_t> values = Check(IntegersOf(Dense(input)));
  if (values.size() == 1) return values[0];
  status_.Update(InvalidArgument("its input {} must be one integer", input));
  return 0;
}

std::vector<std::string> Inputs::Strings(size_t input) { return Check(StringsOf(Dense(input))); }

v1::Leaf Inputs::Leaf(size_t input, bool slices) {
  const tfcompat::Tensor* const tensor = Check(Constant(input));
  return tensor == nullptr ? v1::Leaf() : Check(ReadLeaf(*tensor, slices, memory_));
}

}  // namespace feedline::tfdata
