// The records of TFRecord files, each a scalar string.
#include "core/formats/tfrecord.h"

#include "core/ops/file_source.h"

namespace feedline {
namespace {

StatusOr<NodePtr> Build(const v1::TFRecord& spec, OpContext& context) {
  FL_ASSIGN_OR_RETURN(const Compression compression, FromProto(spec.compression()));
  FL_RETURN_IF_ERROR(FindFiles(spec.files(), context));
  const auto open = [compression](File file, size_t,
                                  Allocator& memory) -> StatusOr<std::unique_ptr<RecordReader>> {
    FL_ASSIGN_OR_RETURN(auto content, Content::Open(std::move(file), compression, memory));
    return ReadTFRecords(std::move(content), memory);
  };
  return MakeFileSource(context, {.open = open});
}

const bool kRegistered = Ops::Add(Build);

}  // namespace
}  // namespace feedline
