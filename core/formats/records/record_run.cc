#include "core/formats/records/record_run.h"

#include <array>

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

Status RecordRun::CopyPayload(int64_t record, char* out) const {
  const int64_t offset = BodyOf(record).offset;
  const int64_t size = PayloadSize(record);
  std::array<char, sizeof(uint32_t)> footer;
  FL_RETURN_IF_ERROR(Copy({offset, size}, out));
  FL_RETURN_IF_ERROR(Copy({offset + size, footer_bytes()}, footer.data()));
  return Verify(record, {out, static_cast<size_t>(size)}, footer.data());
}

Status RecordRun::Mismatch(int64_t record) const {
  return DataLoss("{}: the record's {} bytes don't match their checksum. Copy the file again",
                  Place(record), PayloadSize(record));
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
