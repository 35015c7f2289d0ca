// Turns the annotations of COCO images into tensors.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/formats/coco/annotations.h"
#include "core/tensor/column.h"

namespace feedline {

// An image, with the annotations that its row has, in the order of the file.
struct CocoExample {
  struct Object {
    const CocoAnnotation* annotation;
    int64_t label;
  };

  const CocoImage* image = nullptr;
  std::vector<Object> objects;
  std::vector<const CocoAnnotation*> captions;
};

using CocoExamples = std::span<const CocoExample>;

struct SemanticValues {
  // uint8 or int64.
  DType dtype = DType::kUInt8;
  int64_t background = 0;
  // If absent, the smallest object shows where several overlap.
  std::optional<int64_t> overlap;
};

// Each gives a row for each example. docs/coco.md has their types and shapes. An error says where
// in the file the annotation is.
StatusOr<Column> CocoAreas(CocoExamples examples, Allocator& memory);
StatusOr<Column> CocoBoxes(CocoExamples examples, Allocator& memory);
StatusOr<Column> CocoCrowds(CocoExamples examples, Allocator& memory);
StatusOr<Column> CocoLabels(CocoExamples examples, Allocator& memory);
StatusOr<Column> CocoKeypoints(CocoExamples examples, int64_t points, Allocator& memory);
StatusOr<Column> CocoMasks(CocoExamples examples, Allocator& memory);
StatusOr<Column> CocoSemanticMasks(CocoExamples examples, const SemanticValues& values,
                                   Allocator& memory);
// The strings point into the CocoFile.
StatusOr<Column> CocoCaptions(CocoExamples examples, Allocator& memory);

}  // namespace feedline
