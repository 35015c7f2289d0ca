#include <algorithm>

#include "core/kernels/image/targets.h"

namespace feedline {
namespace {

// The operands are the boxes, the labels, the tensors that may have an item for each box, and
// perhaps the image.
struct Sanitizer {
  StatusOr<Columns> operator()(const Call& call) const {
    std::vector<Columns> rows(call.rows);
    for (int64_t row = 0; row < call.rows; ++row) {
      for (const Column& input : call.inputs.first(call.inputs.size() - (canvas ? 1 : 0)))
        rows[row].push_back(input.Row(input.RowFor(row)));
      FL_ASSIGN_OR_RETURN(const std::optional<Size> size, SizeOfCanvas(call.inputs.back(), row));
      FL_RETURN_IF_ERROR(Sanitize(size, rows[row], call.memory));
    }
    FL_ASSIGN_OR_RETURN(Columns outputs, Concatenate(rows, call.results));
    if (canvas) outputs.push_back(call.inputs.back());
    return outputs;
  }

  StatusOr<std::optional<Size>> SizeOfCanvas(const Column& images, int64_t row) const {
    if (!canvas) return std::nullopt;
    const Shape& shape = images.shape(images.RowFor(row));
    FL_RETURN_IF_ERROR(CheckImageShape(*canvas, shape));
    return Movable{Role::kNone, *canvas == Channels::kFirst}.SizeIn(shape);
  }

  Status Sanitize(std::optional<Size> size, Columns& row, Allocator& memory) const {
    const Shape shape = row[0].shape(0);
    FL_RETURN_IF_ERROR(Movable{Role::kBoxes}.Check(shape));
    if (shape.size() != 2 && shape != Shape{0})
      return BadSpec("it takes boxes of [count, 4], not {}. Put it before batch", ToString(shape));
    if (spec.clips()) {
      FL_ASSIGN_OR_RETURN(row[0], DeepCopy(row[0], memory));
      Move(*size).MoveBoxes(row[0].values<float>(0));
    }
    std::vector<int64_t> kept;
    for (int64_t i = 0; i < shape[0]; ++i) {
      if (spec.keeps_all() || IsSound(row[0].data<float>() + 4 * i, size)) kept.push_back(i);
    }
    for (size_t i = 0; i < row.size(); ++i) {
      const Shape& own = row[i].shape(0);
      const bool has_an_item_for_each = !own.empty() && own[0] == shape[0];
      if (!has_an_item_for_each && i <= labels) {
        return BadData(
            "there are {} boxes, but labels of the shape {}. Beside boxes, a vector must have an "
            "item for each; leave other vectors out of the call",
            shape[0], ToString(own));
      }
      if (!has_an_item_for_each || std::ssize(kept) == shape[0]) continue;
      FL_ASSIGN_OR_RETURN(row[i], KeepItems(row[i], kept, memory));
    }
    return OkStatus();
  }

  bool IsSound(const float* box, std::optional<Size> size) const {
    const float width = box[2] - box[0];
    const float height = box[3] - box[1];
    const bool is_inside =
        !size || (box[0] >= 0 && box[1] >= 0 && box[2] <= static_cast<float>(size->width) &&
                  box[3] <= static_cast<float>(size->height));
    return is_inside && width > 0 && height > 0 && std::min(width, height) >= spec.min_size() &&
           width * height >= spec.min_area();
  }

  static StatusOr<Column> KeepItems(const Column& row, const std::vector<int64_t>& kept,
                                    Allocator& memory) {
    Shape shape = row.shape(0);
    const int64_t item_bytes = row.layout().size(0) / shape[0] * SizeOf(row.dtype());
    shape[0] = std::ssize(kept);
    FL_ASSIGN_OR_RETURN(Column fewer, Column::Allocate(row.dtype(), Layout(1, shape), memory));
    char* to = fewer.bytes();
    for (const int64_t item : kept)
      to = std::copy_n(row.bytes() + item * item_bytes, item_bytes, to);
    fewer.KeepAlive(row.buffer());
    return fewer;
  }

  v1::SanitizeBoxes spec;
  size_t labels;
  // Where the image has its channels, if there is one.
  std::optional<Channels> canvas;
};

struct SanitizedOperands {
  SanitizedOperands(const v1::SanitizeBoxes& spec, const KernelContext& context) {
    bool has_clip = false;
    for (size_t i = 0; i < context.operands.size(); ++i) {
      const LeafSpec& leaf = context.operands[i].leaf;
      const Role role = leaf.hints.role;
      const auto has_rank = [&](size_t rank) {
        return leaf.shape.has_rank() && leaf.shape.rank() == rank;
      };
      has_clip = has_clip || role == Role::kClip;
      if (role == Role::kBoxes) {
        boxes.push_back(i);
      } else if (role == Role::kLabels ||
                 (role == Role::kNone && spec.vectors_are_labels() && has_rank(1))) {
        labels.push_back(i);
      } else if (has_rank(3) && (role == Role::kKeypoints || MovableOf(context, i).is_planar)) {
        stacks.push_back(i);
      } else if (IsImage(context, i)) {
        images.push_back(i);
      }
    }
    // Their first axis then counts the frames.
    if (has_clip) stacks.clear();
  }

  std::vector<size_t> boxes;
  std::vector<size_t> labels;
  // Masks and keypoints that may have an item for each box.
  std::vector<size_t> stacks;
  std::vector<size_t> images;
};

StatusOr<Kernel> BuildSanitizeBoxes(const v1::SanitizeBoxes& spec, KernelContext& context) {
  FL_RETURN_IF_ERROR(CheckWithin("min_size", spec.min_size(), kLengths));
  FL_RETURN_IF_ERROR(CheckWithin("min_area", spec.min_area(), {0, 1e12}));
  const SanitizedOperands found(spec, context);
  Kernel kernel = {.replaces = std::vector<size_t>(),
                   .takes_any_layout = true,
                   .composites = Kernel::Composites::kWhole};
  if (spec.only_with_labels() && (found.boxes.empty() || found.labels.empty())) return kernel;
  if (found.boxes.size() != 1) {
    return BadSpec(
        "it takes one set of boxes with their labels, not {}. Wrap boxes in fl.image.Boxes",
        found.boxes.size());
  }
  FL_RETURN_IF_ERROR(context.ExpectType(found.boxes[0], DType::kFloat32, "boxes"));
  std::vector<size_t>& taken = *kernel.replaces = found.boxes;
  taken.insert(taken.end(), found.labels.begin(), found.labels.end());
  taken.insert(taken.end(), found.stacks.begin(), found.stacks.end());
  for (const size_t i : taken) {
    LeafSpec leaf = context.operands[i].leaf;
    if (leaf.shape.has_rank() && leaf.shape.rank() > 0 && !spec.keeps_all())
      leaf.shape = leaf.shape.WithoutFirst().WithFirst(kUnknownSize);
    kernel.results.push_back({"", leaf});
  }
  Sanitizer sanitizer = {spec, found.labels.size()};
  // After a geometric step the boxes are inside the image, so it need not be read.
  if (!found.images.empty() && (spec.clips() || !spec.only_with_labels())) {
    const LeafSpec& image = context.operands[found.images[0]].leaf;
    sanitizer.canvas = ChannelsFor(image.hints.has_channels_first);
    taken.push_back(found.images[0]);
    kernel.results.push_back({"", image});
  } else if (spec.clips()) {
    return NoImage();
  }
  for (const Kernel::Result& result : kernel.results) {
    if (result.spec.parts() != 1)
      return BadSpec("it can't take a {}. Put it before batch", NameOf(result.spec.tensor_class));
  }
  kernel.run = std::move(sanitizer);
  return kernel;
}

FL_REGISTER(Kernels::Add(BuildSanitizeBoxes));

}  // namespace
}  // namespace feedline
