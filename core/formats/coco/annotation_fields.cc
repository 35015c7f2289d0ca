#include "core/formats/coco/annotation_fields.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "core/formats/coco/segmentation.h"

namespace feedline {
namespace {

bool IsEmptyList(simdjson::dom::element value) {
  simdjson::dom::array list;
  return value.get(list) == simdjson::SUCCESS && list.size() == 0;
}

// Half the largest float, so that a box's left plus its width is finite.
bool ReadReal(simdjson::dom::element value, double& number) {
  return value.get(number) == simdjson::SUCCESS && std::abs(number) <= FLT_MAX / 2;
}

// Empty unless the field is a list of whole numbers.
std::vector<int64_t> WholeNumbersAt(simdjson::dom::element object, std::string_view key) {
  std::vector<int64_t> numbers;
  simdjson::dom::array list;
  if (object[key].get(list) != simdjson::SUCCESS) return {};
  for (const simdjson::dom::element item : list) {
    const std::optional<int64_t> number = WholeNumberIn(item);
    if (!number) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace

std::optional<int64_t> WholeNumberIn(simdjson::dom::element value) {
  if (int64_t whole = 0; value.get(whole) == simdjson::SUCCESS) return whole;
  double real = 0;
  if (value.get(real) != simdjson::SUCCESS || real != std::trunc(real) || std::abs(real) > 0x1p53)
    return std::nullopt;
  return static_cast<int64_t>(real);
}

void AnnotationReader::Read(simdjson::dom::object fields) {
  using Fault = CocoAnnotation::Fault;
  annotation = {};
  keypoints.clear();
  segmentation.clear();
  fault.clear();
  for (const auto field : fields) {
    if (field.value.is_null() || IsEmptyList(field.value)) continue;
    const Status status = ReadField(field.key, field.value);
    if (status.ok()) continue;
    const Fault kind = field.key == "segmentation" ? Fault::kInSegmentation : Fault::kElsewhere;
    if (kind == Fault::kInSegmentation) segmentation.clear();
    if (kind <= annotation.fault) continue;
    annotation.fault = kind;
    fault = MessageOf(status);
  }
}

Status AnnotationReader::ReadField(std::string_view key, simdjson::dom::element value) {
  if (key == "segmentation") return ReadSegmentation(value);
  if (key == "bbox") {
    annotation.has_box = ReadNumbers(value) && numbers_.size() == 4;
    if (!annotation.has_box) return BadData("its `bbox` is not four finite numbers");
    std::copy(numbers_.begin(), numbers_.end(), annotation.box.begin());
  } else if (key == "area") {
    double area = 0;
    annotation.has_area = ReadReal(value, area);
    if (!annotation.has_area) return BadData("its `area` is not a finite number");
    annotation.area = static_cast<float>(area);
  } else if (key == "iscrowd" && value.get(annotation.is_crowd) != simdjson::SUCCESS) {
    const int64_t flag = WholeNumberIn(value).value_or(-1);
    if (flag != 0 && flag != 1) return BadData("its `iscrowd` is not 0 or 1");
    annotation.is_crowd = flag == 1;
  } else if (key == "keypoints") {
    if (!ReadNumbers(value) || numbers_.size() % 3 != 0)
      return BadData("its `keypoints` are not three finite numbers for each point");
    keypoints.assign(numbers_.begin(), numbers_.end());
  }
  return OkStatus();
}

Status AnnotationReader::ReadSegmentation(simdjson::dom::element value) {
  simdjson::dom::array parts;
  // A single polygon may lack the list around it.
  if (value.get(parts) != simdjson::SUCCESS || (*parts.begin()).is_number()) return ReadPart(value);
  for (const simdjson::dom::element part : parts) FL_RETURN_IF_ERROR(ReadPart(part));
  return OkStatus();
}

Status AnnotationReader::ReadPart(simdjson::dom::element part) {
  if (IsEmptyList(part)) return OkStatus();
  if (ReadNumbers(part)) return PackPolygon(numbers_, segmentation);
  const std::vector<int64_t> size = WholeNumbersAt(part, "size");
  if (size.size() != 2) {
    return BadData(
        "its `segmentation` is neither polygons of finite numbers, nor a `size` with `counts`");
  }
  if (std::string_view text; part["counts"].get(text) == simdjson::SUCCESS)
    return PackCompressedRuns(size[0], size[1], text, segmentation);
  return PackRuns(size[0], size[1], WholeNumbersAt(part, "counts"), segmentation);
}

bool AnnotationReader::ReadNumbers(simdjson::dom::element list) {
  numbers_.clear();
  simdjson::dom::array items;
  if (list.get(items) != simdjson::SUCCESS) return false;
  for (const simdjson::dom::element item : items) {
    if (!ReadReal(item, numbers_.emplace_back())) return false;
  }
  return true;
}

}  // namespace feedline
