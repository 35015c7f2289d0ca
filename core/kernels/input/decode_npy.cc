// Reads an array from the bytes of a .npy file.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/base/endian.h"
#include "core/base/shared_loops.h"
#include "core/formats/records/array.h"
#include "core/kernels/framework/kernel.h"
#include "core/tensor/copy.h"
#include "core/tensor/spec_proto.h"
#include "feedline/v1/function.pb.h"

namespace feedline {
namespace {

// Holds every value of every dtype exactly.
using AnyNumber = long double;

// Writes the array's values in row-major order and in the machine's byte order.
void CopyNpyValues(const ArrayHeader& header, std::string_view values, char* out) {
  if (values.empty()) return;
  const int64_t width = SizeOf(header.dtype);
  if (header.is_fortran) {
    Shape steps = StepsOf(Shape(header.shape.rbegin(), header.shape.rend()));
    std::reverse(steps.begin(), steps.end());
    CopyBox(header.shape, width, values.data(), steps, out, StepsOf(header.shape));
  } else {
    std::copy(values.begin(), values.end(), out);
  }
  if (header.big_endian) SwapBytes(out, std::ssize(values), width);
  if (header.dtype == DType::kBool)
    std::transform(out, out + values.size(), out, [](char byte) { return byte != 0; });
}

// A float may be rounded, but not to infinity. An integer must stay as it is.
template <typename T>
bool StoreExactly(AnyNumber value, T& out) {
  if constexpr (std::is_integral_v<T>) {
    const bool is_in_range =
        value >= std::numeric_limits<T>::min() && value <= std::numeric_limits<T>::max();
    out = is_in_range ? static_cast<T>(value) : T();
    return is_in_range && out == value;
  } else {
    const auto rounded = Convert<T>(value);
    out = rounded;
    return !std::isinf(static_cast<Computed<T>>(rounded)) || std::isinf(value);
  }
}

Status ConvertNpyValues(const Column& from, const Column& to) {
  constexpr int64_t kAtOnce = 256;
  std::array<AnyNumber, kAtOnce> numbers;
  for (int64_t first = 0; first < from.layout().total(); first += kAtOnce) {
    const int64_t count = std::min(kAtOnce, from.layout().total() - first);
    VisitDType(from.dtype(), [&]<typename T>(T) {
      for (int64_t i = 0; i < count; ++i)
        numbers[i] = Convert<AnyNumber>(from.data<T>()[first + i]);
    });
    const int64_t stored = VisitDType(to.dtype(), [&]<typename T>(T) {
      int64_t i = 0;
      while (i < count && StoreExactly(numbers[i], to.data<T>()[first + i])) ++i;
      return i;
    });
    if (stored == count) continue;
    return BadSpec("the array has the value {}, which {} can't hold. Ask for {}",
                   static_cast<double>(numbers[stored]), NameOf(to.dtype()), NameOf(from.dtype()));
  }
  return OkStatus();
}

struct NpyDecoder {
  StatusOr<Columns> operator()(const Call& call) const {
    const Column& input = call.inputs[0];
    std::vector<ArrayHeader> headers;
    std::vector<Shape> shapes;
    for (int64_t row = 0; row < call.rows; ++row) {
      if (!input.shape(row).empty()) return NotOneString(ToString(input.shape(row)));
      FL_ASSIGN_OR_RETURN(headers.emplace_back(), ReadHeader(*input.data<std::string_view>(row)));
      shapes.push_back(headers.back().shape);
    }
    FL_ASSIGN_OR_RETURN(const Column output,
                        Column::Allocate(dtype, Layout(std::move(shapes)), call.results));
    FL_RETURN_IF_ERROR(ForEachAmongWorkers(call.rows, [&](int64_t row) -> Status {
      const ArrayHeader& header = headers[row];
      const std::string_view values = input.data<std::string_view>(row)->substr(header.data_offset);
      if (header.dtype == dtype) {
        CopyNpyValues(header, values, output.bytes(row));
        return OkStatus();
      }
      FL_ASSIGN_OR_RETURN(const Column stored,
                          Column::Allocate(header.dtype, Layout(1, header.shape), call.memory));
      CopyNpyValues(header, values, stored.bytes());
      return ConvertNpyValues(stored, output.Row(row));
    }));
    return Columns{output};
  }

  StatusOr<ArrayHeader> ReadHeader(std::string_view bytes) const {
    FL_ASSIGN_OR_RETURN(ArrayHeader header, ParseNpy(bytes));
    if (header.dtype != dtype && !converts) {
      return BadSpec("the array is {}, not {}. Ask for that dtype, or pass convert=True",
                     NameOf(header.dtype), NameOf(dtype));
    }
    if (shape.IsCompatibleWith(PartialShape(header.shape))) return header;
    return BadData("the array has the shape {}, not {}", ToString(header.shape), shape.ToString());
  }

  static Status NotOneString(const std::string& shape) {
    return BadSpec("it reads one string, not the shape {}. Decode before batching", shape);
  }

  DType dtype;
  PartialShape shape;
  bool converts;
};

StatusOr<Kernel> BuildDecodeNpy(const v1::DecodeNpy& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(1));
  FL_RETURN_IF_ERROR(context.ExpectType(0, DType::kString, "the array's bytes"));
  if (!context.operands[0].shape.IsCompatibleWith(PartialShape::Scalar()))
    return NpyDecoder::NotOneString(context.operands[0].shape.ToString());
  FL_ASSIGN_OR_RETURN(const DType dtype, FromProto(spec.dtype()));
  if (dtype == DType::kString) return BadSpec("dtype must be a number or bool");
  PartialShape shape;
  if (spec.has_shape()) {
    FL_ASSIGN_OR_RETURN(shape, FromProto(spec.shape()));
  }
  return Kernel{.results = DenseResult(dtype, shape),
                .run = NpyDecoder{dtype, shape, spec.converts()}};
}

FL_REGISTER(Kernels::Add(BuildDecodeNpy));

}  // namespace
}  // namespace feedline
