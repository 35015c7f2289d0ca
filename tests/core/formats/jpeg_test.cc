// Our JPEG decoder against libjpeg-turbo.
#include <cstdio>
#include <random>

#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <jpeglib.h>

#include "core/formats/jpeg/loops.h"
#include "tests/fuzz/jpeg_comparison.h"

namespace feedline {
namespace {

class JpegMaker {
 public:
  explicit JpegMaker(int seed) : random_(seed) {}

  int Below(int count) { return static_cast<int>(random_() % count); }
  int OneOf(std::initializer_list<int> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }

  // Of a kind that our decoder takes.
  std::string Make() {
    jpeg_compress_struct info = {};
    jpeg_error_mgr errors;
    info.err = jpeg_std_error(&errors);
    errors.output_message = [](j_common_ptr) {};
    jpeg_create_compress(&info);
    unsigned char* bytes = nullptr;
    unsigned long size = 0;
    jpeg_mem_dest(&info, &bytes, &size);
    info.image_width = 5 + Below(OneOf({30, 150, 400}));
    info.image_height = 1 + Below(OneOf({20, 90}));
    info.input_components = OneOf({1, 3, 3, 3, 3});
    info.in_color_space = info.input_components == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&info);
    jpeg_set_quality(&info, OneOf({3, 30, 75, 90, 96, 100}), Below(2));
    info.comp_info[0].h_samp_factor = OneOf({1, 2});
    info.comp_info[0].v_samp_factor = OneOf({1, info.comp_info[0].h_samp_factor});
    info.restart_interval = OneOf({0, 0, 0, 1, 3, 8, 21});
    info.optimize_coding = OneOf({FALSE, TRUE, TRUE});
    for (int i = 0; i < info.num_components && Below(3) == 0; ++i) {
      info.comp_info[i].quant_tbl_no = Below(2);
      info.comp_info[i].dc_tbl_no = info.optimize_coding == TRUE ? i : Below(2);
      info.comp_info[i].ac_tbl_no = info.optimize_coding == TRUE ? 2 - i : Below(2);
    }
    jpeg_start_compress(&info, TRUE);
    WriteLines(info);
    jpeg_finish_compress(&info);
    jpeg_destroy_compress(&info);
    const std::unique_ptr<unsigned char, decltype(&std::free)> owner(bytes, std::free);
    return {reinterpret_cast<const char*>(bytes), size};
  }

  Box DrawBox(const ImageHeader& header) {
    if (Below(6) == 0) return header.whole();
    Box box = {Below(static_cast<int>(header.height)), Below(static_cast<int>(header.width))};
    box.height = 1 + Below(static_cast<int>(header.height - box.top));
    box.width = 1 + Below(static_cast<int>(header.width - box.left));
    return box;
  }

 private:
  // Slopes with steps and noise, from flat to nothing but black and white.
  void WriteLines(jpeg_compress_struct& info) {
    const int noise = OneOf({1, 4, 30, 5000});
    const int slope = OneOf({0, 1, 7});
    const int channels = info.input_components;
    std::vector<JSAMPLE> line(size_t{info.image_width} * channels);
    for (int y = 0; y < static_cast<int>(info.image_height); ++y) {
      for (int i = 0; i < std::ssize(line); ++i) {
        const int smooth = (i / channels * slope * (i % channels + 1) + y * slope) % 256;
        line[i] = std::clamp(smooth + Below(noise) - noise / 2, 0, 255);
      }
      JSAMPLE* start = line.data();
      jpeg_write_scanlines(&info, &start, 1);
    }
  }

  std::mt19937 random_;
};

TEST(Jpeg, EveryTargetGivesLibjpegsPixelsWithAndWithoutAnIndex) {
  const int64_t supported = hwy::SupportedTargets();
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    // A processor also has the lesser targets, which are the higher bits. Not all loops have
    // AVX-512.
    hwy::SetSupportedTargetsForTest(supported & -target);
    for (int seed = 0; seed < 250; ++seed) {
      JpegMaker maker(seed);
      const std::string bytes = maker.Make();
      const ImageOptions options = {.channels = maker.OneOf({0, 1, 3, 3})};
      const ImageHeader header = *ReadImageHeader(bytes, options);
      OneIndex index;
      for (int crop = 0; crop < 4; ++crop) {
        ASSERT_TRUE(DecodesAsLibjpeg(bytes, header, options, maker.DrawBox(header), index))
            << hwy::TargetName(target) << ", seed " << seed << ", crop " << crop;
        // Only our decoder makes one, and only once.
        ASSERT_EQ(index.additions, jpeg::StripsAtOnce() > 0 ? 1 : 0) << seed;
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Jpeg, TensorFlowsWindowsAndFastDctGiveLibjpegsPixelsToo) {
  int indexed = 0;
  for (int seed = 0; seed < 400; ++seed) {
    JpegMaker maker(seed);
    const std::string bytes = maker.Make();
    const ImageOptions options = {.channels = maker.OneOf({1, 3, 3}),
                                  .tensorflow_rules = seed % 4 > 0,
                                  .jpeg = {.fast_dct = seed % 3 > 0}};
    const ImageHeader header = *ReadImageHeader(bytes, options);
    OneIndex index;
    for (int crop = 0; crop < 6; ++crop)
      ASSERT_TRUE(DecodesAsLibjpeg(bytes, header, options, maker.DrawBox(header), index)) << seed;
    indexed += index.additions;
  }
  EXPECT_GT(indexed, 100);
}

TEST(Jpeg, ADamagedFileGivesLibjpegsPixelsOrItsError) {
  int indexed = 0;
  for (int seed = 0; seed < 1500; ++seed) {
    JpegMaker maker(seed);
    std::string bytes = maker.Make();
    const auto place = [&] { return maker.Below(static_cast<int>(bytes.size())); };
    if (seed % 8 == 0) bytes.erase(place(), maker.OneOf({1, 50, 1 << 30}));
    if (seed % 8 == 1) bytes.insert(place(), {'\xff', static_cast<char>(0xd0 + maker.Below(10))});
    if (seed % 8 > 1) bytes[place()] = static_cast<char>(maker.Below(256));
    const ImageOptions options = {.channels = 3, .max_pixels = 1 << 17};
    const StatusOr<ImageHeader> header = ReadImageHeader(bytes, options);
    OneIndex index;
    for (int crop = 0; header.ok() && crop < 2; ++crop)
      ASSERT_TRUE(DecodesAsLibjpeg(bytes, *header, options, maker.DrawBox(*header), index)) << seed;
    indexed += index.additions;
  }
  // Much damage leaves a scan that is regular.
  EXPECT_GT(indexed, 200);
}

TEST(Jpeg, AnIndexOfAnyBytesIsSafeToUse) {
  for (int seed = 0; seed < 200; ++seed) {
    JpegMaker maker(seed);
    const std::string bytes = maker.Make();
    const ImageOptions options = {.channels = 3, .jpeg = {.least_bytes_to_decode_quickly = 0}};
    const ImageHeader header = *ReadImageHeader(bytes, options);
    OneIndex index;
    ASSERT_TRUE(DecodeImage(bytes, header, options, header.whole(), Heap(), &index).ok());
    for (char& byte : index.value) byte = static_cast<char>(maker.Below(seed % 2 == 0 ? 256 : 2));
    index.value.resize(index.value.size() + maker.OneOf({0, 0, 0, 5}));
    EXPECT_TRUE(DecodeImage(bytes, header, options, maker.DrawBox(header), Heap(), &index).ok());
  }
}

}  // namespace
}  // namespace feedline
