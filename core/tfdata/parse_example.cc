#include "core/tfdata/parse_example.h"

#include "core/tensor/spec_proto.h"
#include "core/tfdata/constants.h"

namespace feedline::tfdata {
namespace {

using Feature = v1::ParseExample::Feature;

// The inputs are the examples, their names, the sparse, dense and ragged keys, then the defaults.
constexpr size_t kFirstDefault = 5;

StatusOr<std::vector<Feature>> ReadFeatures(const tfcompat::Node& node, const Value& keys,
                                            const std::string& types_attribute,
                                            Feature::Kind kind) {
  if (!keys.constant) return Unsupported("it is supported only with constant keys");
  FL_ASSIGN_OR_RETURN(const std::vector<std::string> names, StringsOf(*keys.constant));
  const auto& types = AttributeOf(node, types_attribute).list().types();
  if (types.size() != std::ssize(names))
    return InvalidArgument("{} does not match the keys", types_attribute);
  std::vector<Feature> features(names.size());
  for (int i = 0; i < types.size(); ++i) {
    FL_ASSIGN_OR_RETURN(const DType dtype, ReadDType(types[i]));
    features[i].set_key(names[i]);
    features[i].set_dtype(ToProto(dtype));
    features[i].set_kind(kind);
  }
  return features;
}

Status SetShapeAndDefault(const tfcompat::Shape& proto, const Value& fallback, Feature& feature) {
  FL_ASSIGN_OR_RETURN(const PartialShape shape, ReadShape(proto));
  if (!shape.is_fully_known())
    return Unsupported("FixedLenSequenceFeature \"{}\" is not supported", feature.key());
  if (!fallback.constant) return Unsupported("it is supported only with constant defaults");
  feature.mutable_shape()->Add(shape.dims().begin(), shape.dims().end());
  if (fallback.constant->layout().total() > 0)
    *feature.mutable_default_value() = ToLiteral(*fallback.constant);
  return OkStatus();
}

}  // namespace

StatusOr<v1::ParseExample> TranslateParseExample(const tfcompat::Node& node,
                                                 std::span<const Value> inputs,
                                                 std::map<std::string, Value>& values) {
  if (inputs.size() < kFirstDefault) return InvalidArgument("it has only {} inputs", inputs.size());
  FL_ASSIGN_OR_RETURN(std::vector<Feature> sparse,
                      ReadFeatures(node, inputs[2], "sparse_types", Feature::VAR_LEN));
  FL_ASSIGN_OR_RETURN(std::vector<Feature> dense,
                      ReadFeatures(node, inputs[3], "Tdense", Feature::FIXED_LEN));
  FL_ASSIGN_OR_RETURN(std::vector<Feature> ragged,
                      ReadFeatures(node, inputs[4], "ragged_value_types", Feature::RAGGED));
  const auto& shapes = AttributeOf(node, "dense_shapes").list().shapes();
  const auto& split_types = AttributeOf(node, "ragged_split_types").list().types();
  if (shapes.size() != std::ssize(dense) || inputs.size() != kFirstDefault + dense.size() ||
      split_types.size() != std::ssize(ragged)) {
    return InvalidArgument("its shapes, defaults or split types do not match its keys");
  }

  v1::ParseExample spec;
  const auto output = [&](const char* list, int i, const Feature& feature,
                          std::optional<int> part) {
    values[fmt::format("{}:{}:{}", node.name(), list, i)] = {
        .name = node.name() + ":" + feature.key(), .part = part};
  };
  for (int i = 0; i < std::ssize(sparse); ++i) {
    output("sparse_indices", i, sparse[i], 0);
    output("sparse_values", i, sparse[i], 1);
    output("sparse_shapes", i, sparse[i], 2);
    *spec.add_features() = sparse[i];
  }
  for (int i = 0; i < std::ssize(dense); ++i) {
    FL_RETURN_IF_ERROR(SetShapeAndDefault(shapes[i], inputs[kFirstDefault + i], dense[i]));
    output("dense_values", i, dense[i], std::nullopt);
    *spec.add_features() = dense[i];
  }
  for (int i = 0; i < std::ssize(ragged); ++i) {
    ragged[i].set_row_splits_dtype(static_cast<v1::DType>(split_types[i]));
    // For one example, the values are the whole feature.
    output("ragged_row_splits", i, ragged[i], 0);
    output("ragged_values", i, ragged[i],
           inputs[0].shape.is_scalar() ? std::nullopt : std::optional(1));
    *spec.add_features() = ragged[i];
  }
  return spec;
}

StatusOr<Value> JoinParts(const tfcompat::Node& node, std::span<const Value> parts) {
  bool is_whole = parts.size() == (node.op() == "SerializeSparse" ? 3 : 2) &&
                  !AttributeOf(node, "batched_input").flag();
  for (int i = 0; i < std::ssize(parts); ++i)
    is_whole = is_whole && parts[i].part == i && parts[i].name == parts[0].name;
  if (!is_whole) return Unsupported("it is supported only on a parsed feature, unchanged");
  return Value{.name = parts[0].name};
}

}  // namespace feedline::tfdata
