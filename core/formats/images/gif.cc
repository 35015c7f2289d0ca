// Each frame is drawn over the one before. TensorFlow draws the first over black. Pillow shows the
// colour of the first frame's transparent pixels, and enlarges the canvas to hold that frame.
#include <gif_lib.h>

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/formats/images/image_codecs.h"

namespace feedline {
namespace {

class GifDecoder {
 public:
  GifDecoder(std::string_view bytes, const ImageOptions& options)
      : rest_(bytes), options_(options), gif_(DGifOpen(this, OnRead, &open_error_)) {}
  ~GifDecoder() { DGifCloseFile(gif_, &open_error_); }

  // Reads up to the start of the first frame's pixels.
  StatusOr<ImageHeader> ReadHeader() {
    if (gif_ == nullptr) return Damaged();
    FL_ASSIGN_OR_RETURN(const bool has_frame, FindFrame());
    if (!has_frame) return BadData("the GIF has no frames");
    if (!options_.tensorflow_rules) {
      gif_->SHeight = std::max(gif_->SHeight, gif_->Image.Top + gif_->Image.Height);
      gif_->SWidth = std::max(gif_->SWidth, gif_->Image.Left + gif_->Image.Width);
    }
    return ImageHeader{ImageFormat::kGif, gif_->SHeight, gif_->SWidth};
  }

  // A row for each frame.
  StatusOr<Column> Decode(bool all_frames, Allocator& allocator) {
    if (options_.channels != 0 && options_.channels != 3)
      return BadData("a GIF has 3 channels, not {}", options_.channels);
    FL_ASSIGN_OR_RETURN(const ImageHeader header, ReadHeader());
    for (bool has_frame = true; has_frame;) {
      if (SaturatingMultiply(std::ssize(frames_) + 1, header.height * header.width) >
          options_.max_pixels) {
        return BadData("the GIF's frames would expand to more than max_pixels, which is {}",
                       options_.max_pixels);
      }
      FL_RETURN_IF_ERROR(ReadFrame(allocator));
      FL_ASSIGN_OR_RETURN(has_frame, all_frames ? FindFrame() : false);
    }
    return Concatenate(frames_, allocator);
  }

 private:
  // False at the end of the file.
  StatusOr<bool> FindFrame() {
    for (GifRecordType type = UNDEFINED_RECORD_TYPE; type != IMAGE_DESC_RECORD_TYPE;) {
      if (DGifGetRecordType(gif_, &type) != GIF_OK) return Damaged();
      if (type == TERMINATE_RECORD_TYPE) return false;
      if (type == EXTENSION_RECORD_TYPE) FL_RETURN_IF_ERROR(ReadExtension());
    }
    if (DGifGetImageDesc(gif_) != GIF_OK) return Damaged();
    return true;
  }

  Status ReadExtension() {
    int code = 0;
    GifByteType* block = nullptr;
    if (DGifGetExtension(gif_, &code, &block) != GIF_OK) return Damaged();
    if (GraphicsControlBlock control; code == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
                                      DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK) {
      transparent_ = control.TransparentColor;
    }
    while (block != nullptr) {
      if (DGifGetExtensionNext(gif_, &block) != GIF_OK) return Damaged();
    }
    return OkStatus();
  }

  Status ReadFrame(Allocator& allocator) {
    const GifImageDesc& box = gif_->Image;
    const ColorMapObject* const colours = box.ColorMap != nullptr ? box.ColorMap : gif_->SColorMap;
    if (colours == nullptr || box.Width < 1)
      return BadData("the GIF is damaged: a frame has no colours, or no pixels");
    const int64_t height = gif_->SHeight;
    const int64_t width = gif_->SWidth;
    const bool gives_indices = options_.gives_numbers;
    const Layout layout(1, {height, width, gives_indices ? 1 : 3});
    FL_ASSIGN_OR_RETURN(const Column frame, Column::Allocate(DType::kUInt8, layout, allocator));
    const auto paint = [&, pixels = frame.data<uint8_t>()](int64_t pixel, int index) {
      if (gives_indices) {
        pixels[pixel] = index;
        return;
      }
      const GifColorType colour =
          index < colours->ColorCount ? colours->Colors[index] : GifColorType{};
      pixels[pixel * 3] = colour.Red;
      pixels[pixel * 3 + 1] = colour.Green;
      pixels[pixel * 3 + 2] = colour.Blue;
    };
    if (frames_.empty() && options_.tensorflow_rules) {
      std::fill(frame.bytes(), frame.bytes(1), '\0');
    } else if (frames_.empty()) {
      for (int64_t pixel = 0; pixel < height * width; ++pixel)
        paint(pixel, std::max(transparent_, 0));
    } else {
      std::copy(frames_.back().bytes(), frames_.back().bytes(1), frame.bytes());
    }

    // The first line of each pass, and its step.
    using Passes = std::vector<std::pair<int, int>>;
    std::vector<GifPixelType> line(box.Width);
    for (const auto& [first, step] :
         box.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
      for (int64_t y = box.Top + first; y < box.Top + box.Height; y += step) {
        if (DGifGetLine(gif_, line.data(), box.Width) != GIF_OK) return Damaged();
        for (int64_t x = box.Left; y < height && x < std::min<int64_t>(width, box.Left + box.Width);
             ++x) {
          const int index = line[x - box.Left];
          if (index == transparent_) continue;
          if (index >= colours->ColorCount && options_.tensorflow_rules)
            return BadData("the GIF is damaged: it uses a colour that it lacks");
          paint(y * width + x, index);
        }
      }
    }
    transparent_ = NO_TRANSPARENT_COLOR;
    frames_.push_back(frame);
    return OkStatus();
  }

  Status Damaged() const {
    const char* const problem = GifErrorString(gif_ != nullptr ? gif_->Error : open_error_);
    return BadData("the GIF is damaged: {}", problem != nullptr ? problem : "it can't be read");
  }

  static int OnRead(GifFileType* gif, GifByteType* out, int count) {
    std::string_view& rest = static_cast<GifDecoder*>(gif->UserData)->rest_;
    const size_t copied = rest.copy(reinterpret_cast<char*>(out), count);
    rest.remove_prefix(copied);
    return static_cast<int>(copied);
  }

  std::string_view rest_;
  const ImageOptions& options_;
  int open_error_ = 0;
  GifFileType* const gif_;
  int transparent_ = NO_TRANSPARENT_COLOR;
  Columns frames_;
};

}  // namespace

StatusOr<ImageHeader> ReadGifHeader(std::string_view bytes, const ImageOptions& options) {
  return GifDecoder(bytes, options).ReadHeader();
}

StatusOr<Column> DecodeGif(std::string_view bytes, const ImageOptions& options,
                           Allocator& allocator) {
  return GifDecoder(bytes, options).Decode(/*all_frames=*/false, allocator);
}

StatusOr<Column> DecodeGifFrames(std::string_view bytes, const ImageOptions& options,
                                 Allocator& allocator) {
  FL_ASSIGN_OR_RETURN(const Column frames,
                      GifDecoder(bytes, options).Decode(/*all_frames=*/true, allocator));
  return frames.Relabeled(Layout(1, Prepend(frames.rows(), frames.shape(0))));
}

}  // namespace feedline
