#pragma once

#include "core/kernels/framework/kernel.h"
#include "core/kernels/image/image_cache.h"
#include "feedline/v1/function.pb.h"

namespace feedline {

// The `run` of a decode_image kernel.
struct ImageDecoder {
  StatusOr<Columns> operator()(const Call& call) const;

  // Whether Decode needs no later conversion and the header tells the result's shape, so that later
  // steps can be fused with it.
  bool is_plain() const {
    return dtype == DType::kUInt8 && frames == v1::DecodeImage::FIRST && options.channels != 0 &&
           !options.tensorflow_rules;
  }

  // Decodes a part of the image that contains `wanted`.
  StatusOr<ImagePart> Decode(std::string_view bytes, const ImageHeader& header, const Box& wanted,
                             const Call& call, bool may_give_planes = false) const {
    ImageOptions own = options;
    own.may_give_planes = may_give_planes;
    return cache != nullptr ? cache->Decode(bytes, header, own, wanted, call.memory, call.content)
                            : DecodeImage(bytes, header, own, wanted, call.memory, call.content);
  }

  ImageOptions options;
  DType dtype;
  v1::DecodeImage::Frames frames;
  // May be null.
  std::shared_ptr<ImageCache> cache;
};

// The encoded image in a row. Fails unless the row is a single string.
StatusOr<std::string_view> ImageBytes(const Column& input, int64_t row);

}  // namespace feedline
