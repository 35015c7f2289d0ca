#include "core/formats/records/record_run.h"

namespace feedline {

RecordRun::RecordRun(Extent extent, RecordFraming framing, int64_t first, int64_t stride,
                     int64_t count)
    : extent_(std::move(extent)),
      framing_(framing),
      first_(first),
      stride_(stride),
      count_(count) {}

RecordRun::RecordRun(Extent extent, RecordFraming framing, Buffer starts, int64_t count)
    : extent_(std::move(extent)), framing_(framing), starts_(std::move(starts)), count_(count) {}

std::string RecordRun::Place(int64_t record) const {
  return fmt::format("{}, record {}", extent_.Place(Start(record)), records_before_ + record + 1);
}

void RecordRun::Prefetch(int64_t record) const {
  if (is_in_place()) extent_.mapping->Prefetch(Start(record), Start(record + 1) - Start(record));
}

Status RecordRun::CopyPayload(int64_t record, char* out) const {
  FL_RETURN_IF_ERROR(CopyUnverified(record, out));
  return Verify(record, {out, static_cast<size_t>(PayloadSize(record))});
}

Status RecordRun::Verify(int64_t record, std::string_view payload) const {
  if (framing_.checksum == nullptr) return OkStatus();
  uint32_t stored = 0;
  FL_RETURN_IF_ERROR(extent_.Copy(Start(record + 1) - footer_bytes(), sizeof stored,
                                  reinterpret_cast<char*>(&stored)));
  if (stored == framing_.checksum(payload)) return OkStatus();
  return DataLoss("{}: the record's {} bytes don't match their checksum. Copy the file again",
                  Place(record), payload.size());
}

StatusOr<RecordRun> RecordRun::CopyOut(int64_t record, Allocator& allocator) const {
  Extent own = {.path = extent_.path,
                .begin = Start(record),
                .end = Start(record + 1),
                .is_downloaded = extent_.is_downloaded};
  const int64_t size = own.end - own.begin;
  FL_ASSIGN_OR_RETURN(own.buffer, allocator.Allocate(size));
  FL_RETURN_IF_ERROR(extent_.Copy(own.begin, size, own.buffer.get()));
  RecordRun run(std::move(own), framing_, Start(record), size, 1);
  run.set_records_before(records_before_ + record);
  run.set_rewriter(rewriter_);
  return run;
}

}  // namespace feedline
