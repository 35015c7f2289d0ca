// A file of COCO annotations, read into a compact form.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/io/local/file.h"
#include "core/tensor/buffer.h"

namespace feedline {

using CocoId = std::variant<int64_t, std::string>;

// An object or a caption. Its keypoints, its segmentation and its text follow it in memory.
struct CocoAnnotation {
  // What is wrong with it. It is reported only if the image's row is read, as that row's damage.
  enum class Fault : uint8_t { kNone, kInSegmentation, kElsewhere };

  // An x, a y and a visibility for each point.
  std::span<const float> keypoints() const {
    return {reinterpret_cast<const float*>(this + 1), keypoint_values};
  }
  // Packed. See segmentation.h.
  std::string_view segmentation() const {
    return {reinterpret_cast<const char*>(keypoints().data() + keypoint_values),
            segmentation_bytes};
  }
  // The description of the fault, or else the caption.
  std::string_view text() const { return {segmentation().data() + segmentation_bytes, text_bytes}; }

  // The one before it in the file that belongs to the same image, or null.
  const CocoAnnotation* previous = nullptr;
  // Where it starts in the file.
  int64_t offset = 0;
  int64_t category = 0;
  // Left, top, width and height.
  std::array<float, 4> box = {};
  float area = 0;
  uint32_t keypoint_values = 0;
  uint32_t segmentation_bytes = 0;
  uint32_t text_bytes = 0;
  bool is_object = false;
  bool is_crowd = false;
  bool has_box = false;
  bool has_area = false;
  bool has_caption = false;
  Fault fault = Fault::kNone;
};

struct CocoImage {
  CocoId id;
  std::string file_name;
  // 0 if the file does not say.
  int64_t height = 0;
  int64_t width = 0;
  // May be null.
  const CocoAnnotation* last_annotation = nullptr;
};

// Immutable once it has been read.
struct CocoFile {
  struct Category {
    std::string name;
    // False if only annotations name its id.
    bool is_listed = false;
    bool is_used = false;
  };

  // In the order of their ids, which are all of one type. Never empty.
  std::vector<CocoImage> images;
  std::map<int64_t, Category> categories;
  bool has_objects = false;
  bool has_segmentations = false;
  bool has_captions = false;
  // The most that any object has.
  int64_t keypoints = 0;
  // Of the text of every image, annotation and category. It is part of the cursor format.
  uint64_t hash = 0;
  // Holds the annotations, and the charges for the rest.
  std::vector<std::shared_ptr<const void>> memory;
};

// The file may be compressed. All that is kept is charged to `memory`. May block.
StatusOr<CocoFile> ReadCocoFile(const File& file, Allocator& memory);

}  // namespace feedline
