#include "core/kernels/audio/signals.h"

#include "core/base/shared_loops.h"
#include "core/formats/audio/recording.h"

namespace feedline {

Status SignalKind::Check(const PartialShape& shape) const {
  if (!shape.has_rank() || shape.rank() >= rank) return OkStatus();
  return BadData("the shape {} has too few axes for a {}", shape.ToString(), name);
}

Status SignalKind::Expect(const KernelContext& context) const {
  FL_RETURN_IF_ERROR(context.ExpectOperands(1));
  FL_RETURN_IF_ERROR(context.ExpectType(0, DType::kFloat32, fmt::format("the {}", name)));
  return Check(context.operands[0].shape);
}

StatusOr<Columns> MapSignals(
    const Call& call, SignalKind kind,
    absl::FunctionRef<StatusOr<Shape>(int64_t row, const Shape& signal)> result_shape,
    absl::FunctionRef<Status(const Signal&)> fill) {
  const Column& input = call.inputs[0];
  std::vector<Shape> shapes;
  for (int64_t row = 0; row < call.rows; ++row) {
    const Shape& whole = input.shape(input.RowFor(row));
    FL_RETURN_IF_ERROR(kind.Check(PartialShape(whole)));
    FL_ASSIGN_OR_RETURN(const Shape last,
                        result_shape(row, Shape(whole.end() - kind.rank, whole.end())));
    FL_ASSIGN_OR_RETURN(shapes.emplace_back(),
                        CheckedShape(WithSignalShape(PartialShape(whole), kind, last).dims()));
  }
  FL_ASSIGN_OR_RETURN(const Column output,
                      Column::Allocate(DType::kFloat32, Layout(std::move(shapes)), call.results));
  FL_RETURN_IF_ERROR(ForEachAmongWorkers(call.rows, [&](int64_t row) {
    const std::span<const float> in = input.values<const float>(input.RowFor(row));
    const std::span<float> out = output.values<float>(row);
    if (out.empty()) return OkStatus();
    const std::span<const int64_t> whole = input.shape(input.RowFor(row));
    const int64_t count = NumValues(whole.first(whole.size() - kind.rank));
    const size_t in_size = in.size() / count;
    const size_t out_size = out.size() / count;
    return ForEachAmongWorkers(count, [&](int64_t number) {
      return fill({row, number, whole.last(kind.rank), in.subspan(number * in_size, in_size),
                   out.subspan(number * out_size, out_size)});
    });
  }));
  return Columns{output};
}

PartialShape WithSignalShape(const PartialShape& shape, SignalKind kind, const Shape& last) {
  if (!shape.has_rank()) return shape;
  Shape dims(shape.dims().begin(), shape.dims().end() - kind.rank);
  dims.insert(dims.end(), last.begin(), last.end());
  return PartialShape(std::move(dims));
}

Status CheckField(std::string_view field, double value, double least, double most) {
  if (value >= least && value <= most) return OkStatus();
  return BadSpec("{} is {}; use a number from {} to {}", field, value, least, most);
}

Status CheckSampleRate(std::string_view field, int rate) {
  return CheckField(field, rate, kMinSampleRate, kMaxSampleRate);
}

}  // namespace feedline
