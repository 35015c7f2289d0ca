// Decodes images whose pixels are class numbers.
#include "core/base/shared_loops.h"
#include "core/formats/images/masks.h"
#include "core/kernels/image/decode_image.h"
#include "core/tensor/spec_proto.h"

namespace feedline {
namespace {

struct MaskDecoder {
  StatusOr<Columns> operator()(const Call& call) const {
    Columns masks(call.rows);
    FL_RETURN_IF_ERROR(ForEachAmongWorkers(call.rows, [&](int64_t row) -> Status {
      FL_ASSIGN_OR_RETURN(const std::string_view bytes, ImageBytes(call.inputs[0], row));
      FL_ASSIGN_OR_RETURN(masks[row], DecodeClassNumbers(bytes, options, dtype, call.memory));
      return OkStatus();
    }));
    FL_ASSIGN_OR_RETURN(const Column joined, Concatenate(masks, call.results));
    return Columns{joined};
  }

  ImageOptions options;
  DType dtype;
};

StatusOr<Kernel> BuildDecodeMask(const v1::DecodeMask& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(context.ExpectOperands(1));
  FL_RETURN_IF_ERROR(context.ExpectType(0, DType::kString, "the mask's bytes"));
  if (!context.operands[0].shape.IsCompatibleWith(PartialShape::Scalar())) {
    return BadSpec("it reads one string, not the shape {}. Decode before batching",
                   context.operands[0].shape.ToString());
  }
  FL_ASSIGN_OR_RETURN(const DType dtype, FromProto(spec.dtype(), DType::kUInt8));
  if (!IsInteger(dtype)) return BadSpec("dtype is {}; use an integer type", NameOf(dtype));
  const int64_t max_pixels = spec.has_max_pixels() ? spec.max_pixels() : kDefaultMaxPixels;
  if (max_pixels < 1) return BadSpec("max_pixels is {}; use 1 or more", max_pixels);
  const ImageOptions options = {.exif_orientation = spec.exif_orientation(),
                                .max_pixels = max_pixels};
  Kernel kernel = {.results = DenseResult(dtype, PartialShape::OfRank(2)),
                   .run = MaskDecoder{options, dtype},
                   .costly = true};
  kernel.results[0].spec.hints.role = Role::kMask;
  return kernel;
}

FL_REGISTER(Kernels::Add(BuildDecodeMask));

}  // namespace
}  // namespace feedline
