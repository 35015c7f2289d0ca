#include "core/tensor/spec_proto.h"

#include <set>

namespace feedline {
namespace {

Status CheckKeys(const Structure& structure) {
  const bool is_dict = structure.kind == Structure::Kind::kDict;
  const bool has_keys = is_dict || structure.kind == Structure::Kind::kNamedTuple;
  const auto& keys = structure.keys;
  if (keys.size() != (has_keys ? structure.items.size() : 0)) {
    return BadSpec(
        "structure has {} keys for {} items; a DICT or NAMED_TUPLE has one for each, others none",
        keys.size(), structure.items.size());
  }
  std::set<std::string_view> seen;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!seen.insert(keys[i]).second) {
      return BadSpec("structure has the key \"{}\" twice", keys[i]);
    }
    if (is_dict && i > 0 && keys[i] < keys[i - 1]) {
      return BadSpec(
          "structure lists \"{}\" before \"{}\"; give a dict's keys, and its leaves, in sorted "
          "order",
          keys[i - 1], keys[i]);
    }
  }
  return OkStatus();
}

StatusOr<Structure> ReadStructure(const v1::Structure& proto) {
  if (!v1::Structure::Kind_IsValid(proto.kind())) {
    return BadSpec("structure has the unknown kind {}", static_cast<int>(proto.kind()));
  }
  Structure structure = {.kind = static_cast<Structure::Kind>(proto.kind()),
                         .keys = {proto.keys().begin(), proto.keys().end()}};
  if (structure.kind == Structure::Kind::kNamedTuple) structure.type_name = proto.type_name();
  for (const v1::Structure& item : proto.items()) {
    FL_ASSIGN_OR_RETURN(structure.items.emplace_back(), ReadStructure(item));
  }
  if (structure.items.empty()) structure.items.resize(structure.keys.size());
  if (structure.kind == Structure::Kind::kLeaf && !structure.items.empty()) {
    return BadSpec("structure has items but no kind; set TUPLE, NAMED_TUPLE or DICT");
  }
  FL_RETURN_IF_ERROR(CheckKeys(structure));
  return structure;
}

void WriteStructure(const Structure& structure, v1::Structure& proto) {
  proto.set_kind(static_cast<v1::Structure::Kind>(structure.kind));
  proto.mutable_keys()->Add(structure.keys.begin(), structure.keys.end());
  proto.set_type_name(structure.type_name);
  for (const Structure& item : structure.items) WriteStructure(item, *proto.add_items());
}

}  // namespace

StatusOr<DType> FromProto(v1::DType dtype) {
  if (dtype == v1::DTYPE_UNSPECIFIED) return BadSpec("dtype is missing");
  if (!v1::DType_IsValid(dtype)) return BadSpec("dtype {} is unknown", static_cast<int>(dtype));
  return static_cast<DType>(dtype);
}

StatusOr<DType> FromProto(v1::DType dtype, DType if_unspecified) {
  return dtype == v1::DTYPE_UNSPECIFIED ? if_unspecified : FromProto(dtype);
}

StatusOr<DType> RowSplitsDTypeFromProto(v1::DType dtype, DType if_unspecified) {
  if (dtype != v1::DTYPE_UNSPECIFIED && dtype != v1::INT32 && dtype != v1::INT64) {
    return BadSpec("row_splits_dtype must be INT32 or INT64");
  }
  return FromProto(dtype, if_unspecified);
}

StatusOr<PartialShape> FromProto(const v1::Shape& shape) {
  if (shape.unknown_rank()) {
    if (!shape.dims().empty()) return BadSpec("a shape of unknown rank has no dims");
    return PartialShape();
  }
  for (const int64_t size : shape.dims()) {
    if (size < kUnknownSize) {
      return BadSpec("shape has the size {}; use 0 or more, or -1 for unknown", size);
    }
  }
  return PartialShape(Shape(shape.dims().begin(), shape.dims().end()));
}

StatusOr<Shape> ShapeFromProto(const google::protobuf::RepeatedField<int64_t>& dims) {
  return CheckedShape({dims.data(), static_cast<size_t>(dims.size())});
}

StatusOr<Structure> FromProto(const v1::Structure& structure, size_t leaves) {
  FL_ASSIGN_OR_RETURN(Structure read, ReadStructure(structure));
  if (read.CountLeaves() != leaves) {
    return BadSpec("structure has {} leaves for {} values", read.CountLeaves(), leaves);
  }
  return read;
}

StatusOr<ElementSpec> FromProto(const v1::ElementSpec& spec) {
  ElementSpec element;
  FL_ASSIGN_OR_RETURN(element.structure, FromProto(spec.structure(), spec.leaves().size()));
  for (const v1::LeafSpec& proto : spec.leaves()) {
    if (!v1::TensorClass_IsValid(proto.tensor_class()) || proto.ragged_rank() < 0) {
      return BadSpec("a leaf has an unknown class or a negative ragged rank");
    }
    LeafSpec& leaf = element.leaves.emplace_back();
    leaf.tensor_class = static_cast<TensorClass>(proto.tensor_class());
    leaf.ragged_rank = proto.ragged_rank();
    // A later daemon may know more roles.
    if (v1::TensorRole::Kind_IsValid(proto.role()))
      leaf.hints.role = static_cast<Role>(proto.role());
    FL_ASSIGN_OR_RETURN(leaf.dtype, FromProto(proto.dtype()));
    FL_ASSIGN_OR_RETURN(leaf.shape, FromProto(proto.shape()));
    FL_ASSIGN_OR_RETURN(leaf.index_dtype,
                        RowSplitsDTypeFromProto(proto.row_splits_dtype(), DType::kInt64));
  }
  return element;
}

v1::Shape ToProto(const PartialShape& shape) {
  v1::Shape proto;
  proto.set_unknown_rank(!shape.has_rank());
  if (shape.has_rank()) proto.mutable_dims()->Add(shape.dims().begin(), shape.dims().end());
  return proto;
}

v1::ElementSpec ToProto(const ElementSpec& spec) {
  v1::ElementSpec proto;
  WriteStructure(spec.structure, *proto.mutable_structure());
  for (const LeafSpec& leaf : spec.leaves) {
    v1::LeafSpec& out = *proto.add_leaves();
    out.set_tensor_class(static_cast<v1::TensorClass>(leaf.tensor_class));
    out.set_dtype(ToProto(leaf.dtype));
    out.set_window(leaf.window);
    out.set_role(static_cast<v1::TensorRole::Kind>(leaf.hints.role));
    *out.mutable_shape() = ToProto(leaf.shape);
    if (leaf.tensor_class == TensorClass::kRagged) {
      out.set_ragged_rank(leaf.ragged_rank);
      out.set_row_splits_dtype(ToProto(leaf.index_dtype));
    }
  }
  return proto;
}

}  // namespace feedline
