#include <algorithm>
#include <optional>

#include "core/base/endian.h"
#include "core/kernels/framework/kernel.h"
#include "core/tensor/spec_proto.h"
#include "feedline/v1/function.pb.h"

namespace feedline {
namespace {

// A result is as a rule in no cache, and each short copy would wait for its part to be fetched.
constexpr int64_t kFetchAheadBytes = 8192;
constexpr int64_t kCacheLineBytes = 64;

struct DecodeRaw {
  StatusOr<Columns> operator()(const Call& call) const {
    const Column& input = call.inputs[0];
    FL_ASSIGN_OR_RETURN(Layout layout, OutputLayout(input));
    const StatusOr<Column> allocated = Column::Allocate(dtype, std::move(layout), call.results);
    if (!allocated.ok()) return At(fixed_length ? "fixed_length" : "", allocated.status());
    const Column& output = *allocated;
    char* const start = output.bytes();
    const int64_t total = output.layout().total() * SizeOf(dtype);
    char* out = start;
    int64_t fetched = 0;
    for (const std::string_view bytes : input.all_values<std::string_view>()) {
      const int64_t size = DecodedSize(bytes);
      const int64_t wanted = std::min(out - start + kFetchAheadBytes, total);
      for (fetched = std::max(fetched, out - start); fetched < wanted; fetched += kCacheLineBytes)
        __builtin_prefetch(start + fetched, /*for_writing=*/1);
      const int64_t present = std::min(size, std::ssize(bytes));
      out = std::fill_n(std::copy_n(bytes.data(), present, out), size - present, '\0');
    }
    if (big_endian) SwapBytes(output.bytes(), out - output.bytes(), SizeOf(dtype));
    if (dtype == DType::kBool) std::copy(output.bytes(), out, output.data<bool>());
    return Columns{output};
  }

  int64_t DecodedSize(std::string_view bytes) const { return fixed_length.value_or(bytes.size()); }

  StatusOr<Shape> RowShape(const Column& input, int64_t row) const {
    const auto strings = input.values<std::string_view>(row);
    const int64_t size = DecodedSize(strings.empty() ? "" : strings[0]);
    for (const std::string_view bytes : strings) {
      if (DecodedSize(bytes) == size) continue;
      return BadData("the strings differ in length ({} and {} bytes); set fixed_length", size,
                     bytes.size());
    }
    if (size % SizeOf(dtype) != 0) {
      return BadData("a string of {} bytes is not a whole number of {} values", size,
                     NameOf(dtype));
    }
    Shape shape = input.shape(row);
    shape.push_back(size / SizeOf(dtype));
    return shape;
  }

  StatusOr<Layout> OutputLayout(const Column& input) const {
    const auto strings = input.all_values<std::string_view>();
    const bool is_uniform =
        input.layout().is_uniform() &&
        std::all_of(strings.begin(), strings.end(), [&](std::string_view bytes) {
          return DecodedSize(bytes) == DecodedSize(strings[0]);
        });
    std::vector<Shape> shapes(is_uniform ? 1 : input.rows());
    for (int64_t row = 0; row < std::ssize(shapes); ++row) {
      FL_ASSIGN_OR_RETURN(shapes[row], RowShape(input, row));
    }
    return is_uniform ? Layout(input.rows(), shapes[0]) : Layout(std::move(shapes));
  }

  DType dtype;
  bool big_endian;
  std::optional<int64_t> fixed_length;
};

StatusOr<Kernel> BuildDecodeRaw(const v1::DecodeRaw& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(1));
  const Operand& input = context.operands[0];
  FL_ASSIGN_OR_RETURN(const DType dtype, FromProto(spec.dtype()));
  if (input.dtype != DType::kString)
    return BadSpec("it reads strings, not {}", NameOf(input.dtype));
  if (dtype == DType::kString) return BadSpec("dtype must be a number or bool");
  DecodeRaw decode = {dtype, spec.big_endian()};
  if (spec.has_fixed_length()) {
    if (spec.fixed_length() < 1 || spec.fixed_length() % SizeOf(dtype) != 0) {
      return BadSpec("fixed_length is {}; use a positive multiple of {}", spec.fixed_length(),
                     SizeOf(dtype));
    }
    decode.fixed_length = spec.fixed_length();
  }
  const int64_t length = decode.fixed_length ? *decode.fixed_length / SizeOf(dtype) : kUnknownSize;
  return Kernel{.results = DenseResult(dtype, input.shape.WithLast(length)),
                .run = decode,
                .row_wise = input.shape.has_rank(),
                .takes_any_layout = true};
}

FL_REGISTER(Kernels::Add(BuildDecodeRaw));

}  // namespace
}  // namespace feedline
