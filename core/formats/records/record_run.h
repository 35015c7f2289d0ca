// What every format's reader gives: where records are, not their bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/endian.h"
#include "core/io/content.h"

namespace feedline {

// What surrounds each record's payload in a file.
struct RecordFraming {
  int64_t header_bytes = 0;
  // If set, the payload is followed by four bytes that must equal checksum(payload).
  uint32_t (*checksum)(std::string_view payload) = nullptr;
};

// Brings a record into the form that its format's decoder expects, where that takes knowing its
// file. It is given the record's bytes and their offset. Thread-safe.
using RecordRewriter =
    std::function<StatusOr<std::string>(std::string_view record, int64_t offset)>;

// Consecutive records of one file. Immutable.
class RecordRun {
 public:
  // Keeps one run's index small, and one read short.
  static constexpr int64_t kMaxRecords = 1 << 16;

  // Records of `stride` bytes, framing included.
  RecordRun(Extent extent, RecordFraming framing, int64_t first, int64_t stride, int64_t count);
  // `starts` holds count + 1 int64 offsets.
  RecordRun(Extent extent, RecordFraming framing, Buffer starts, int64_t count);

  const std::string& path() const { return *extent_.path; }
  int64_t count() const { return count_; }
  // If false, the run holds its records' bytes in memory.
  bool is_in_place() const { return extent_.is_in_place(); }

  // Whether its records were found by scanning the file's bytes as they are stored.
  bool is_scanned_in_place() const { return starts_ && (is_in_place() || extent_.is_downloaded); }

  // Where a record's payload is, with the checksum that follows it, if any.
  struct Body {
    int64_t offset;
    int64_t size;
  };
  Body BodyOf(int64_t record) const {
    const int64_t offset = Start(record) + framing_.header_bytes;
    return {offset, Start(record + 1) - offset};
  }
  void PrefetchStart(int64_t record) const {
    if (starts_) __builtin_prefetch(starts_.get() + record * sizeof(int64_t));
  }
  int64_t PayloadSize(int64_t record) const { return BodyOf(record).size - footer_bytes(); }
  int64_t footer_bytes() const { return framing_.checksum != nullptr ? 4 : 0; }
  const FileView* view() const { return extent_.mapping.get(); }
  // Verifies the checksum on the copy.
  Status CopyPayload(int64_t record, char* out) const;
  // The same in steps, for many records. `out` gets the whole body.
  void Prefetch(Body body) const {
    if (is_in_place()) extent_.mapping->Prefetch(body.offset, body.size);
  }
  Status Copy(Body body, char* out) const { return extent_.Copy(body.offset, body.size, out); }
  Status Verify(int64_t record, std::string_view payload, const char* footer) const {
    if (framing_.checksum == nullptr) return OkStatus();
    return LoadLittleEndian<uint32_t>(footer) == framing_.checksum(payload) ? OkStatus()
                                                                            : Mismatch(record);
  }
  // The offset of a record, or with count(), that of the run's end.
  int64_t Start(int64_t record) const {
    return starts_ ? reinterpret_cast<const int64_t*>(starts_.get())[record]
                   : first_ + record * stride_;
  }
  // Such as "train.tfrecord, byte 4096, record 7".
  std::string Place(int64_t record) const;
  void set_records_before(int64_t count) { records_before_ = count; }

  // May be null. CopyPayload does not apply it.
  const RecordRewriter* rewriter() const { return rewriter_.get(); }
  void set_rewriter(std::shared_ptr<const RecordRewriter> rewriter) {
    rewriter_ = std::move(rewriter);
  }

  // A run of that record alone, with its own copy of the bytes.
  StatusOr<RecordRun> CopyOut(int64_t record, Allocator& allocator) const;

 private:
  Status Mismatch(int64_t record) const;

  Extent extent_;
  RecordFraming framing_;
  Buffer starts_;
  std::shared_ptr<const RecordRewriter> rewriter_;
  int64_t first_ = 0;
  int64_t stride_ = 0;
  int64_t count_;
  int64_t records_before_ = 0;
};

// One pass over one file. Used by one thread at a time. Calls may block.
class RecordReader {
 public:
  virtual ~RecordReader() = default;
  // A run of no records is the end. Records that come before damage are returned before it.
  virtual StatusOr<RecordRun> ReadRun() = 0;
};

// For a format whose records are found only by going through the file.
class ScanningReader : public RecordReader {
 public:
  // Used instead of ReadRun: returns the next records at the offsets that an earlier scan of the
  // mapped file found.
  virtual StatusOr<RecordRun> Adopt(Buffer starts, int64_t count) = 0;
};

}  // namespace feedline
