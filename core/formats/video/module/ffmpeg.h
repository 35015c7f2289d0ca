// What the files of the video module share.
#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
}

#include "core/formats/video/video_module.h"

namespace feedline {

// Owns an object that FFmpeg frees through a pointer to its pointer.
template <typename T, void (*kFree)(T**)>
struct FreeWith {
  void operator()(T* object) const { kFree(&object); }
};
template <typename T, void (*kFree)(T**)>
using Owned = std::unique_ptr<T, FreeWith<T, kFree>>;

// FFmpeg only logs the cause of an error, and for some errors it does nothing else. While a
// LoggedError exists, it keeps the first error that this thread logs. Nothing is ever printed.
class LoggedError {
 public:
  LoggedError();
  ~LoggedError();
  LoggedError(const LoggedError&) = delete;
  LoggedError& operator=(const LoggedError&) = delete;

  bool exists() const { return !text_.empty(); }
  // Damage, with the logged error as its cause, or else FFmpeg's `code`.
  absl::Status AsDamage(int code) const;

 private:
  std::string text_;
  std::string* const outer_;
};

absl::StatusOr<StoredVideo> ReadPackets(std::string_view bytes, VideoContainer container,
                                        const ChargeMemory& charge);
absl::StatusOr<std::unique_ptr<PacketDecoder>> OpenDecoder(const StoredVideo& video,
                                                           int64_t max_pixels, ChargeMemory charge);

}  // namespace feedline
