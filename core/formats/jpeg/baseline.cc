#include "core/formats/jpeg/baseline.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include <absl/container/inlined_vector.h>

#include "core/formats/jpeg/index.h"
#include "core/formats/jpeg/loops.h"
#include "core/formats/jpeg/planes.h"
#include "core/formats/jpeg/scan.h"

namespace feedline::jpeg {
namespace {

constexpr int64_t kRunMcus = DecodeTables::kRunMcus;
constexpr int64_t kEndSlot = DecodeTables::kEndSlot;

// What is too large for the stack.
struct Workspace {
  using Coefficients = std::array<int16_t, kEndSlot + kSlackSlots>;

  Codes codes;
  DecodeTables tables;
  // One for each lane, and those whose strips wait for others to fill a vector.
  alignas(64) std::array<Coefficients, kDecodeLanes + kMostStripsAtOnce - 1> groups;
  // For the MCUs between a point and the box.
  alignas(64) std::array<Coefficients, kDecodeLanes> unwanted;
  alignas(64) std::array<std::array<int16_t, kBlockSize>, 3> quantizers;
};

// What the coefficient at `place` is multiplied by. The fast transform leaves out a factor for each
// frequency, which is put in here, with 2 bits to spare.
int16_t Multiplier(int64_t quantizer, int place, bool has_fast_dct) {
  static const std::array<int64_t, kBlockSize> factors = [] {
    const auto along = [](int k) {
      return k == 0 ? 1 : std::numbers::sqrt2 * std::cos(k * std::numbers::pi / 16);
    };
    std::array<int64_t, kBlockSize> all = {};
    for (int i = 0; i < kBlockSize; ++i)
      all[i] = std::llround(along(i / 8) * along(i % 8) * (1 << 14));
    return all;
  }();
  return static_cast<int16_t>(has_fast_dct ? (quantizer * factors[place] + (1 << 11)) >> 12
                                           : quantizer);
}

Grid GridOf(const Baseline& jpeg) {
  const int64_t rows = DivideRoundingUp(jpeg.height, int64_t{8} * jpeg.down);
  const int64_t columns = DivideRoundingUp(jpeg.width, int64_t{8} * jpeg.across);
  return {rows, columns, jpeg.restart_interval > 0 ? jpeg.restart_interval : rows * columns,
          Grid::kPointSpacing / 8 / jpeg.across};
}

// Leads lanes through the scan, and turns their coefficients into the planes' samples.
//
// The box's MCUs are transformed in groups of kRunMcus. A group is mostly one run, but a restart
// ends a run early.
class ScanDecoder {
 public:
  ScanDecoder(const Baseline& jpeg, const Planes& planes, Workspace& space)
      : jpeg_(jpeg),
        planes_(planes),
        space_(space),
        luma_blocks_(jpeg.across * jpeg.down),
        mcu_slots_(int64_t{luma_blocks_ + jpeg.component_count - 1} * kBlockSize),
        grid_(GridOf(jpeg)) {}

  // Each of these returns false if something is irregular.
  bool Prepare(std::string& index, Allocator& memory) {
    std::optional<Scan> scan =
        Scan::Unstuff(jpeg_.scan, (grid_.rows * grid_.columns - 1) / grid_.interval, memory);
    if (!scan) return false;
    scan_ = *std::move(scan);
    for (int i = 0; i < jpeg_.component_count; ++i) {
      const auto& [quantizers, dc, ac] = jpeg_.components[i];
      for (int block = 0; block < (i == 0 ? luma_blocks_ : 1); ++block) {
        if (!space_.codes.AddBlock(dc, ac)) return false;
      }
      for (int k = 0; k < kBlockSize; ++k)
        space_.quantizers[i][k] =
            Multiplier(quantizers[kZigZag[k]], kZigZag[k], jpeg_.has_fast_dct);
    }
    for (Workspace::Coefficients& group : space_.groups) free_groups_.push_back(group.data());
    space_.tables.Build(space_.codes);
    if (index.empty()) index = MakeIndex(grid_, space_.codes, space_.tables, scan_, memory);
    return std::ssize(index) == grid_.rows * grid_.points_in_row() * Point::kBytes;
  }

  // Each lane takes a row of the box, from the last point before it.
  bool Decode(std::string_view index) {
    const Box& box = planes_.mcus();
    std::array<Walk, kDecodeLanes> walks;
    std::array<Lane, kDecodeLanes> lanes;
    int64_t next_row = box.top;
    const auto take_a_row = [&](size_t i) {
      const int64_t number = box.left / grid_.point_spacing;
      const Point point = Point::Read(index, next_row * grid_.points_in_row() + number);
      walks[i] = {next_row++, number * grid_.point_spacing, point.predictions, walks[i].unwanted};
      lanes[i].position = std::min(point.position, scan_.ends.back());
    };
    size_t count = 0;
    for (; count < kDecodeLanes && next_row < box.bottom(); ++count) {
      walks[count].unwanted = space_.unwanted[count].data();
      take_a_row(count);
      BeginRun(walks[count], lanes[count]);
    }
    while (count > 0) {
      const size_t i = DecodeRuns(space_.codes, space_.tables, scan_, {lanes.data(), count});
      if (!EndRun(walks[i], lanes[i])) return false;
      if (walks[i].column == box.right() && next_row < box.bottom()) take_a_row(i);
      if (walks[i].column < box.right()) {
        BeginRun(walks[i], lanes[i]);
      } else {
        walks[i] = walks[--count];
        lanes[i] = lanes[count];
      }
    }
    return TransformTheRest();
  }

 private:
  // Where a lane is in the image.
  struct Walk {
    // Of the next MCU, or of the run's first.
    int64_t row = 0;
    int64_t column = 0;
    std::array<int16_t, 3> predictions = {};
    int16_t* unwanted = nullptr;
    // The coefficients of the group that is being decoded, if any is, and its first column.
    int16_t* group = nullptr;
    int64_t group_column = 0;
    int64_t run_mcus = 0;
    // The run must not read past this bit.
    uint64_t limit = 0;
  };

  void BeginRun(Walk& walk, Lane& lane) {
    const Box& box = planes_.mcus();
    const int64_t mcu = walk.row * grid_.columns + walk.column;
    const int64_t interval = mcu / grid_.interval;
    const int64_t in_interval = mcu % grid_.interval;
    if (in_interval == 0 && interval > 0) {
      lane.position = scan_.ends[interval - 1];
      walk.predictions = {};
    }
    walk.limit = scan_.ends[interval];
    const bool is_wanted = walk.column >= box.left;
    if (is_wanted && walk.group == nullptr) {
      walk.group = free_groups_.back();
      free_groups_.pop_back();
      std::fill_n(walk.group, kRunMcus * mcu_slots_, 0);
      walk.group_column = walk.column;
    }
    const int64_t end =
        std::min(walk.column + std::min(grid_.interval - in_interval, kRunMcus),
                 is_wanted ? std::min(walk.group_column + kRunMcus, box.right()) : box.left);
    int16_t* const out =
        is_wanted ? walk.group + (walk.column - walk.group_column) * mcu_slots_ : walk.unwanted;
    walk.run_mcus = end - walk.column;
    lane.slot = kEndSlot - walk.run_mcus * mcu_slots_;
    // The tables come first in the workspace, so this still points into it.
    lane.coefficients = out - lane.slot;
  }

  bool EndRun(Walk& walk, const Lane& lane) {
    if (lane.slot != kEndSlot || lane.position > walk.limit) return false;
    int16_t* block = lane.coefficients + kEndSlot - walk.run_mcus * mcu_slots_;
    auto [luma, cb, cr] = walk.predictions;
    const auto add_up = [&block](int16_t& prediction) {
      *block = prediction = static_cast<int16_t>(prediction + *block);
      block += kBlockSize;
    };
    for (int64_t mcu = 0; mcu < walk.run_mcus; ++mcu) {
      for (int i = 0; i < luma_blocks_; ++i) add_up(luma);
      if (jpeg_.component_count == 1) continue;
      add_up(cb);
      add_up(cr);
    }
    walk.predictions = {luma, cb, cr};
    walk.column += walk.run_mcus;
    if (walk.group == nullptr ||
        walk.column < std::min(walk.group_column + kRunMcus, planes_.mcus().right())) {
      return true;
    }
    AddStrips(walk);
    full_groups_.push_back(std::exchange(walk.group, nullptr));
    return (strips_.size() % strips_at_once_ != 0 && full_groups_.size() < strips_at_once_) ||
           TransformTheRest();
  }

  void AddStrips(const Walk& walk) {
    const int across = jpeg_.across;
    const int64_t luma_step = across == 2 ? kBlockSize : mcu_slots_;
    for (int64_t mcu = 0; mcu < walk.column - walk.group_column; mcu += kRunMcus / across) {
      for (int64_t y = 0; y < jpeg_.down; ++y) {
        strips_.push_back(
            {walk.group + mcu * mcu_slots_ + y * across * kBlockSize, luma_step,
             2 / across * mcu_slots_, space_.quantizers[0].data(),
             planes_.At(0, (walk.row * jpeg_.down + y) * 8, (walk.group_column + mcu) * 8 * across),
             planes_.stride(0)});
      }
    }
    for (int i = 1; i < planes_.count(); ++i) {
      strips_.push_back({walk.group + int64_t{luma_blocks_ + i - 1} * kBlockSize, mcu_slots_,
                         2 * mcu_slots_, space_.quantizers[i].data(),
                         planes_.At(i, walk.row * 8, walk.group_column * 8), planes_.stride(i)});
    }
  }

  bool TransformTheRest() {
    while (strips_.size() % strips_at_once_ != 0) strips_.push_back(strips_.back());
    const bool is_regular = TransformStrips(strips_, jpeg_.has_fast_dct);
    strips_.clear();
    free_groups_.insert(free_groups_.end(), full_groups_.begin(), full_groups_.end());
    full_groups_.clear();
    return is_regular;
  }

  const Baseline& jpeg_;
  const Planes& planes_;
  Workspace& space_;
  const int luma_blocks_;
  const int64_t mcu_slots_;
  const Grid grid_;
  const size_t strips_at_once_ = StripsAtOnce();

  Scan scan_;
  absl::InlinedVector<int16_t*, kDecodeLanes + kMostStripsAtOnce> free_groups_;
  // The groups that have been decoded and not yet transformed, and their strips.
  absl::InlinedVector<int16_t*, kMostStripsAtOnce> full_groups_;
  absl::InlinedVector<Strip, 6 * kMostStripsAtOnce> strips_;
};

}  // namespace

std::optional<Planes> DecodeBaseline(const Baseline& jpeg, int channels, Box box,
                                     std::string& index, Allocator& memory) {
  // libjpeg does not smooth the chroma of a very narrow image.
  if (StripsAtOnce() == 0 || (jpeg.across == 2 && jpeg.end_column - jpeg.first_column <= 4))
    return std::nullopt;
  box.width += box.left % jpeg.across;
  box.left -= box.left % jpeg.across;
  Planes planes(jpeg, box, channels);
  if (!planes.Allocate(memory)) return std::nullopt;
  const Buffer space = memory.Allocate(sizeof(Workspace)).value_or(nullptr);
  if (space == nullptr) return std::nullopt;
  ScanDecoder decoder(jpeg, planes, *new (space.get()) Workspace);
  if (!decoder.Prepare(index, memory) || !decoder.Decode(index)) return std::nullopt;
  planes.RepeatEdges(jpeg);
  return planes;
}

}  // namespace feedline::jpeg
