#include "core/formats/coco/targets.h"

#include <algorithm>

#include "core/base/interruption.h"
#include "core/base/shared_loops.h"
#include "core/formats/coco/segmentation.h"

namespace feedline {
namespace {

using Object = CocoExample::Object;

// For one semantic mask, whose own size does not limit the work of drawing it.
constexpr int64_t kMaxDrawnPixels = int64_t{1} << 32;

Status InAnnotation(const CocoImage& image, const CocoAnnotation& annotation,
                    const Status& status) {
  if (status.ok()) return status;
  return At(fmt::format("the annotation of {} at byte {}", Printable(image.file_name, 200),
                        annotation.offset),
            status);
}

// Fails if the annotation has a fault of that kind, or a worse one.
Status CheckFault(const CocoAnnotation& annotation, CocoAnnotation::Fault least) {
  return annotation.fault >= least ? BadData("{}", annotation.text()) : OkStatus();
}

StatusOr<Coverage> CoverageOf(const CocoImage& image, const CocoAnnotation& annotation,
                              Allocator& memory) {
  FL_RETURN_IF_ERROR(Interruption::Check());
  FL_RETURN_IF_ERROR(CheckFault(annotation, CocoAnnotation::Fault::kInSegmentation));
  if (annotation.segmentation().empty()) {
    return BadData(
        "it has no `segmentation`, so its mask is unknown. Use a map that reads no masks, or pass "
        "over such images with on_damage");
  }
  return FindCoverage(annotation.segmentation(), image.height, image.width, memory.Private());
}

// Left, top, width and height. Without a `bbox`, they are those of the mask.
StatusOr<std::array<float, 4>> BoxOf(const CocoImage& image, const CocoAnnotation& annotation,
                                     Allocator& memory) {
  if (annotation.has_box) return annotation.box;
  if (annotation.segmentation().empty()) return BadData("it has no `bbox`");
  FL_ASSIGN_OR_RETURN(const Coverage coverage, CoverageOf(image, annotation, memory));
  if (coverage.runs.empty()) return std::array<float, 4>{};
  const int64_t left = coverage.runs.front().begin / image.height;
  const int64_t right = DivideRoundingUp(coverage.runs.back().end, image.height);
  int64_t top = image.height;
  int64_t bottom = 0;
  coverage.ForEachPiece([&](int64_t /*x*/, int64_t begin, int64_t end) {
    top = std::min(top, begin);
    bottom = std::max(bottom, end);
  });
  return std::array{static_cast<float>(left), static_cast<float>(top),
                    static_cast<float>(right - left), static_cast<float>(bottom - top)};
}

// Makes rows of [objects, ...item], where `write(image, object, out)` gives each object's values.
template <typename T, typename Write>
StatusOr<Column> PerObject(CocoExamples examples, DType dtype, const Shape& item, Allocator& memory,
                           const Write& write) {
  std::vector<Shape> shapes;
  for (const CocoExample& example : examples)
    shapes.push_back(Prepend(std::ssize(example.objects), item));
  FL_ASSIGN_OR_RETURN(const Column column,
                      Column::Allocate(dtype, Layout(std::move(shapes)), memory));
  T* out = column.data<T>();
  for (const CocoExample& example : examples) {
    for (const Object& object : example.objects) {
      Status status = CheckFault(*object.annotation, CocoAnnotation::Fault::kElsewhere);
      if (status.ok()) status = write(*example.image, object, out);
      FL_RETURN_IF_ERROR(InAnnotation(*example.image, *object.annotation, status));
      out += NumValues(item);
    }
  }
  return column;
}

// Makes rows of [height, width], with one such for each object if `per_object`.
StatusOr<Column> AllocateMasks(CocoExamples examples, DType dtype, bool per_object,
                               Allocator& memory) {
  std::vector<Shape> shapes;
  for (const CocoExample& example : examples) {
    const CocoImage& image = *example.image;
    if (const Status status = CheckMaskSize(image.height, image.width); !status.ok())
      return At(fmt::format("the mask of {}", Printable(image.file_name, 200)), status);
    const Shape size = {image.height, image.width};
    shapes.push_back(per_object ? Prepend(std::ssize(example.objects), size) : size);
  }
  return Column::Allocate(dtype, Layout(std::move(shapes)), memory);
}

// Calls `visit` with the index of each covered pixel in a mask of that width.
template <typename Visit>
void ForEachCoveredPixel(const Coverage& coverage, int64_t width, const Visit& visit) {
  coverage.ForEachPiece([&](int64_t x, int64_t top, int64_t bottom) {
    for (int64_t y = top; y < bottom; ++y) visit(y * width + x);
  });
}

template <typename T>
Status DrawSemanticMask(const CocoExample& example, const SemanticValues& values,
                        std::span<T> pixels, Allocator& memory) {
  const CocoImage& image = *example.image;
  struct Layer {
    Coverage coverage;
    int64_t area;
    T label;
  };
  std::vector<Layer> layers;
  int64_t drawn = 0;
  for (const Object& object : example.objects) {
    StatusOr<Coverage> coverage = CoverageOf(image, *object.annotation, memory);
    FL_RETURN_IF_ERROR(InAnnotation(image, *object.annotation, coverage.status()));
    const int64_t area = coverage->Area();
    if (drawn += area; drawn > kMaxDrawnPixels) {
      return BadData("the objects of {} have more than {} pixels between them",
                     Printable(image.file_name, 200), kMaxDrawnPixels);
    }
    layers.push_back({*std::move(coverage), area, static_cast<T>(object.label)});
  }
  std::stable_sort(layers.begin(), layers.end(),
                   [](const Layer& a, const Layer& b) { return a.area > b.area; });
  std::fill(pixels.begin(), pixels.end(), static_cast<T>(values.background));
  FL_ASSIGN_OR_RETURN(const auto charge, memory.Private().Reserve(std::ssize(pixels) / 8));
  std::vector<bool> is_covered(values.overlap ? pixels.size() : 0);
  for (const Layer& layer : layers) {
    FL_RETURN_IF_ERROR(Interruption::Check());
    if (!values.overlap) {
      ForEachCoveredPixel(
          layer.coverage, image.width,
          [out = pixels.data(), label = layer.label](int64_t i) { out[i] = label; });
      continue;
    }
    const auto overlap = static_cast<T>(*values.overlap);
    ForEachCoveredPixel(layer.coverage, image.width, [&](int64_t i) {
      pixels[i] = is_covered[i] ? overlap : layer.label;
      is_covered[i] = true;
    });
  }
  return OkStatus();
}

}  // namespace

StatusOr<Column> CocoAreas(CocoExamples examples, Allocator& memory) {
  const auto write = [&](const CocoImage& image, const Object& object, float* out) -> Status {
    const CocoAnnotation& annotation = *object.annotation;
    if (annotation.has_area) {
      *out = annotation.area;
    } else if (annotation.segmentation().empty()) {
      *out = annotation.box[2] * annotation.box[3];
    } else {
      FL_ASSIGN_OR_RETURN(const Coverage coverage, CoverageOf(image, annotation, memory));
      *out = static_cast<float>(coverage.Area());
    }
    return OkStatus();
  };
  return PerObject<float>(examples, DType::kFloat32, {}, memory, write);
}

StatusOr<Column> CocoBoxes(CocoExamples examples, Allocator& memory) {
  const auto write = [&](const CocoImage& image, const Object& object, float* out) -> Status {
    FL_ASSIGN_OR_RETURN(const auto box, BoxOf(image, *object.annotation, memory));
    // Adding floats, and not doubles, gives torchvision's bits.
    const std::array corners = {box[0], box[1], box[0] + box[2], box[1] + box[3]};
    std::copy(corners.begin(), corners.end(), out);
    return OkStatus();
  };
  return PerObject<float>(examples, DType::kFloat32, {4}, memory, write);
}

StatusOr<Column> CocoCrowds(CocoExamples examples, Allocator& memory) {
  const auto write = [](const CocoImage& /*image*/, const Object& object, int64_t* out) {
    *out = object.annotation->is_crowd ? 1 : 0;
    return OkStatus();
  };
  return PerObject<int64_t>(examples, DType::kInt64, {}, memory, write);
}

StatusOr<Column> CocoLabels(CocoExamples examples, Allocator& memory) {
  const auto write = [](const CocoImage& /*image*/, const Object& object, int64_t* out) {
    *out = object.label;
    return OkStatus();
  };
  return PerObject<int64_t>(examples, DType::kInt64, {}, memory, write);
}

StatusOr<Column> CocoKeypoints(CocoExamples examples, int64_t points, Allocator& memory) {
  const auto write = [&](const CocoImage& /*image*/, const Object& object, float* out) {
    const std::span<const float> own = object.annotation->keypoints();
    // Zeros are COCO's own mark of a point that is not labelled.
    std::fill(std::copy(own.begin(), own.end(), out), out + points * 3, 0.0F);
    return OkStatus();
  };
  return PerObject<float>(examples, DType::kFloat32, {points, 3}, memory, write);
}

StatusOr<Column> CocoMasks(CocoExamples examples, Allocator& memory) {
  FL_ASSIGN_OR_RETURN(const Column masks,
                      AllocateMasks(examples, DType::kUInt8, /*per_object=*/true, memory));
  FL_RETURN_IF_ERROR(ForEachAmongWorkers(std::ssize(examples), [&](int64_t row) -> Status {
    const CocoImage& image = *examples[row].image;
    auto* mask = masks.data<uint8_t>(row);
    for (const Object& object : examples[row].objects) {
      const StatusOr<Coverage> coverage = CoverageOf(image, *object.annotation, memory);
      FL_RETURN_IF_ERROR(InAnnotation(image, *object.annotation, coverage.status()));
      std::fill_n(mask, image.height * image.width, 0);
      ForEachCoveredPixel(*coverage, image.width, [mask](int64_t i) { mask[i] = 1; });
      mask += image.height * image.width;
    }
    return OkStatus();
  }));
  return masks;
}

StatusOr<Column> CocoSemanticMasks(CocoExamples examples, const SemanticValues& values,
                                   Allocator& memory) {
  FL_ASSIGN_OR_RETURN(const Column masks,
                      AllocateMasks(examples, values.dtype, /*per_object=*/false, memory));
  FL_RETURN_IF_ERROR(ForEachAmongWorkers(std::ssize(examples), [&](int64_t row) {
    return values.dtype == DType::kUInt8
               ? DrawSemanticMask(examples[row], values, masks.values<uint8_t>(row), memory)
               : DrawSemanticMask(examples[row], values, masks.values<int64_t>(row), memory);
  }));
  return masks;
}

StatusOr<Column> CocoCaptions(CocoExamples examples, Allocator& memory) {
  std::vector<int64_t> starts = {0};
  for (const CocoExample& example : examples)
    starts.push_back(starts.back() + std::ssize(example.captions));
  FL_ASSIGN_OR_RETURN(const Column captions,
                      Column::Allocate(DType::kString, Layout::OfLists(starts), memory));
  auto* out = captions.data<std::string_view>();
  for (const CocoExample& example : examples) {
    for (const CocoAnnotation* caption : example.captions) {
      FL_RETURN_IF_ERROR(InAnnotation(*example.image, *caption,
                                      CheckFault(*caption, CocoAnnotation::Fault::kElsewhere)));
      *out++ = caption->text();
    }
  }
  return captions;
}

}  // namespace feedline
