#include "core/formats/records/tfrecord.h"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "core/base/arithmetic.h"
#include "core/base/endian.h"
#include "core/formats/records/crc32c.h"
#include "core/formats/records/signature.h"

namespace feedline {
namespace {

constexpr int64_t kHeaderBytes = 12;
constexpr int64_t kFooterBytes = 4;
// So that the first batch of a huge file does not wait for all of its index.
constexpr int64_t kMaxRunBytes = 32 << 20;

class TFRecordReader final : public ScanningReader {
 public:
  TFRecordReader(std::unique_ptr<Content> content, TFRecordOptions options, Allocator& allocator)
      : content_(std::move(content)), options_(options), allocator_(allocator) {}

  StatusOr<RecordRun> ReadRun() override {
    FL_ASSIGN_OR_RETURN(Extent extent, content_->Fetch(offset_, kHeaderBytes));
    std::vector<int64_t> starts = {offset_};
    if (extent.end > offset_) {
      FL_ASSIGN_OR_RETURN(const int64_t size, FramedSize(extent));
      FL_ASSIGN_OR_RETURN(extent, content_->Fetch(offset_, size));
      if (size > extent.end - offset_) return CutShort(extent, size);
    }
    // Stops before damage, which is then the first record of the next run.
    while (std::ssize(starts) <= RecordRun::kMaxRecords && offset_ - starts[0] < kMaxRunBytes &&
           extent.end - offset_ >= kHeaderBytes) {
      StatusOr<int64_t> size = FramedSize(extent);
      if (options_.verify_payloads && size.ok() && *size <= extent.end - offset_) {
        if (Status intact = VerifyPayload(extent, *size); !intact.ok()) size = intact;
      }
      if (!size.ok() && starts.size() == 1) return size.status();
      if (!size.ok() || *size > extent.end - offset_) break;
      starts.push_back(offset_ += *size);
    }
    FL_ASSIGN_OR_RETURN(Buffer index, allocator_.Allocate(std::ssize(starts) * 8));
    std::copy(starts.begin(), starts.end(), reinterpret_cast<int64_t*>(index.get()));
    return RecordRun(std::move(extent), {kHeaderBytes, MaskedCrc32c}, std::move(index),
                     std::ssize(starts) - 1);
  }

  StatusOr<RecordRun> Adopt(Buffer starts, int64_t count) override {
    FL_ASSIGN_OR_RETURN(Extent extent, content_->Fetch(offset_, 0));
    RecordRun run(std::move(extent), {kHeaderBytes, MaskedCrc32c}, std::move(starts), count);
    offset_ = run.Start(count);
    return run;
  }

 private:
  // The size of the record at `offset_`, with its header and footer.
  StatusOr<int64_t> FramedSize(const Extent& extent) const {
    if (extent.end - offset_ < kHeaderBytes) {
      return DataLoss(
          "{}: the file ends {} bytes into a record's {}-byte header. Copy the file again",
          extent.Place(offset_), extent.end - offset_, kHeaderBytes);
    }
    std::array<char, kHeaderBytes> header;
    FL_RETURN_IF_ERROR(extent.Copy(offset_, kHeaderBytes, header.data()));
    if (MaskedCrc32c({header.data(), 8}) != LoadLittleEndian<uint32_t>(header.data() + 8)) {
      return BadLength(extent);
    }
    const auto length = std::min<uint64_t>(LoadLittleEndian<uint64_t>(header.data()), kInt64Max);
    return SaturatingAdd(static_cast<int64_t>(length), kHeaderBytes + kFooterBytes);
  }

  Status VerifyPayload(const Extent& extent, int64_t size) const {
    FL_ASSIGN_OR_RETURN(const Buffer payload, allocator_.Allocate(size));
    return RecordRun(extent, {kHeaderBytes, MaskedCrc32c}, offset_, size, 1)
        .CopyPayload(0, payload.get());
  }

  Status BadLength(const Extent& extent) const {
    const auto error = [&](std::string_view advice) {
      return DataLoss("{}: the record's length doesn't match its checksum. {}",
                      extent.Place(offset_), advice);
    };
    if (offset_ > 0) return error("Copy the file again");
    FL_ASSIGN_OR_RETURN(const std::string start, StartOf(extent));
    std::string advice;
    if (const Compression found = DetectCompression(start); found != Compression::kNone) {
      advice = fmt::format("The file looks compressed: set compression to {}", NameOf(found));
    } else if (const char* const phrase = FindSignature(start).phrase) {
      advice = fmt::format("The file looks like {}", phrase);
    } else if (StartsAsZlib(start)) {
      advice = "If the file is compressed, set compression to ZLIB";
    } else {
      return error("Check that this is a TFRecord file");
    }
    return options_.other_formats_are_damage ? error(advice) : NotDamage(error(advice));
  }

  Status CutShort(const Extent& extent, int64_t size) const {
    return DataLoss(
        "{}: the record declares {} bytes and a checksum, but only {} bytes remain. Copy the file "
        "again",
        extent.Place(offset_), size - kHeaderBytes - kFooterBytes,
        extent.end - offset_ - kHeaderBytes);
  }

  std::unique_ptr<Content> content_;
  const TFRecordOptions options_;
  Allocator& allocator_;
  int64_t offset_ = 0;
};

}  // namespace

uint32_t MaskedCrc32c(std::string_view bytes) { return std::rotr(Crc32c(bytes), 15) + 0xA282EAD8; }

std::unique_ptr<ScanningReader> ReadTFRecords(std::unique_ptr<Content> content,
                                              TFRecordOptions options, Allocator& allocator) {
  return std::make_unique<TFRecordReader>(std::move(content), options, allocator);
}

}  // namespace feedline
