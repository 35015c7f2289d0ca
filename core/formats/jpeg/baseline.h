// Decodes a part of an ordinary JPEG, to the very pixels that libjpeg-turbo gives.
//
// A JPEG is cut into MCUs of 8 or 16 pixels a side. Each has one, two or four blocks of luma and
// one of each chroma, and a block is 64 coefficients. The scan holds all the blocks as Huffman
// codes, so a block can be found only by going over all those before it. The first decoding does
// that, and leaves an index of places at which a later one can start.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "core/formats/jpeg/code.h"
#include "core/tensor/box.h"
#include "core/tensor/column.h"

namespace feedline::jpeg {

// What the headers say of a JPEG that has one scan, and is grey or YCbCr.
struct Baseline {
  struct Component {
    // 64 of them, row by row.
    const uint16_t* quantizers;
    StoredCode dc;
    StoredCode ac;
  };

  int64_t height;
  int64_t width;
  int component_count;
  std::array<Component, 3> components;
  // The luma blocks in an MCU: 1 by 1, 2 by 1 or 2 by 2.
  int across;
  int down;
  // In MCUs, or 0.
  int64_t restart_interval;
  // From the scan's first byte to the end of the file.
  std::string_view scan;

  // The rest says how to decode it. Halved chroma is smoothed as if the image had only these
  // columns of pixels. The first is where an MCU starts.
  int64_t first_column;
  int64_t end_column;
  bool has_fast_dct;
};

class Planes;

// Returns the samples of `box`, which it may widen by a pixel. `channels` is 1 or 3.
// `index` is empty, or else what an earlier call left in it for the same bytes. Returns nothing if
// the scan is irregular in any way, or if memory is short.
std::optional<Planes> DecodeBaseline(const Baseline& jpeg, int channels, Box box,
                                     std::string& index, Allocator& memory);

}  // namespace feedline::jpeg
