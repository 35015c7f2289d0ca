// Finds the images in a batch, and the masks, boxes and keypoints that go with each.
#pragma once

#include <optional>
#include <vector>

#include "core/tensor/column.h"
#include "core/tensor/element_spec.h"
#include "feedline/batch.h"

namespace feedline::cli {

// One example's value of a leaf that has a role.
struct Annotation {
  float At(int64_t index) const;

  Role role = Role::kNone;
  // One row of numbers.
  Column values;
};

// One image in a tensor of uint8 or floats.
struct Picture {
  // A grey picture has its one value in all three channels.
  float At(int64_t pixel, int64_t channel) const;

  Column values;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  bool channels_first = false;
  std::vector<Annotation> annotations;
};

// What one cell of a contact sheet shows: an image, or some frames of a clip.
using Strip = std::vector<Picture>;

struct Strips {
  std::vector<Strip> all;
  bool are_a_batch = false;
};

// Chooses the leaf to show. Absent if none holds images.
std::optional<size_t> PickLeaf(const client::Batch& batch, const ElementSpec& element);

// Up to `most` of that leaf's examples. There are none if it does not hold images.
Strips StripsIn(const client::Batch& batch, const ElementSpec& element, size_t leaf, int64_t most);

}  // namespace feedline::cli
