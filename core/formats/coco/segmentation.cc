// pycocotools traces a polygon's edges on a grid five times as fine as the pixels. Wherever an edge
// crosses the centre line of a column of pixels, the pixels below switch between outside and
// inside. This file computes just those crossings, so its work does not grow with how far an edge
// reaches beyond the image.
#include "core/formats/coco/segmentation.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/arithmetic.h"

namespace feedline {
namespace {

constexpr int64_t kGridPerPixel = 5;
// The centre line of column x lies between the grid lines 5x + 2 and 5x + 3.
constexpr int64_t kGridBeforeCentre = 2;
// Within this, rounding never moves an edge by more than one grid line in a step.
constexpr double kMaxCoordinate = 1e6;
// The size at which images are refused. It also keeps pixels' numbers within 32 bits.
constexpr int64_t kMaxMaskPixels = 178'956'970;
// A real object has a few thousand.
constexpr int64_t kMaxCrossings = 1 << 22;

// A packed part is its kind, the count of its points or runs, and then those.
enum class PartKind : uint8_t { kPolygon, kRuns };

// Seven bits to a byte, with the sign in the lowest bit.
void PutPacked(int64_t number, std::string& packed) {
  uint64_t bits = static_cast<uint64_t>(number) << 1 ^ static_cast<uint64_t>(number >> 63);
  for (; bits >= 0x80; bits >>= 7) packed += static_cast<char>(bits | 0x80);
  packed += static_cast<char>(bits);
}

int64_t TakePacked(std::string_view& packed) {
  uint64_t bits = 0;
  for (int shift = 0;; shift += 7) {
    const auto byte = static_cast<uint8_t>(packed[0]);
    packed.remove_prefix(1);
    bits |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return static_cast<int64_t>(bits >> 1 ^ (0 - (bits & 1)));
  }
}

// As pycocotools rounds, which is towards zero for negative values.
int64_t ToGridLine(double value) { return static_cast<int64_t>(std::trunc(value + 0.5)); }

struct GridPoint {
  int64_t x = 0;
  int64_t y = 0;
};

// An edge is traced along its longer axis, from its lower end on that axis.
class PolygonEdge {
 public:
  PolygonEdge(GridPoint a, GridPoint b, int64_t width)
      : is_steep_(std::abs(b.y - a.y) > std::abs(b.x - a.x)),
        first_column_(ColumnsBefore(std::min(a.x, b.x))),
        end_column_(std::min(ColumnsBefore(std::max(a.x, b.x)), width)) {
    if (is_steep_ ? a.y > b.y : a.x > b.x) std::swap(a, b);
    start_ = a;
    steps_ = is_steep_ ? b.y - a.y : b.x - a.x;
    if (steps_ > 0)
      slope_ = static_cast<double>(is_steep_ ? b.x - a.x : b.y - a.y) / static_cast<double>(steps_);
  }

  // It crosses the centre lines of these columns.
  int64_t first_column() const { return first_column_; }
  int64_t end_column() const { return end_column_; }

  // The first line of pixels that lies below the edge in that column. It may be outside the image.
  int64_t LineBelow(int64_t column) const {
    const int64_t y = Crossing(column * kGridPerPixel + kGridBeforeCentre);
    return (y + kGridBeforeCentre) / kGridPerPixel;
  }

 private:
  // The number of centre lines to the left of that grid line.
  static int64_t ColumnsBefore(int64_t x) {
    return std::max<int64_t>(x + kGridBeforeCentre, 0) / kGridPerPixel;
  }

  // The edge's place on its shorter axis after that many steps.
  int64_t Across(int64_t step) const {
    return ToGridLine(static_cast<double>(is_steep_ ? start_.x : start_.y) +
                      slope_ * static_cast<double>(step));
  }

  // The y of the upper end of the step between the grid lines `left` and `left + 1`.
  int64_t Crossing(int64_t left) const {
    if (!is_steep_) return std::min(Across(left - start_.x), Across(left + 1 - start_.x));
    int64_t before = 0;
    for (int64_t after = steps_; after - before > 1;) {
      const int64_t middle = (before + after) / 2;
      const bool has_crossed = (Across(middle) > left) == (slope_ > 0);
      (has_crossed ? after : before) = middle;
    }
    return start_.y + before;
  }

  const bool is_steep_;
  const int64_t first_column_;
  const int64_t end_column_;
  GridPoint start_;
  int64_t steps_ = 0;
  double slope_ = 0;
};

// Takes a polygon's points off the front of `packed`.
template <typename Visit>
void ForEachEdge(std::string_view& packed, int64_t points, int64_t width, const Visit& visit) {
  GridPoint first;
  GridPoint last;
  for (int64_t i = 0; i < points; ++i) {
    GridPoint next = last;
    next.x += TakePacked(packed);
    next.y += TakePacked(packed);
    if (i == 0) first = next;
    if (i > 0) visit(PolygonEdge(last, next, width));
    last = next;
  }
  visit(PolygonEdge(last, first, width));
}

// Checks the parts against the image's size, and returns how often they may switch between outside
// and inside.
StatusOr<int64_t> CountSwitches(std::string_view packed, int64_t height, int64_t width) {
  int64_t crossings = 0;
  int64_t runs = 0;
  while (!packed.empty()) {
    const auto kind = static_cast<PartKind>(TakePacked(packed));
    const int64_t count = TakePacked(packed);
    if (kind == PartKind::kPolygon) {
      ForEachEdge(packed, count, width, [&](const PolygonEdge& edge) {
        crossings += std::max<int64_t>(edge.end_column() - edge.first_column(), 0);
      });
      continue;
    }
    const int64_t own_height = TakePacked(packed);
    const int64_t own_width = TakePacked(packed);
    if (own_height != height || own_width != width) {
      return BadData("its mask has the size {} x {}, but its image is listed as {} x {}",
                     own_height, own_width, height, width);
    }
    for (int64_t i = 0; i < count; ++i) TakePacked(packed);
    runs += count;
  }
  if (crossings <= kMaxCrossings) return crossings + runs;
  return BadData("its polygons cross columns of pixels more than {} times", kMaxCrossings);
}

// Takes a part off the front of `packed`. Gives the pixels at which it switches, in order.
void FindSwitches(std::string_view& packed, int64_t height, int64_t width,
                  std::vector<int32_t>& switches) {
  switches.clear();
  const auto kind = static_cast<PartKind>(TakePacked(packed));
  const int64_t count = TakePacked(packed);
  if (kind == PartKind::kRuns) {
    // Its size has been checked.
    TakePacked(packed);
    TakePacked(packed);
    for (int64_t i = 0, pixel = 0; i < count; ++i)
      switches.push_back(static_cast<int32_t>(pixel += TakePacked(packed)));
    return;
  }
  ForEachEdge(packed, count, width, [&](const PolygonEdge& edge) {
    for (int64_t x = edge.first_column(); x < edge.end_column(); ++x) {
      switches.push_back(
          static_cast<int32_t>(x * height + std::clamp<int64_t>(edge.LineBelow(x), 0, height)));
    }
  });
  std::sort(switches.begin(), switches.end());
}

void JoinOverlapping(std::vector<PixelRun>& runs) {
  std::sort(runs.begin(), runs.end(), [](PixelRun a, PixelRun b) { return a.begin < b.begin; });
  size_t kept = 0;
  for (const PixelRun run : runs) {
    if (kept > 0 && run.begin <= runs[kept - 1].end) {
      runs[kept - 1].end = std::max(runs[kept - 1].end, run.end);
    } else {
      runs[kept++] = run;
    }
  }
  runs.resize(kept);
}

}  // namespace

Status PackPolygon(std::span<const double> coordinates, std::string& packed) {
  // Like pycocotools, this leaves out an x that has no y.
  const size_t points = coordinates.size() / 2;
  PutPacked(static_cast<int64_t>(PartKind::kPolygon), packed);
  PutPacked(static_cast<int64_t>(points), packed);
  std::array<int64_t, 2> last = {};
  for (size_t i = 0; i < 2 * points; ++i) {
    if (std::abs(coordinates[i]) > kMaxCoordinate)
      return BadData("its polygon has the coordinate {}, far outside any image", coordinates[i]);
    const int64_t line = ToGridLine(kGridPerPixel * coordinates[i]);
    PutPacked(line - std::exchange(last[i % 2], line), packed);
  }
  return OkStatus();
}

Status PackRuns(int64_t height, int64_t width, std::span<const int64_t> counts,
                std::string& packed) {
  PutPacked(static_cast<int64_t>(PartKind::kRuns), packed);
  for (const int64_t number : {std::ssize(counts), height, width}) PutPacked(number, packed);
  int64_t pixels = 0;
  for (const int64_t count : counts) {
    if (count < 0) return BadData("its mask has a run of {} pixels", count);
    pixels = SaturatingAdd(pixels, count);
    PutPacked(count, packed);
  }
  if (height >= 0 && width >= 0 && pixels == SaturatingMultiply(height, width)) return OkStatus();
  return BadData("the runs of its mask have {} pixels, but its size is {} x {}", pixels, height,
                 width);
}

// A number is written in characters from "0" on, each with five of its bits and a flag that more
// follow. The highest bit is the sign. From the fourth on, a number is the difference from the last
// run of the same kind.
Status PackCompressedRuns(int64_t height, int64_t width, std::string_view text,
                          std::string& packed) {
  constexpr int kBits = 5;
  constexpr int kHasMore = 1 << kBits;
  std::vector<int64_t> counts;
  int64_t number = 0;
  int bits = 0;
  for (const char character : text) {
    const int digit = character - '0';
    if (digit < 0 || digit >= 2 * kHasMore || bits > 32)
      return BadData("the `counts` of its mask are not compressed run lengths");
    number |= int64_t{digit % kHasMore} << bits;
    bits += kBits;
    if (digit >= kHasMore) continue;
    if (digit >= kHasMore / 2) number -= int64_t{1} << bits;
    if (counts.size() > 2) number += counts.end()[-2];
    if (number < 0 || number > INT32_MAX) return BadData("its mask has a run of {} pixels", number);
    counts.push_back(std::exchange(number, 0));
    bits = 0;
  }
  if (bits > 0) return BadData("the `counts` of its mask are cut short");
  return PackRuns(height, width, counts, packed);
}

int64_t Coverage::Area() const {
  int64_t area = 0;
  for (const PixelRun& run : runs) area += run.end - run.begin;
  return area;
}

StatusOr<Coverage> FindCoverage(std::string_view packed, int64_t height, int64_t width,
                                Allocator& memory) {
  FL_RETURN_IF_ERROR(CheckMaskSize(height, width));
  FL_ASSIGN_OR_RETURN(const int64_t most, CountSwitches(packed, height, width));
  Coverage coverage = {.height = height};
  // A switch takes four bytes, and half of a run.
  FL_ASSIGN_OR_RETURN(coverage.charge, memory.Reserve(most * 8));
  std::vector<int32_t> switches;
  switches.reserve(most);
  coverage.runs.reserve(most / 2);
  int64_t parts = 0;
  for (; !packed.empty(); ++parts) {
    FindSwitches(packed, height, width, switches);
    for (size_t i = 0; i + 1 < switches.size(); i += 2) {
      if (switches[i] < switches[i + 1]) coverage.runs.push_back({switches[i], switches[i + 1]});
    }
  }
  if (parts > 1) JoinOverlapping(coverage.runs);
  return coverage;
}

Status CheckMaskSize(int64_t height, int64_t width) {
  if (height < 1 || width < 1)
    return BadData("its image is listed without a `height` and a `width`, which a mask needs");
  if (SaturatingMultiply(height, width) <= kMaxMaskPixels) return OkStatus();
  return BadData("its image is listed as {} x {} pixels, and a mask may have at most {}", height,
                 width, kMaxMaskPixels);
}

}  // namespace feedline
