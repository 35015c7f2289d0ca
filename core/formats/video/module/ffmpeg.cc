#include "core/formats/video/module/ffmpeg.h"

#include <cstdarg>
#include <cstdio>
#include <mutex>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

namespace feedline {
namespace {

thread_local std::string* logged_error = nullptr;

void KeepError(void* /*source*/, int level, const char* format, va_list arguments) {
  if (level > AV_LOG_ERROR || logged_error == nullptr || !logged_error->empty()) return;
  std::array<char, 200> text = {};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  *logged_error = std::string(absl::StripAsciiWhitespace(text.data()));
}

void SetUpFfmpeg() {
  av_log_set_callback(KeepError);
  // FFmpeg sizes some tables by what a file declares. This leaves room for the index of a hundred
  // hours of video, and for a plane of 16 bits at four times the largest size that a level allows.
  av_max_alloc(size_t{288} << 20);
}

}  // namespace

LoggedError::LoggedError() : outer_(std::exchange(logged_error, &text_)) {
  static std::once_flag once;
  std::call_once(once, SetUpFfmpeg);
}

LoggedError::~LoggedError() { logged_error = outer_; }

absl::Status LoggedError::AsDamage(int code) const {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> meaning = {};
  av_strerror(code, meaning.data(), meaning.size());
  return absl::InvalidArgumentError(
      absl::StrCat("the video is damaged: ", exists() ? text_.c_str() : meaning.data()));
}

const VideoModule kFeedlineVideo = {ReadPackets, OpenDecoder};

}  // namespace feedline
