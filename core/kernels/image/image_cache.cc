#include "core/kernels/image/image_cache.h"

#include "core/base/hash.h"

namespace feedline {
namespace {

// The bytes of an entry's map node, column and buffer. Counting them bounds a cache of tiny images
// too.
constexpr int64_t kEntryOverhead = 384;

}  // namespace

StatusOr<ImagePart> ImageCache::Decode(std::string_view bytes, const ImageHeader& header,
                                       const ImageOptions& options, const Box& wanted,
                                       Allocator& memory, ContentCache* indexes) {
  // Under TensorFlow's rules, decoding a window gives other pixels than cropping the whole image.
  if (!header.whole().Contains(wanted) || (options.tensorflow_rules && wanted != header.whole()))
    return DecodeImage(bytes, header, options, wanted, memory, indexes);
  const Key key = HashWide(bytes);
  bool may_fit = memory.HasRoomToCache();
  {
    const Lock lock(mutex_);
    if (const auto found = images_.find(key); found != images_.end())
      return ImagePart{found->second, header.whole()};
    may_fit =
        may_fit &&
        header.height * header.width * std::max(options.channels, 1) + kEntryOverhead <= room_;
  }
  if (may_fit) {
    std::call_once(is_added_, [&] { memory.AddCache(weak_from_this()); });
    ImageOptions as_pixels = options;
    as_pixels.may_give_planes = false;
    StatusOr<ImagePart> whole = DecodeImage(bytes, header, as_pixels, header.whole(), memory);
    if (whole.ok()) Keep(key, whole->pixels);
    if (!absl::IsResourceExhausted(whole.status())) return whole;
  }
  return DecodeImage(bytes, header, options, wanted, memory, indexes);
}

void ImageCache::Empty() {
  const Lock lock(mutex_);
  images_.clear();
  room_ = 0;
}

void ImageCache::Keep(const Key& key, const Column& pixels) {
  const int64_t size = pixels.layout().total() * SizeOf(pixels.dtype()) + kEntryOverhead;
  const Lock lock(mutex_);
  if (size <= room_ && images_.emplace(key, pixels).second) room_ -= size;
}

}  // namespace feedline
