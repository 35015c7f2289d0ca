// mpg123, one frame at a time. libsndfile uses it too, but lets it choose its code by the
// processor, and guesses the length of a file that does not state one.
#include <cstring>

#include <mpg123.h>

#include "core/formats/audio/audio_module.h"

namespace feedline {
namespace {

// Each decoder rounds in its own way, so this names one that every processor of the kind has.
#if defined(__x86_64__)
constexpr const char* kMp3Decoder = "x86-64";
#else
constexpr const char* kMp3Decoder = "generic";
#endif

LibraryObject OpenMp3Decoder(int sample_rate, int channels) {
  mpg123_handle* const handle = mpg123_new(kMp3Decoder, nullptr);
  LibraryObject object(handle, [](void* own) { mpg123_delete(static_cast<mpg123_handle*>(own)); });
  // Setting all flags also turns off those for resampling and for gapless playback.
  constexpr int kFlags = MPG123_QUIET | MPG123_FORCE_FLOAT | MPG123_IGNORE_INFOFRAME |
                         MPG123_NO_READAHEAD | MPG123_NO_RESYNC;
  if (handle == nullptr || mpg123_param(handle, MPG123_FLAGS, kFlags, 0) != MPG123_OK ||
      mpg123_param(handle, MPG123_INDEX_SIZE, 0, 0) != MPG123_OK ||
      mpg123_format_none(handle) != MPG123_OK ||
      mpg123_format(handle, sample_rate, channels == 1 ? MPG123_MONO : MPG123_STEREO,
                    MPG123_ENC_FLOAT_32) != MPG123_OK ||
      mpg123_open_feed(handle) != MPG123_OK) {
    object.reset();
  }
  return object;
}

bool DecodeMp3Frame(void* decoder, std::string_view frame, int64_t values, float* out) {
  auto* const handle = static_cast<mpg123_handle*>(decoder);
  const auto* const bytes = reinterpret_cast<const unsigned char*>(frame.data());
  if (mpg123_feed(handle, bytes, frame.size()) != MPG123_OK) return false;
  unsigned char* decoded = nullptr;
  size_t size = 0;
  int result = mpg123_decode_frame(handle, nullptr, &decoded, &size);
  if (result == MPG123_NEW_FORMAT) result = mpg123_decode_frame(handle, nullptr, &decoded, &size);
  if (result != MPG123_OK || size != values * sizeof(float)) return false;
  std::memcpy(out, decoded, size);
  return true;
}

}  // namespace

const Mp3Library kFeedlineMp3 = {OpenMp3Decoder, DecodeMp3Frame};

}  // namespace feedline
