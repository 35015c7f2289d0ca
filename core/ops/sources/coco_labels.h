// The labels that a coco source gives to a file's categories.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/formats/coco/targets.h"
#include "feedline/v1/pipeline.pb.h"

namespace feedline {

// By the category's id. A category that is left out has none.
using CocoLabelMap = std::map<int64_t, int64_t>;

StatusOr<CocoLabelMap> ChooseCocoLabels(const v1::Coco& spec, const CocoFile& file);

// The name of each label from 0 on, with "" for those that no category has. Empty if the labels are
// negative or too far apart for such a list.
std::vector<std::string> NameCocoLabels(const v1::Coco& spec, const CocoFile& file,
                                        const CocoLabelMap& labels);

// Fails if an object could not be told from the background or from an overlap.
StatusOr<SemanticValues> ChooseSemanticValues(const v1::Coco& spec, const CocoFile& file,
                                              const CocoLabelMap& labels);

}  // namespace feedline
