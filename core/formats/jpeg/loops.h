// The decoder's inner loops. Each is compiled for several instruction sets, and gives the same bits
// with any.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/formats/jpeg/decode_tables.h"
#include "core/formats/jpeg/scan.h"
#include "core/formats/jpeg/skip_tables.h"

namespace feedline::jpeg {

// A lane is one place in the scan at which work goes on. Each lookup waits for the one before, so a
// processor does several lanes in little more than the time of one.
inline constexpr size_t kSkipLanes = 4;
inline constexpr size_t kDecodeLanes = 3;

struct SkipLane {
  // Marks the start of a block that is not valid.
  static constexpr uint32_t kInvalid = 1U << 31;

  // In bits.
  uint64_t position;
  uint32_t state;
  // Where the next block's position is written.
  uint32_t* starts;
};
inline constexpr int64_t kLookupsPerSkip = 64;

// Takes kLookupsPerSkip lookups in each lane. What is not valid is marked and passed over.
void SkipAhead(const Codes& codes, const SkipTables& tables, const Scan& scan,
               std::span<SkipLane> lanes);

struct Lane {
  uint64_t position;
  uint64_t slot;
  // Indexed by slot, and 0 to begin with. There is room for kSlackSlots past the last.
  int16_t* coefficients;
};
inline constexpr int kSlackSlots = kBlockSize;

// Decodes until one of the lanes has come to the end of its run, and returns which. Bits that are
// not valid give coefficients that mean nothing.
size_t DecodeRuns(const Codes& codes, const DecodeTables& tables, const Scan& scan,
                  std::span<Lane> lanes);

// Eight blocks of one component that lie side by side in the image.
struct Strip {
  // Block b starts at coefficients[b / 2 * pair_step + b % 2 * step].
  const int16_t* coefficients;
  int64_t step;
  int64_t pair_step;
  // In the order of the coefficients.
  const int16_t* quantizers;
  uint8_t* samples;
  int64_t stride;
};

// Where each coefficient lies in its block.
inline constexpr std::array<uint8_t, kBlockSize> kZigZag = [] {
  std::array<uint8_t, kBlockSize> places = {};
  for (int sum = 0, next = 0; sum < 15; ++sum) {
    for (int i = 0; i < 8; ++i) {
      if (const int j = sum - i; j >= 0 && j < 8)
        places[next++] = sum % 2 == 1 ? 8 * i + j : 8 * j + i;
    }
  }
  return places;
}();

// How many strips fill the processor's vectors. It is 0 if there are none, and then no loop works.
size_t StripsAtOnce();
inline constexpr size_t kMostStripsAtOnce = 4;

// One of libjpeg's inverse DCTs, for a multiple of StripsAtOnce(). The fast one is that of x86. The
// accurate one returns false for a block so far from any real image's that libjpeg's own versions
// would differ on it.
bool TransformStrips(std::span<const Strip> strips, bool is_fast);

// One line of samples. The loop may go kLineSlack pixels past the end, both here and in the result.
struct Line {
  const uint8_t* luma;
  // Null for grey. If chroma is halved, the samples before the first and after the last are read.
  std::array<const uint8_t*, 2> chroma;
  // The next nearest lines of chroma, if it is halved downwards too.
  std::array<const uint8_t*, 2> far_chroma;
  bool is_halved;
};
inline constexpr int64_t kLineSlack = 64;

// libjpeg's smooth upsampling, and its conversion to RGB.
void ConvertLine(const Line& line, int64_t width, uint8_t* rgb);
// The same for a line that has chroma, with its reds, greens and blues `step` bytes apart.
void ConvertLineToChannels(const Line& line, int64_t width, uint8_t* reds, int64_t step);

}  // namespace feedline::jpeg
