#include "core/io/inflater.h"

#include <zlib.h>

#include <algorithm>

namespace feedline {

Inflater::Inflater(File file, bool is_gzip)
    : file_(std::move(file)),
      is_gzip_(is_gzip),
      stream_(std::make_unique<z_stream>()),
      input_(256 << 10) {
  constexpr int kGzipWrapper = 16;
  if (inflateInit2(stream_.get(), MAX_WBITS + (is_gzip ? kGzipWrapper : 0)) != Z_OK) {
    Finish(Error(StatusCode::kResourceExhausted, "{}: no memory to decompress it", file_.path));
  }
}

Inflater::~Inflater() { inflateEnd(stream_.get()); }

int64_t Inflater::Read(char* out, int64_t count) {
  int64_t filled = 0;
  while (filled < count && !done_) {
    const auto room = static_cast<uInt>(std::min<int64_t>(count - filled, 1 << 30));
    stream_->next_out = reinterpret_cast<Bytef*>(out + filled);
    stream_->avail_out = room;
    Step();
    filled += room - stream_->avail_out;
  }
  return filled;
}

void Inflater::Step() {
  if (stream_->avail_in == 0) {
    const StatusOr<int64_t> size = file_.ReadAt(file_offset_, std::ssize(input_), input_.data());
    if (!size.ok() || (*size == 0 && between_members_)) return Finish(size.status());
    file_offset_ += *size;
    stream_->next_in = reinterpret_cast<Bytef*>(input_.data());
    stream_->avail_in = *size;
  }
  const int result = inflate(stream_.get(), Z_NO_FLUSH);
  between_members_ = result == Z_STREAM_END;
  if (between_members_) {
    inflateReset(stream_.get());
  } else if (result == Z_BUF_ERROR) {
    Finish(Damaged("ends too early", "Copy the file again"));
  } else if (result != Z_OK) {
    Finish(Damaged(
        fmt::format("is not valid ({})", stream_->msg != nullptr ? stream_->msg : zError(result)),
        "Check `compression`, or copy the file again"));
  }
}

void Inflater::Finish(Status status) {
  done_ = true;
  status_ = std::move(status);
}

Status Inflater::Damaged(std::string_view problem, std::string_view advice) const {
  return DataLoss("{}, byte {}: the {} data {}. {}", file_.path, file_offset_ - stream_->avail_in,
                  is_gzip_ ? "GZIP" : "ZLIB", problem, advice);
}

}  // namespace feedline
