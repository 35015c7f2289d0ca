#include <algorithm>
#include <csetjmp>
#include <cstdio>
#include <cstring>

#include <jpeglib.h>

#include "core/formats/images/image_codecs.h"
#include "core/formats/jpeg/baseline.h"

namespace feedline {
namespace {

// It seeds the keys of entropy indexes, and must change with their format.
constexpr uint64_t kIndexVersion = 1;

// libjpeg's fast DCT rounds differently on each kind of processor.
#ifdef __x86_64__
constexpr bool kHasOurFastDct = true;
#else
constexpr bool kHasOurFastDct = false;
#endif

// Whether the first marker in a scan's data, apart from restarts, ends the image. Only a marker, or
// the lack of one, makes libjpeg fail there.
bool EndsCleanly(std::string_view scan) {
  for (size_t at = scan.find('\xFF'); at != std::string_view::npos && at + 1 < scan.size();
       at = scan.find('\xFF', at + 1)) {
    const auto code = static_cast<uint8_t>(scan[at + 1]);
    if (code != 0 && code != 0xFF && (code & ~7) != JPEG_RST0) return code == JPEG_EOI;
  }
  return false;
}

// libjpeg reports errors by a longjmp, so every call to it goes through Try.
class JpegDecoder {
 public:
  JpegDecoder(std::string_view bytes, bool recover_truncated)
      : bytes_(bytes), recover_truncated_(recover_truncated) {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = [](j_common_ptr info) {
      auto& self = *static_cast<JpegDecoder*>(info->client_data);
      info->err->format_message(info, self.message_);
      std::longjmp(self.jump_, 1);
    };
    errors_.output_message = [](j_common_ptr) {};
    source_ = {.next_input_byte = reinterpret_cast<const JOCTET*>(bytes.data()),
               .bytes_in_buffer = bytes.size(),
               .init_source = [](j_decompress_ptr) {},
               .fill_input_buffer = RunOut,
               .skip_input_data = SkipBytes,
               .resync_to_restart = jpeg_resync_to_restart,
               .term_source = [](j_decompress_ptr) {}};
  }
  ~JpegDecoder() { jpeg_destroy_decompress(&info_); }

  StatusOr<Shape> ReadHeader(bool keep_exif = false) {
    FL_RETURN_IF_ERROR(Try([&] {
      jpeg_create_decompress(&info_);
      info_.src = &source_;
      info_.progress = &progress_;
      if (keep_exif) jpeg_save_markers(&info_, JPEG_APP0 + 1, 0xFFFF);
      jpeg_read_header(&info_, TRUE);
    }));
    return Shape{info_.image_height, info_.image_width, info_.num_components};
  }

  // The result points into this decoder.
  ImageMetadata Metadata() const {
    ImageMetadata metadata;
    for (const auto* marker = info_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with("Exif") && metadata.exif.empty()) metadata.exif = data;
      if (data.starts_with("http://ns.adobe.com/xap/1.0/")) metadata.xmp = data;
    }
    return metadata;
  }

  StatusOr<ImagePart> Decode(const ImageOptions& options, const Box& wanted, Allocator& allocator,
                             ContentCache* indexes) {
    const JpegOptions& jpeg = options.jpeg;
    FL_ASSIGN_OR_RETURN(const Shape stored, ReadHeader());
    const int channels =
        options.channels != 0 ? options.channels : std::min(info_.num_components, 3);
    if (channels == 4)
      return options.Unsuitable(BadData("a JPEG has no alpha channel; use 1 or 3 channels"));
    const bool is_cmyk = info_.jpeg_color_space == JCS_CMYK || info_.jpeg_color_space == JCS_YCCK;
    info_.out_color_space = channels == 1 ? JCS_GRAYSCALE : is_cmyk ? JCS_CMYK : JCS_RGB;
    info_.do_fancy_upsampling = jpeg.plain_upscaling ? FALSE : TRUE;
    info_.scale_denom = jpeg.ratio;
    info_.dct_method = jpeg.fast_dct ? JDCT_IFAST : JDCT_ISLOW;
    bool buffers_all = false;
    FL_RETURN_IF_ERROR(Try([&] {
      jpeg_calc_output_dimensions(&info_);
      buffers_all = jpeg_has_multiple_scans(&info_) != FALSE;
    }));
    if (channels == 2) return BadData("the JPEG has 2 channels");
    if (std::optional<ImagePart> part =
            DecodeQuickly(options, channels, wanted, allocator, indexes))
      return *std::move(part);

    const Box box = options.tensorflow_rules ? wanted : ExactBox(wanted, jpeg, buffers_all);
    // Charges the budget for the coefficients that libjpeg will allocate, so that a header can't
    // claim unlimited memory.
    FL_ASSIGN_OR_RETURN(const Buffer claim,
                        allocator.Allocate(buffers_all ? NumValues(stored) * 2 : 0));
    FL_ASSIGN_OR_RETURN(const Buffer line, allocator.Allocate(int64_t{info_.output_width} * 4));
    FL_ASSIGN_OR_RETURN(
        const Column image,
        Column::Allocate(DType::kUInt8, Layout(1, {box.height, box.width, channels}), allocator));

    const Status status = Try([&] {
      ReadLines(box, options.tensorflow_rules, reinterpret_cast<JSAMPLE*>(line.get()), image);
    });
    const auto needed =
        static_cast<float>(box.height) * std::clamp(jpeg.acceptable_fraction, 0.0F, 1.0F);
    if (!status.ok() && (!cut_short_ || static_cast<float>(lines_read_) < needed)) return status;
    std::fill(image.bytes() + lines_read_ * box.width * channels, image.bytes(1), '\0');
    return ImagePart{image, box};
  }

 private:
  // `call` must own nothing with a destructor, since longjmp would skip it.
  template <typename Call>
  Status Try(const Call& call) {
    if (setjmp(jump_) != 0)
      return BadData("the JPEG is damaged: {}", cut_short_ ? "it is cut short" : message_);
    call();
    return OkStatus();
  }

  std::string_view scan() const {
    return {reinterpret_cast<const char*>(source_.next_input_byte), source_.bytes_in_buffer};
  }

  // Absent unless the headers are of the ordinary kind.
  std::optional<jpeg::Baseline> AsBaseline() const {
    const int count = info_.num_components;
    if (info_.progressive_mode != FALSE || info_.arith_code != FALSE ||
        info_.comps_in_scan != count ||
        info_.jpeg_color_space != (count == 1 ? JCS_GRAYSCALE : JCS_YCbCr)) {
      return std::nullopt;
    }
    jpeg::Baseline baseline = {.height = info_.image_height,
                               .width = info_.image_width,
                               .component_count = count,
                               .across = count == 1 ? 1 : info_.max_h_samp_factor,
                               .down = count == 1 ? 1 : info_.max_v_samp_factor,
                               .restart_interval = info_.restart_interval,
                               .scan = scan()};
    if (baseline.across > 2 || baseline.down > baseline.across) return std::nullopt;
    for (int i = 0; i < count; ++i) {
      const jpeg_component_info& own = info_.comp_info[i];
      const auto find = [](const auto& tables, size_t number) {
        return number < std::size(tables) ? tables[number] : nullptr;
      };
      const JQUANT_TBL* const quantizers = find(info_.quant_tbl_ptrs, own.quant_tbl_no);
      const JHUFF_TBL* const dc = find(info_.dc_huff_tbl_ptrs, own.dc_tbl_no);
      const JHUFF_TBL* const ac = find(info_.ac_huff_tbl_ptrs, own.ac_tbl_no);
      if (info_.cur_comp_info[i] != &own || quantizers == nullptr || dc == nullptr ||
          ac == nullptr || own.h_samp_factor != (i == 0 ? info_.max_h_samp_factor : 1) ||
          own.v_samp_factor != (i == 0 ? info_.max_v_samp_factor : 1)) {
        return std::nullopt;
      }
      baseline.components[i] = {
          quantizers->quantval, {dc->bits + 1, dc->huffval}, {ac->bits + 1, ac->huffval}};
    }
    return baseline;
  }

  // With our own decoder. If that gives nothing, libjpeg decides what the file holds.
  std::optional<ImagePart> DecodeQuickly(const ImageOptions& options, int channels, const Box& box,
                                         Allocator& allocator, ContentCache* indexes) const {
    const JpegOptions& own = options.jpeg;
    if (std::ssize(bytes_) < own.least_bytes_to_decode_quickly || own.ratio != 1 ||
        (own.fast_dct && !kHasOurFastDct))
      return std::nullopt;
    std::optional<jpeg::Baseline> baseline = AsBaseline();
    if (!baseline || (baseline->across > 1 && own.plain_upscaling)) return std::nullopt;
    const int64_t mcu_width = int64_t{DCTSIZE} * baseline->across;
    baseline->first_column = options.tensorflow_rules ? box.left / mcu_width * mcu_width : 0;
    baseline->end_column = options.tensorflow_rules ? box.right() : baseline->width;
    baseline->has_fast_dct = own.fast_dct;
    const ContentCache::Key key = indexes != nullptr ? HashWide(bytes_, kIndexVersion) : WideHash();
    std::string index = indexes != nullptr ? indexes->Find(key) : "";
    const bool is_new = index.empty();
    std::optional<jpeg::Planes> planes = DecodeBaseline(*baseline, channels, box, index, allocator);
    if (!planes) return std::nullopt;
    if (is_new && !index.empty() && indexes != nullptr) indexes->Add(key, index);
    if (options.may_give_planes) return ImagePart{{}, planes->box(), planes};
    const std::optional<Column> pixels = planes->ToPixels(allocator);
    if (!pixels) return std::nullopt;
    return ImagePart{*pixels, planes->box()};
  }

  // Returns a box around `wanted` whose decoding gives the same pixels inside `wanted` as decoding
  // the whole image, and fails if that would.
  Box ExactBox(const Box& wanted, const JpegOptions& options, bool buffers_all) const {
    const Box whole = {0, 0, info_.output_height, info_.output_width};
    if (wanted == whole || options.ratio != 1 || options.plain_upscaling ||
        !(buffers_all || EndsCleanly(scan())))
      return whole;
    // libjpeg smooths an incomplete progressive image with the blocks on either side, so keep whole
    // lines.
    if (info_.progressive_mode != FALSE) return {wanted.top, 0, wanted.height, whole.width};
    // Subsampled colours are blended with their neighbours, which a box's last columns lack.
    const int64_t samples = info_.max_h_samp_factor;
    const int64_t margin = samples > 1 ? 3 * samples : 0;
    const int64_t block = DCTSIZE * samples;
    const int64_t left = std::max<int64_t>(wanted.left - margin, 0) / block * block;
    const int64_t right = std::min(wanted.left + wanted.width + margin, whole.width);
    return {wanted.top, left, wanted.height, right - left};
  }

  void ReadLines(const Box& box, bool tensorflow_rules, JSAMPLE* line, const Column& image) {
    const auto [top, left, height, width] = box;
    const int64_t line_bytes = width * image.shape(0)[2];
    jpeg_start_decompress(&info_);
    // jpeg_crop_scanline widens this range outwards to block boundaries.
    auto first = static_cast<JDIMENSION>(left);
    auto count = static_cast<JDIMENSION>(width);
    if (count < info_.output_width) jpeg_crop_scanline(&info_, &first, &count);
    if (top > 0) jpeg_skip_scanlines(&info_, top);
    const bool is_cmyk = info_.out_color_space == JCS_CMYK;
    const JSAMPLE* const wanted = line + (left - first) * info_.output_components;
    for (; lines_read_ < height; ++lines_read_) {
      JSAMPLE* out = image.data<JSAMPLE>() + lines_read_ * line_bytes;
      const bool is_direct = !is_cmyk && count == width;
      jpeg_read_scanlines(&info_, is_direct ? &out : &line, 1);
      if (is_cmyk) {
        CmykToRgb(wanted, width, tensorflow_rules, out);
      } else if (!is_direct) {
        std::memcpy(out, wanted, line_bytes);
      }
    }
    if (info_.output_scanline == info_.output_height) jpeg_finish_decompress(&info_);
  }

  // Converts CMYK to RGB. Adobe's files store each ink inverted. Pillow assumes that of all files,
  // and rounds.
  void CmykToRgb(const JSAMPLE* inks, int64_t pixels, bool tensorflow_rules, JSAMPLE* out) const {
    const int flip = tensorflow_rules && info_.saw_Adobe_marker == FALSE ? 255 : 0;
    const int rounding = tensorflow_rules ? 0 : 127;
    for (; pixels > 0; --pixels, inks += 4) {
      for (int channel = 0; channel < 3; ++channel)
        *out++ = ((inks[channel] ^ flip) * (inks[3] ^ flip) + rounding) / 255;
    }
  }

  static boolean RunOut(j_decompress_ptr info) {
    static constexpr JOCTET kEndOfImage[] = {0xFF, JPEG_EOI};
    auto& self = *static_cast<JpegDecoder*>(info->client_data);
    if (!std::exchange(self.recover_truncated_, false)) {
      self.cut_short_ = true;
      std::longjmp(self.jump_, 1);
    }
    self.source_.next_input_byte = kEndOfImage;
    self.source_.bytes_in_buffer = sizeof kEndOfImage;
    return TRUE;
  }

  // Real files have about ten scans, and each costs a pass over the whole image.
  static void LimitScans(j_common_ptr info) {
    constexpr int kMaxScans = 500;
    auto& self = *static_cast<JpegDecoder*>(info->client_data);
    if (self.info_.input_scan_number <= kMaxScans) return;
    std::snprintf(self.message_, sizeof self.message_, "it has more than %d scans", kMaxScans);
    std::longjmp(self.jump_, 1);
  }

  static void SkipBytes(j_decompress_ptr info, long count) {
    const size_t skipped = std::min<size_t>(std::max(count, 0L), info->src->bytes_in_buffer);
    info->src->next_input_byte += skipped;
    info->src->bytes_in_buffer -= skipped;
  }

  const std::string_view bytes_;
  jpeg_decompress_struct info_ = {};
  jpeg_error_mgr errors_;
  jpeg_source_mgr source_;
  jpeg_progress_mgr progress_ = {.progress_monitor = LimitScans};
  std::jmp_buf jump_;
  char message_[JMSG_LENGTH_MAX] = "";
  bool recover_truncated_;
  bool cut_short_ = false;
  int64_t lines_read_ = 0;
};

}  // namespace

StatusOr<ImageHeader> ReadJpegHeader(std::string_view bytes, const ImageOptions& options) {
  JpegDecoder decoder(bytes, options.jpeg.recover_truncated);
  FL_ASSIGN_OR_RETURN(const Shape shape, decoder.ReadHeader(options.exif_orientation));
  FL_ASSIGN_OR_RETURN(const int orientation, ReadOrientation(decoder.Metadata(), options.rules));
  return ImageHeader{ImageFormat::kJpeg, shape[0],    shape[1],
                     shape[2] == 1,      orientation, static_cast<int>(shape[2]),
                     /*is_lossy=*/true};
}

StatusOr<ImagePart> DecodeJpeg(std::string_view bytes, const ImageOptions& options,
                               const Box& wanted, Allocator& allocator, ContentCache* indexes) {
  return JpegDecoder(bytes, options.jpeg.recover_truncated)
      .Decode(options, wanted, allocator, indexes);
}

StatusOr<Shape> ReadJpegShape(std::string_view bytes) {
  return JpegDecoder(bytes, /*recover_truncated=*/false).ReadHeader();
}

}  // namespace feedline
