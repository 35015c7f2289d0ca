#include "core/ops/sources/coco_labels.h"

#include <algorithm>
#include <set>

#include "core/base/spelling.h"

namespace feedline {
namespace {

constexpr int64_t kMaxNamedLabel = 100'000;

int64_t FirstLabelOf(const v1::Coco& spec) {
  return spec.has_first_label() ? spec.first_label() : 1;
}

StatusOr<CocoLabelMap> LabelByName(const v1::Coco& spec, const CocoFile& file) {
  std::map<std::string_view, int64_t> by_name;
  for (const std::string& name : spec.classes()) {
    if (!by_name.emplace(name, FirstLabelOf(spec) + std::ssize(by_name)).second)
      return BadSpec("classes has \"{}\" twice", Printable(name, 100));
  }
  CocoLabelMap labels;
  std::set<std::string_view> found;
  std::vector<std::string> others;
  for (const auto& [id, category] : file.categories) {
    if (const auto named = by_name.find(category.name); named != by_name.end()) {
      labels[id] = named->second;
      found.insert(category.name);
    } else {
      others.push_back(category.name);
    }
  }
  // A validation set may lack some classes. If it also has others, a name is probably misspelled.
  for (const std::string& name : spec.classes()) {
    if (found.contains(name) || others.empty()) continue;
    return BadSpec("classes has \"{}\", which is none of the file's categories.{}",
                   Printable(name, 100), Printable(Suggestion(name, others)));
  }
  return labels;
}

}  // namespace

StatusOr<CocoLabelMap> ChooseCocoLabels(const v1::Coco& spec, const CocoFile& file) {
  if (spec.first_label() < 0 || spec.first_label() > kMaxNamedLabel)
    return BadSpec("first_label is {}; use 0 to {}", spec.first_label(), kMaxNamedLabel);
  const bool keeps_ids = spec.classes().empty() && !spec.has_first_label();
  CocoLabelMap labels;
  for (const auto& [id, category] : file.categories) {
    if (!keeps_ids && !category.is_listed) {
      return BadSpec(
          "an annotation has the `category_id` {}, which `categories` lacks. Add it there, or "
          "leave "
          "out classes and first_label",
          id);
    }
    const int64_t label = keeps_ids ? id : spec.first_label() + std::ssize(labels);
    labels[id] = label;
  }
  return spec.classes().empty() ? labels : LabelByName(spec, file);
}

std::vector<std::string> NameCocoLabels(const v1::Coco& spec, const CocoFile& file,
                                        const CocoLabelMap& labels) {
  std::vector<std::string> names;
  if (!spec.classes().empty()) {
    names.resize(FirstLabelOf(spec));
    names.insert(names.end(), spec.classes().begin(), spec.classes().end());
    return names;
  }
  for (const auto& [id, label] : labels) {
    if (label < 0 || label > kMaxNamedLabel) return {};
    // The labels rise with the ids.
    names.resize(label);
    names.push_back(file.categories.at(id).name);
  }
  return names;
}

StatusOr<SemanticValues> ChooseSemanticValues(const v1::Coco& spec, const CocoFile& file,
                                              const CocoLabelMap& labels) {
  SemanticValues values = {.background = spec.background()};
  if (spec.has_overlap()) values.overlap = spec.overlap();
  const auto widen_for = [&](int64_t value) {
    if (value < 0 || value > UINT8_MAX) values.dtype = DType::kInt64;
  };
  widen_for(spec.background());
  widen_for(spec.overlap());
  for (const auto& [id, label] : labels) {
    widen_for(label);
    const CocoFile::Category& category = file.categories.at(id);
    if (!category.is_used || (label != values.background && label != values.overlap)) continue;
    const bool is_background = label == values.background;
    return BadSpec(
        "the category \"{}\" has the label {}, which the semantic mask also has as its `{}`. Give "
        "that another value{}",
        Printable(category.name, 100), label, is_background ? "background" : "overlap",
        label == 0 ? ", or pass first_label=1" : "");
  }
  return values;
}

}  // namespace feedline
