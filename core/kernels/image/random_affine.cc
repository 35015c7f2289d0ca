#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/kernels/image/mover.h"

namespace feedline {
namespace {

using Point = std::array<double, 2>;

struct AffineRanges {
  bool is_random() const {
    const auto varies = [](Interval range) { return range.low < range.high; };
    return varies(degrees) || varies(scale) || varies(shear_x) || varies(shear_y) ||
           translate != Point{0, 0};
  }

  // Shears along x and then along y, rotates, and scales, all about (0, 0).
  Affine DrawLinearPart(Draws& draws) const {
    constexpr double kRadians = std::numbers::pi / 180;
    const double angle = draws.Uniform(degrees) * kRadians;
    const double factor = draws.Uniform(scale);
    const double along_x = -std::tan(draws.Uniform(shear_x) * kRadians);
    const double along_y = -std::tan(draws.Uniform(shear_y) * kRadians);
    const double cos = std::cos(angle) * factor;
    const double sin = std::sin(angle) * factor;
    const double stretch = 1 + along_x * along_y;
    return {cos - sin * along_y, cos * along_x - sin * stretch, 0,
            sin + cos * along_y, sin * along_x + cos * stretch, 0};
  }

  void operator()(Move& move, const MoveContext& known) const {
    const Point size = {static_cast<double>(known.before.width),
                        static_cast<double>(known.before.height)};
    Affine map = DrawLinearPart(known.draws);
    Point from = {size[0] / 2, size[1] / 2};
    Point to = {};
    if (expands) {
      // Whole pixels are added or taken at both ends, so the centre stays on the same grid.
      const auto length = [](double old, double needed) {
        constexpr double kTolerance = 1e-4;
        const double added = std::ceil((std::min(needed, 1e12) - old) / 2 - kTolerance);
        return std::max(old + 2 * added, 1.0);
      };
      const Point needed = {std::abs(map.x_per_x) * size[0] + std::abs(map.x_per_y) * size[1],
                            std::abs(map.y_per_x) * size[0] + std::abs(map.y_per_y) * size[1]};
      // A quarter turn only swaps the sides.
      const bool swaps = std::abs(needed[0] - size[1]) + std::abs(needed[1] - size[0]) < 1e-6;
      to = {length(size[swaps ? 1 : 0], needed[0]) / 2, length(size[swaps ? 0 : 1], needed[1]) / 2};
      move = Move({RoundToEven(2 * to[1]), RoundToEven(2 * to[0])});
    } else {
      from = center.value_or(from);
      for (size_t i = 0; i < 2; ++i)
        to[i] = from[i] + shift[i] +
                std::rint(known.draws.Uniform({-translate[i], translate[i]}) * size[i]);
    }
    const double x = map.X(from[0], from[1]);
    map.y_shift = to[1] - map.Y(from[0], from[1]);
    map.x_shift = to[0] - x;
    move.warp = map;
    move.framing.filter = filter;
  }

  Interval degrees;
  Interval scale;
  Interval shear_x;
  Interval shear_y;
  Point translate;
  Point shift;
  std::optional<Point> center;
  bool expands;
  Filter filter;
};

StatusOr<Point> PointFromProto(std::string_view field,
                               const google::protobuf::RepeatedField<double>& given,
                               Interval allowed) {
  if (given.empty()) return Point{0, 0};
  if (given.size() != 2) return BadSpec("{} must be two numbers, for x and y", field);
  for (const double value : given) FL_RETURN_IF_ERROR(CheckWithin(field, value, allowed));
  return Point{given[0], given[1]};
}

StatusOr<Kernel> BuildRandomAffine(const v1::RandomAffine& spec, KernelContext& context) {
  constexpr Interval kAny = {-1e6, 1e6};
  constexpr Interval kShears = {-180, 180};
  AffineRanges ranges = {.expands = spec.expand()};
  FL_ASSIGN_OR_RETURN(ranges.degrees, IntervalFromProto("degrees", spec.degrees(), {0, 0}, kAny));
  FL_ASSIGN_OR_RETURN(ranges.scale, IntervalFromProto("scale", spec.scale(), {1, 1}, {1e-3, 1e3}));
  FL_ASSIGN_OR_RETURN(ranges.shear_x, IntervalFromProto("shear", spec.shear_x(), {0, 0}, kShears));
  FL_ASSIGN_OR_RETURN(ranges.shear_y, IntervalFromProto("shear", spec.shear_y(), {0, 0}, kShears));
  FL_ASSIGN_OR_RETURN(ranges.translate, PointFromProto("translate", spec.translate(), kFractions));
  FL_ASSIGN_OR_RETURN(ranges.shift, PointFromProto("the shift", spec.shift(), kAny));
  if (!spec.center().empty()) {
    FL_ASSIGN_OR_RETURN(ranges.center, PointFromProto("center", spec.center(), kAny));
  }
  FL_ASSIGN_OR_RETURN(ranges.filter, FilterFromProto(spec.filter()));
  MoveStep step = {
      .kind = MoveStep::Kind::kWarp,
      .size = [expands = spec.expand()](Size size) { return expands ? kUnknownImageSize : size; },
      .edit = ranges,
      .pixels = Pixels::kUInt16Too,
      .is_random = ranges.is_random(),
      .seed = SeedOf(spec)};
  FL_ASSIGN_OR_RETURN(step.padding, Padding::FromProto(spec.fills()));
  return MakeMoveKernel(std::move(step), context);
}

FL_REGISTER(Kernels::Add(BuildRandomAffine));

}  // namespace
}  // namespace feedline
