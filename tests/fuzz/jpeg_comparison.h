// Compares our JPEG decoder with libjpeg-turbo, for the property tests and the fuzzer.
#pragma once

#include <cstring>

#include "core/formats/images/image.h"
#include "core/kernels/image/resample.h"

namespace feedline {

// Holds the index of one file.
struct OneIndex final : ContentCache {
  std::string Find(const Key& /*key*/) override { return value; }
  void Add(const Key& /*key*/, std::string_view index) override {
    value = index;
    ++additions;
  }

  std::string value;
  int additions = 0;
};

// A resize of `box`, whose size, filter and mirroring vary with the box.
inline Framing SomeResize(const Box& box) {
  Framing framing(box.height, box.width);
  framing.lines.source.begin = box.top;
  framing.columns.source.begin = box.left;
  framing.lines.scaled = framing.lines.kept.size = 1 + box.width * 7 % 80;
  framing.columns.scaled = framing.columns.kept.size = 1 + box.height * 5 % 80;
  framing.lines.mirrored = box.width % 3 == 0;
  framing.columns.mirrored = box.height % 2 == 0;
  framing.filter = box.top % 2 == 0 ? Filter::kBilinear : Filter::kBicubic;
  return framing;
}

inline bool ResizeAlike(const ImagePart& ours, const ImagePart& theirs, const Framing& framing) {
  const Layout layout(1, {framing.size().height, framing.size().width, theirs.pixels.shape(0)[2]});
  const Column one = *Column::Allocate(DType::kUInt8, layout, Heap());
  const Column other = *Column::Allocate(DType::kUInt8, layout, Heap());
  return Resample(ours, framing, one, Heap()).ok() &&
         Resample(theirs, framing, other, Heap()).ok() &&
         std::memcmp(one.bytes(), other.bytes(), layout.total()) == 0;
}

// Whether both give the same pixels in `box` and in a resize of it, or the same error.
inline bool DecodesAsLibjpeg(std::string_view bytes, const ImageHeader& header,
                             ImageOptions options, const Box& box, ContentCache& indexes) {
  options.jpeg.least_bytes_to_decode_quickly = 0;
  const StatusOr<ImagePart> ours = DecodeImage(bytes, header, options, box, Heap(), &indexes);
  options.jpeg.least_bytes_to_decode_quickly = INT64_MAX;
  const StatusOr<ImagePart> theirs = DecodeImage(bytes, header, options, box, Heap());
  if (!ours.ok() || !theirs.ok()) return ours.status() == theirs.status();
  const int64_t channels = theirs->pixels.shape(0)[2];
  const auto line = [&](const ImagePart& part, int64_t y) {
    return part.pixels.bytes() +
           ((y - part.box.top) * part.box.width + box.left - part.box.left) * channels;
  };
  if (ours->pixels.shape(0)[2] != channels || !ours->box.Contains(box)) return false;
  for (int64_t y = box.top; y < box.bottom(); ++y) {
    if (std::memcmp(line(*ours, y), line(*theirs, y), box.width * channels) != 0) return false;
  }
  const Framing framing = SomeResize(box);
  options.jpeg.least_bytes_to_decode_quickly = 0;
  options.may_give_planes = Blends(framing);
  const StatusOr<ImagePart> planes = DecodeImage(bytes, header, options, box, Heap(), &indexes);
  return planes.ok() && ResizeAlike(*planes, *theirs, framing);
}

}  // namespace feedline
