#include "core/tfdata/element_spec.h"

#include <algorithm>

#include "core/tfdata/constants.h"
#include "core/tfdata/graph.h"

namespace feedline::tfdata {
namespace {

using Value = tfcompat::StructuredValue;

constexpr int kSparseSpec = 1;
constexpr int kRaggedSpec = 3;

StatusOr<LeafSpec> ReadLeafSpec(const Value& value) {
  LeafSpec leaf;
  if (value.has_tensor_spec()) {
    FL_ASSIGN_OR_RETURN(leaf.dtype, ReadDType(value.tensor_spec().dtype()));
    FL_ASSIGN_OR_RETURN(leaf.shape, ReadShape(value.tensor_spec().shape()));
    return leaf;
  }
  const Value::TypeSpec& spec = value.type_spec();
  const auto& state = spec.state().tuple().items();
  const bool ragged = spec.spec_class() == kRaggedSpec && state.size() == 4;
  if (!ragged && !(spec.spec_class() == kSparseSpec && state.size() == 2)) {
    return Unsupported("a leaf is {}, not a Tensor, SparseTensor or RaggedTensor",
                       spec.class_name().empty() ? "something else" : spec.class_name());
  }
  leaf.tensor_class = ragged ? TensorClass::kRagged : TensorClass::kSparse;
  FL_ASSIGN_OR_RETURN(leaf.shape, ReadShape(state[0].shape()));
  FL_ASSIGN_OR_RETURN(leaf.dtype, ReadDType(state[1].dtype()));
  if (ragged) {
    leaf.ragged_rank = static_cast<int>(state[2].integer());
    FL_ASSIGN_OR_RETURN(leaf.index_dtype, ReadDType(state[3].dtype()));
  }
  return leaf;
}

StatusOr<Structure> ReadNest(const Value& value, std::vector<LeafSpec>& leaves) {
  Structure structure;
  std::vector<const Value*> items;
  if (value.has_tuple()) {
    structure.kind = Structure::Kind::kTuple;
    for (const Value& item : value.tuple().items()) items.push_back(&item);
  } else if (value.has_named_tuple()) {
    structure = {.kind = Structure::Kind::kNamedTuple, .type_name = value.named_tuple().name()};
    for (const Value::NamedTuple::Field& field : value.named_tuple().fields()) {
      structure.keys.push_back(field.name());
      items.push_back(&field.value());
    }
  } else if (value.has_dict()) {
    structure.kind = Structure::Kind::kDict;
    for (const auto& [key, item] : value.dict().items()) structure.keys.push_back(key);
    std::sort(structure.keys.begin(), structure.keys.end());
    for (const std::string& key : structure.keys) items.push_back(&value.dict().items().at(key));
  } else {
    FL_ASSIGN_OR_RETURN(leaves.emplace_back(), ReadLeafSpec(value));
  }
  for (const Value* item : items) {
    FL_ASSIGN_OR_RETURN(structure.items.emplace_back(), ReadNest(*item, leaves));
  }
  return structure;
}

}  // namespace

StatusOr<ElementSpec> ReadElementSpec(const std::string& bytes) {
  Value value;
  if (!value.ParseFromString(bytes))
    return InvalidArgument("element_spec is not a tensorflow.StructuredValue");
  ElementSpec element;
  StatusOr<Structure> structure = ReadNest(value, element.leaves);
  if (!structure.ok()) return feedline::At("element_spec", structure.status());
  element.structure = *std::move(structure);
  return element;
}

}  // namespace feedline::tfdata
