// Decodes WebP images. An animation gives its first frame.
#include <algorithm>
#include <memory>

#include <webp/decode.h>
#include <webp/demux.h>

#include "core/formats/images/image_codecs.h"

namespace feedline {
namespace {

using Container = std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)>;

StatusOr<Container> Open(std::string_view bytes) {
  const WebPData data = {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  Container container(WebPDemux(&data), WebPDemuxDelete);
  if (container != nullptr) return container;
  return BadData("the WebP is damaged: it is cut short, or its chunks make no sense");
}

// Returns a view into the file's bytes, or an empty one if there is no such chunk.
std::string_view FindChunk(const Container& container, const char* name) {
  WebPChunkIterator found;
  if (WebPDemuxGetChunk(container.get(), name, 1, &found) == 0) return {};
  const std::string_view data(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
  WebPDemuxReleaseChunkIterator(&found);
  return data;
}

}  // namespace

StatusOr<ImageHeader> ReadWebpHeader(std::string_view bytes, const ImageOptions& options) {
  FL_ASSIGN_OR_RETURN(const Container container, Open(bytes));
  ImageHeader header = {ImageFormat::kWebp, WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_HEIGHT),
                        WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_WIDTH)};
  if (WebPIterator frame; WebPDemuxGetFrame(container.get(), 1, &frame) != 0) {
    constexpr int kLossy = 1;
    WebPBitstreamFeatures features = {};
    WebPGetFeatures(frame.fragment.bytes, frame.fragment.size, &features);
    header.channels = frame.has_alpha != 0 ? 4 : 3;
    header.is_lossy = features.format == kLossy;
    WebPDemuxReleaseIterator(&frame);
  }
  if (options.exif_orientation) {
    const ImageMetadata metadata = {.exif = FindChunk(container, "EXIF"),
                                    .xmp = FindChunk(container, "XMP ")};
    FL_ASSIGN_OR_RETURN(header.orientation, ReadOrientation(metadata, options.rules));
  }
  return header;
}

StatusOr<Column> DecodeWebp(std::string_view bytes, const ImageOptions& options,
                            Allocator& allocator) {
  FL_ASSIGN_OR_RETURN(const Container container, Open(bytes));
  WebPIterator frame;
  if (WebPDemuxGetFrame(container.get(), 1, &frame) == 0) return BadData("the WebP has no frames");
  const std::unique_ptr<WebPIterator, decltype(&WebPDemuxReleaseIterator)> release(
      &frame, WebPDemuxReleaseIterator);
  const int64_t height = WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_HEIGHT);
  const int64_t width = WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_WIDTH);
  const int channels = options.channels != 0 ? options.channels : frame.has_alpha != 0 ? 4 : 3;
  // Charges the budget for the copy that libwebp holds of a lossless image.
  FL_ASSIGN_OR_RETURN(const Buffer claim, allocator.Allocate(height * width * 4));
  FL_ASSIGN_OR_RETURN(
      const Column image,
      Column::Allocate(DType::kUInt8, Layout(1, {height, width, channels}), allocator));
  if (frame.height != height || frame.width != width)
    std::fill(image.bytes(), image.bytes(1), '\0');

  // The demuxer has checked that the frame is inside the canvas.
  const int64_t first = (frame.y_offset * width + frame.x_offset) * channels;
  const auto decode = channels == 4 ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  if (decode(frame.fragment.bytes, frame.fragment.size, image.data<uint8_t>() + first,
             image.layout().total() - first, static_cast<int>(width * channels)) == nullptr) {
    return BadData("the WebP is damaged: its pixels can't be decoded");
  }
  return image;
}

}  // namespace feedline
