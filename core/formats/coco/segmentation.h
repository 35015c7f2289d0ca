// The pixels of a COCO object, which are given as polygons or as run lengths.
//
// A *packed* segmentation is a string of our own that holds those parts in a fifth of their JSON.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/tensor/buffer.h"

namespace feedline {

// Each of these three appends one part to `packed`.
// `coordinates` has an x and a y for each corner.
Status PackPolygon(std::span<const double> coordinates, std::string& packed);
// `counts` are the lengths of runs of 0 and 1 in turn, down each column from left to right.
Status PackRuns(int64_t height, int64_t width, std::span<const int64_t> counts,
                std::string& packed);
// `text` has such counts in COCO's compressed form.
Status PackCompressedRuns(int64_t height, int64_t width, std::string_view text,
                          std::string& packed);

// The pixels [begin, end), where pixel (x, y) has the number x * height + y.
struct PixelRun {
  int32_t begin = 0;
  int32_t end = 0;
};

struct Coverage {
  int64_t Area() const;

  // Calls `visit(x, top, bottom)` for each unbroken piece of a column, which leaves out `bottom`.
  template <typename Visit>
  void ForEachPiece(const Visit& visit) const {
    for (const PixelRun& run : runs) {
      for (int64_t x = run.begin / height; x * height < run.end; ++x) {
        visit(x, std::max<int64_t>(run.begin - x * height, 0),
              std::min(run.end - x * height, height));
      }
    }
  }

  int64_t height = 0;
  // In order. None is empty, and no two overlap.
  std::vector<PixelRun> runs;
  std::shared_ptr<const void> charge;
};

// Fails for a size that is missing or absurd.
Status CheckMaskSize(int64_t height, int64_t width);

// The pixels that any part covers in an image of that size, exactly as pycocotools finds them.
StatusOr<Coverage> FindCoverage(std::string_view packed, int64_t height, int64_t width,
                                Allocator& memory);

}  // namespace feedline
