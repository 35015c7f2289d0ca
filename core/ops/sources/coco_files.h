// Shares the files of annotations that have been read.
#pragma once

#include <memory>
#include <string>

#include "core/formats/coco/annotations.h"
#include "core/ops/framework/op.h"

namespace feedline {

struct LoadedCocoFile {
  // That of the plan which read it.
  std::shared_ptr<MemoryBudget> budget;
  CocoFile content;
};

// Reads the file, unless another plan has just that version. May block.
StatusOr<std::shared_ptr<const LoadedCocoFile>> LoadCocoFile(const std::string& path,
                                                             const OpContext& context);

}  // namespace feedline
