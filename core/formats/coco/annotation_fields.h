// The meaning of the fields of one COCO annotation.
#pragma once

#include <simdjson.h>

#include <optional>
#include <string>
#include <vector>

#include "core/formats/coco/annotations.h"

namespace feedline {

// Absent unless the value is a whole number. Some tools write those as 3.0.
std::optional<int64_t> WholeNumberIn(simdjson::dom::element value);

// Reads one annotation after another, into buffers that it reuses.
class AnnotationReader {
 public:
  // Reads all fields but the ids and the caption. A wrong value becomes the annotation's fault.
  void Read(simdjson::dom::object fields);

  CocoAnnotation annotation;
  std::vector<float> keypoints;
  std::string segmentation;
  std::string fault;

 private:
  Status ReadField(std::string_view key, simdjson::dom::element value);
  Status ReadSegmentation(simdjson::dom::element value);
  Status ReadPart(simdjson::dom::element part);
  // Into `numbers_`. False unless it is a list of numbers that a float can hold.
  bool ReadNumbers(simdjson::dom::element list);

  std::vector<double> numbers_;
};

}  // namespace feedline
