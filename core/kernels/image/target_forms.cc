// The mark kernel, which makes a tensor a target, and convert_targets, which gives targets the form
// that a model takes.
#include "core/kernels/image/targets.h"
#include "core/tensor/indices.h"
#include "feedline/v1/function.pb.h"

namespace feedline {
namespace {

// A table holds an image's boxes as a list of lists.
StatusOr<Columns> BoxesOfLists(const Call& call) {
  const Column& splits = call.inputs[0];
  const Column& values = call.inputs[1];
  std::vector<Shape> shapes;
  for (int64_t row = 0; row < call.rows; ++row) {
    const Shape starts = IntegersIn(splits, splits.RowFor(row));
    for (size_t i = 1; i < starts.size(); ++i) {
      if (const int64_t size = starts[i] - starts[i - 1]; size != 4)
        return BadData("a box must have 4 numbers, not {}", size);
    }
    shapes.push_back({values.layout().size(values.RowFor(row)) / 4, 4});
  }
  FL_ASSIGN_OR_RETURN(const Column all,
                      values.rows() == call.rows ? values : Tile(values, call.rows, call.memory));
  return Columns{all.Relabeled(Layout(std::move(shapes)))};
}

StatusOr<Kernel> BuildMark(const v1::Mark& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(1));
  if (!v1::TensorRole::Kind_IsValid(spec.role())) return BadSpec("role is unknown");
  const auto role = static_cast<Role>(spec.role());
  LeafSpec& leaf = context.operands[0].leaf;
  if (leaf.dtype == DType::kString && role != Role::kLabels && role != Role::kNone) {
    return BadSpec("it takes numbers, not strings{}",
                   role == Role::kMask ? ". Use decode_mask first" : "");
  }
  if (role == Role::kBoxes && leaf.ragged_rank == 1 && leaf.shape.has_rank() &&
      leaf.shape.rank() == 2) {
    Kernel kernel = {.results = DenseResult(leaf.dtype, PartialShape({kUnknownSize, 4})),
                     .run = BoxesOfLists,
                     .takes_any_layout = true,
                     .composites = Kernel::Composites::kWhole};
    kernel.results[0].spec.hints.role = role;
    return kernel;
  }
  leaf.hints.role = role;
  if (role != Role::kNone && role != Role::kLabels && leaf.shape.has_rank() &&
      !leaf.hints.has_channels_first)
    FL_RETURN_IF_ERROR(MovableOf(context, 0).Check(leaf.shape.dims()));
  return Kernel{
      .results = {{"", leaf}},
      .replaces = std::vector<size_t>{0},
      .run = [](const Call& call) { return Columns(call.inputs.begin(), call.inputs.end()); },
      .row_wise = true,
      .takes_any_layout = true,
      .composites = Kernel::Composites::kWhole,
      .relabels = leaf.is_dense()};
}

StatusOr<Columns> ConvertBoxes(v1::ConvertTargets::BoxFormat format, const Call& call) {
  const Column& input = call.inputs[0];
  for (int64_t row = 0; row < input.rows(); ++row)
    FL_RETURN_IF_ERROR(Movable{Role::kBoxes}.Check(input.shape(row)));
  FL_ASSIGN_OR_RETURN(const Column output,
                      Column::Allocate(DType::kFloat32, input.layout(), call.results));
  const std::span<float> corners = input.all_values<float>();
  for (size_t first = 0; first < corners.size(); first += 4) {
    for (const size_t i : {first, first + 1}) {
      const float size = corners[i + 2] - corners[i];
      output.data<float>()[i] =
          format == v1::ConvertTargets::XYWH ? corners[i] : corners[i] + size / 2;
      output.data<float>()[i + 2] = size;
    }
  }
  return Columns{output};
}

StatusOr<Kernel> BuildConvertTargets(const v1::ConvertTargets& spec, KernelContext& context) {
  if (!v1::ConvertTargets::BoxFormat_IsValid(spec.box_format()))
    return BadSpec("box_format is unknown");
  Kernel kernel = {.replaces = std::vector<size_t>(), .row_wise = true, .takes_any_layout = true};
  std::vector<std::function<StatusOr<Columns>(const Call&)>> conversions;
  for (size_t i = 0; i < context.operands.size(); ++i) {
    LeafSpec leaf = context.operands[i].leaf;
    if (leaf.hints.role == Role::kMask && spec.mask_dtype() != v1::DTYPE_UNSPECIFIED) {
      v1::Cast cast;
      cast.set_dtype(spec.mask_dtype());
      KernelContext own = {.operands = {context.operands[i]}};
      FL_ASSIGN_OR_RETURN(const Kernel casting, Kernels::Call(cast, own));
      leaf.dtype = casting.results[0].spec.dtype;
      conversions.push_back(casting.run);
    } else if (leaf.hints.role == Role::kBoxes && spec.box_format() != v1::ConvertTargets::XYXY) {
      FL_RETURN_IF_ERROR(context.ExpectType(i, DType::kFloat32, "boxes"));
      leaf.hints.role = Role::kNone;
      conversions.emplace_back(std::bind_front(ConvertBoxes, spec.box_format()));
    } else {
      continue;
    }
    kernel.replaces->push_back(i);
    kernel.results.push_back({"", leaf});
  }
  kernel.run = [conversions](const Call& call) -> StatusOr<Columns> {
    Columns outputs;
    for (size_t i = 0; i < conversions.size(); ++i) {
      Call own = call;
      own.inputs = call.inputs.subspan(i, 1);
      FL_ASSIGN_OR_RETURN(const Columns converted, conversions[i](own));
      outputs.push_back(converted[0]);
    }
    return outputs;
  };
  return kernel;
}

FL_REGISTER(Kernels::Add(BuildMark) && Kernels::Add(BuildConvertTargets));

}  // namespace
}  // namespace feedline
