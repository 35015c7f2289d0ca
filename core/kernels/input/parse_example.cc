#include <algorithm>
#include <optional>

#include "core/formats/records/example.h"
#include "core/kernels/framework/kernel.h"
#include "core/tensor/copy.h"
#include "core/tensor/indices.h"
#include "core/tensor/literal.h"
#include "core/tensor/spec_proto.h"
#include "feedline/v1/function.pb.h"

namespace feedline {
namespace {

using FeatureSpec = v1::ParseExample::Feature;

struct Feature {
  FeatureSpec::Kind kind;
  DType dtype;
  Shape shape;
  std::optional<Column> default_value;
  DType row_splits_dtype;
  std::string key;
  // If set, a SequenceExample's feature list with this key counts as missing, as in TensorFlow.
  bool ignores_lists = false;
};

// Makes one feature's parts for a block. A row is one example, or a vector of them.
class FeatureWriter {
 public:
  // `found` holds this feature at every `stride`-th place, once for each example.
  FeatureWriter(const Feature& feature, const Column& input, const EncodedFeature* found,
                int64_t stride, const Call& call)
      : feature_(feature),
        item_size_(NumValues(feature.shape)),
        examples_(input.layout()),
        input_(input),
        found_(found),
        stride_(stride),
        memory_(call.memory),
        results_(call.results) {}

  Status AppendParts(Columns& parts) const {
    for (int64_t example = 0; example < examples_.total(); ++example)
      FL_RETURN_IF_ERROR(Check(example));
    if (feature_.kind == FeatureSpec::VAR_LEN) return AppendSparse(parts);
    if (feature_.kind == FeatureSpec::SEQUENCE && !is_list()) return AppendSequences(parts);
    if (feature_.kind == FeatureSpec::RAGGED && !examples_.shape(0).empty()) {
      FL_ASSIGN_OR_RETURN(parts.emplace_back(), RowSplits());
    }
    FL_ASSIGN_OR_RETURN(parts.emplace_back(), Values());
    return OkStatus();
  }

 private:
  const EncodedFeature& Found(int64_t example) const { return found_[example * stride_]; }

  // Whether each row is one example, and gives the values that it holds as a vector.
  bool is_list() const {
    return feature_.kind != FeatureSpec::FIXED_LEN && feature_.shape.empty() &&
           examples_.is_uniform() && examples_.shape(0).empty();
  }

  Status Check(int64_t example) const {
    const EncodedFeature& found = Found(example);
    const bool is_fixed = feature_.kind == FeatureSpec::FIXED_LEN;
    if (found.kind == EncodedFeature::Kind::kMissing) {
      if (!feature_.ignores_lists &&
          HasFeatureList(input_.data<std::string_view>()[example], feature_.key)) {
        return BadSpec(
            "the record is a SequenceExample that has it as a feature list, and parse_example "
            "reads only the context. Use parse_sequence_example");
      }
      if (!is_fixed || feature_.default_value) return OkStatus();
      return BadData("the example lacks it. Check the key, or give it a default_value");
    }
    if (found.dtype() != feature_.dtype) {
      return BadData("the example holds it as {}, not {}", NameOf(found.dtype()),
                     NameOf(feature_.dtype));
    }
    if (feature_.kind == FeatureSpec::SEQUENCE && item_size_ > 1 && found.count % item_size_ != 0) {
      return BadData(
          "the example has {} values, which is no whole number of tensors of the shape {}",
          found.count, ToString(feature_.shape));
    }
    if (is_fixed && found.count != item_size_) {
      return BadData(
          "the example has {} values, but the shape {} takes {}. If the number varies, parse it as "
          "ragged or sparse",
          found.count, ToString(feature_.shape), item_size_);
    }
    return OkStatus();
  }

  Shape FixedShape(int64_t row) const {
    Shape shape = examples_.shape(row);
    shape.insert(shape.end(), feature_.shape.begin(), feature_.shape.end());
    return shape;
  }

  Layout ValuesLayout() const {
    if (feature_.kind != FeatureSpec::FIXED_LEN) {
      std::vector<int64_t> starts(examples_.rows() + 1);
      for (int64_t row = 0, example = 0, count = 0; row < examples_.rows(); starts[++row] = count) {
        while (example < examples_.start(row + 1)) count += Found(example++).count;
      }
      return Layout::OfLists(starts);
    }
    if (examples_.is_uniform()) return {examples_.rows(), FixedShape(0)};
    std::vector<Shape> shapes(examples_.rows());
    for (int64_t row = 0; row < examples_.rows(); ++row) shapes[row] = FixedShape(row);
    return Layout(std::move(shapes));
  }

  StatusOr<Column> Values() const {
    FL_ASSIGN_OR_RETURN(Column values, Column::Allocate(feature_.dtype, ValuesLayout(), results_));
    const int64_t width = SizeOf(feature_.dtype);
    // A sequence's default is its padding.
    const std::optional<Column> fallback =
        feature_.kind == FeatureSpec::FIXED_LEN ? feature_.default_value : std::nullopt;
    char* out = values.bytes();
    for (int64_t example = 0; example < examples_.total(); ++example) {
      const EncodedFeature& found = Found(example);
      if (found.kind == EncodedFeature::Kind::kMissing && fallback) {
        out = std::copy_n(fallback->bytes(), fallback->layout().total() * width, out);
      } else {
        DecodeFeature(found, out);
        out += found.count * width;
      }
    }
    values.KeepAlive(input_.buffer());
    if (fallback) values.KeepAlive(fallback->buffer());
    return values;
  }

  Status AppendSequences(Columns& parts) const {
    std::vector<Shape> shapes;
    shapes.reserve(examples_.rows());
    for (int64_t row = 0; row < examples_.rows(); ++row) {
      int64_t longest = 0;
      for (int64_t i = examples_.start(row); i < examples_.start(row + 1); ++i)
        longest = std::max(longest, Found(i).count);
      Shape& shape = shapes.emplace_back(examples_.shape(row));
      shape.push_back(item_size_ == 1 ? longest : longest / item_size_);
      shape.insert(shape.end(), feature_.shape.begin(), feature_.shape.end());
    }
    FL_ASSIGN_OR_RETURN(Column values,
                        Column::Allocate(feature_.dtype, Layout(std::move(shapes)), results_));
    const Column padding = feature_.default_value.value_or(Zero(feature_.dtype));
    // Padding is needed only if a row is a vector of examples, which can differ in length.
    if (!examples_.is_uniform() || !examples_.shape(0).empty()) Fill(values, padding);
    for (int64_t row = 0; row < examples_.rows(); ++row) {
      for (int64_t item = 0; item < examples_.size(row); ++item) {
        const int64_t skipped =
            item == 0 ? 0 : values.layout().size(row) / examples_.size(row) * item;
        DecodeFeature(Found(examples_.start(row) + item),
                      values.bytes(row) + skipped * SizeOf(feature_.dtype));
      }
    }
    values.KeepAlive(input_.buffer());
    values.KeepAlive(padding.buffer());
    parts.push_back(std::move(values));
    return OkStatus();
  }

  StatusOr<Column> RowSplits() const {
    IndexBuilder splits;
    for (int64_t row = 0; row < examples_.rows(); ++row) {
      int64_t split = 0;
      splits.Add(split);
      for (int64_t i = examples_.start(row); i < examples_.start(row + 1); ++i)
        splits.Add(split += Found(i).count);
      splits.EndRow();
    }
    return splits.Finish(feature_.row_splits_dtype, memory_);
  }

  Status AppendSparse(Columns& parts) const {
    IndexBuilder indices;
    IndexBuilder dense_shape;
    for (int64_t row = 0; row < examples_.rows(); ++row) {
      const bool is_vector = !examples_.shape(row).empty();
      int64_t entries = 0;
      int64_t longest = 0;
      for (int64_t item = 0; item < examples_.size(row); ++item) {
        const int64_t count = Found(examples_.start(row) + item).count;
        for (int64_t i = 0; i < count; ++i) {
          if (is_vector) indices.Add(item);
          indices.Add(i);
        }
        entries += count;
        longest = std::max(longest, count);
      }
      indices.EndRow({entries, is_vector ? 2 : 1});
      if (is_vector) dense_shape.Add(examples_.size(row));
      dense_shape.Add(longest);
      dense_shape.EndRow();
    }
    FL_ASSIGN_OR_RETURN(parts.emplace_back(), indices.Finish(DType::kInt64, memory_));
    FL_ASSIGN_OR_RETURN(parts.emplace_back(), Values());
    FL_ASSIGN_OR_RETURN(parts.emplace_back(), dense_shape.Finish(DType::kInt64, memory_));
    return OkStatus();
  }

  const Feature& feature_;
  const int64_t item_size_;
  const Layout& examples_;
  const Column& input_;
  const EncodedFeature* const found_;
  const int64_t stride_;
  Allocator& memory_;
  Allocator& results_;
};

struct ParseExample {
  StatusOr<Columns> operator()(const Call& call) const {
    const Column& input = call.inputs[0];
    for (int64_t row = 0; row < input.rows(); ++row) {
      if (input.shape(row).size() <= 1) continue;
      return BadData("it reads a string or a vector of strings, not {}",
                     ToString(input.shape(row)));
    }
    const int64_t stride = std::ssize(keys);
    FL_ASSIGN_OR_RETURN(const Buffer table, call.memory.Allocate(input.layout().total() * stride *
                                                                 sizeof(EncodedFeature)));
    auto* const found = reinterpret_cast<EncodedFeature*>(table.get());
    const auto examples = input.all_values<std::string_view>();
    if (const size_t good = FindFeaturesOfAll(examples, keys, found); good < examples.size())
      return BadData("the record's {} bytes are not a tf.train.Example", examples[good].size());
    Columns parts;
    for (int64_t i = 0; i < stride; ++i) {
      const Status status =
          FeatureWriter(features[i], input, found + i, stride, call).AppendParts(parts);
      if (!status.ok()) return At(fmt::format("feature \"{}\"", keys[i]), status);
    }
    return parts;
  }

  std::vector<std::string> keys;
  std::vector<Feature> features;
};

StatusOr<Feature> ReadFeature(const FeatureSpec& spec) {
  Feature feature = {.kind = spec.kind(), .key = spec.key()};
  if (spec.key().empty()) return BadSpec("key is missing");
  if (!FeatureSpec::Kind_IsValid(spec.kind())) return BadSpec("kind is unknown");
  FL_ASSIGN_OR_RETURN(feature.dtype, FromProto(spec.dtype()));
  FL_ASSIGN_OR_RETURN(feature.shape, ShapeFromProto(spec.shape()));
  FL_ASSIGN_OR_RETURN(feature.row_splits_dtype,
                      RowSplitsDTypeFromProto(spec.row_splits_dtype(), DType::kInt32));
  if (feature.dtype != DType::kInt64 && feature.dtype != DType::kFloat32 &&
      feature.dtype != DType::kString) {
    return BadSpec("an Example holds int64, float32 or string, not {}; parse, then cast",
                   NameOf(feature.dtype));
  }
  const bool is_sequence = spec.kind() == FeatureSpec::SEQUENCE;
  if (is_sequence && NumValues(feature.shape) == 0)
    return BadSpec("the shape of a SEQUENCE's items can't be empty");
  if (spec.kind() != FeatureSpec::FIXED_LEN && !is_sequence &&
      (!spec.shape().empty() || spec.has_default_value())) {
    return BadSpec("only a FIXED_LEN or SEQUENCE feature has a shape or a default_value");
  }
  if (spec.has_default_value()) {
    const StatusOr<Column> value = ReadLiteral(spec.default_value(), feature.dtype);
    if (!value.ok()) return At("default_value", value.status());
    if (value->dtype() != feature.dtype ||
        value->layout().total() != (is_sequence ? 1 : NumValues(feature.shape))) {
      return BadSpec("default_value is {} {}, not {} {}", NameOf(value->dtype()),
                     ToString(value->shape(0)), NameOf(feature.dtype),
                     ToString(is_sequence ? Shape() : feature.shape));
    }
    feature.default_value = *value;
  }
  return feature;
}

LeafSpec Infer(const Feature& feature, const PartialShape& examples) {
  if (feature.kind == FeatureSpec::FIXED_LEN || feature.kind == FeatureSpec::SEQUENCE) {
    PartialShape shape =
        feature.kind == FeatureSpec::SEQUENCE ? examples.WithLast(kUnknownSize) : examples;
    for (const int64_t size : feature.shape) shape = shape.WithLast(size);
    return LeafSpec::Dense(feature.dtype, shape);
  }
  const PartialShape shape = examples.WithLast(kUnknownSize);
  if (feature.kind == FeatureSpec::VAR_LEN) return {TensorClass::kSparse, feature.dtype, shape};
  if (examples.is_scalar()) return LeafSpec::Dense(feature.dtype, shape);
  return {TensorClass::kRagged, feature.dtype, shape, 1, feature.row_splits_dtype};
}

StatusOr<Kernel> BuildParseExample(const v1::ParseExample& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(1));
  const Operand& input = context.operands[0];
  if (input.dtype != DType::kString || (input.shape.has_rank() && input.shape.rank() > 1)) {
    return BadSpec("it reads a string or a vector of strings, not {} {}", NameOf(input.dtype),
                   input.shape.ToString());
  }
  if (spec.features().empty()) return BadSpec("features is empty");
  ParseExample parse;
  Kernel kernel = {.row_wise = input.shape.has_rank(), .takes_any_layout = true};
  for (const FeatureSpec& feature_spec : spec.features()) {
    const StatusOr<Feature> feature = ReadFeature(feature_spec);
    if (!feature.ok())
      return At(fmt::format("feature \"{}\"", feature_spec.key()), feature.status());
    if (feature->kind == FeatureSpec::RAGGED && !input.shape.has_rank()) {
      return BadSpec(
          "a ragged feature needs to know whether it reads one string or a vector; ensure the "
          "shape");
    }
    // A sequence's padding depends on the whole batch.
    if (feature->kind == FeatureSpec::SEQUENCE) kernel.row_wise = false;
    parse.keys.push_back(feature_spec.key());
    parse.features.emplace_back(*feature).ignores_lists =
        context.rules.is_imported || spec.is_context();
    kernel.results.push_back({feature_spec.key(), Infer(*feature, input.shape)});
  }
  kernel.run = std::move(parse);
  return kernel;
}

FL_REGISTER(Kernels::Add(BuildParseExample));

}  // namespace
}  // namespace feedline
