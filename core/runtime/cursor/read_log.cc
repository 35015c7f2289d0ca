#include "core/runtime/cursor/read_log.h"

#include <utility>

namespace feedline {

void ReadLog::Source::Count(const FileLayout& layout, bool is_in) {
  const int64_t number = layout.file.first;
  if (number < 0 || layout.rows != FileLayout::kAllRows) {
    if (others.erase(layout.file); is_in) others.insert(layout.file);
    return;
  }
  digest += is_in ? layout.digest : -layout.digest;
  // Two ranges that meet lose the edge between them.
  for (const int64_t edge : {number, number + 1}) {
    if (edges.erase(edge) == 0) edges.insert(edge);
  }
}

void ReadLog::Source::DropOldest() {
  Count(uses.front().layout, /*is_in=*/false);
  by_file.erase(uses.front().layout.file);
  uses.pop_front();
}

SourceLayout ReadLog::Source::Layout(uint32_t key) const {
  SourceLayout layout = {key, {edges.begin(), edges.end()}, digest};
  for (const auto& file : others) layout.others.push_back(by_file.at(file)->layout);
  return layout;
}

void ReadLog::Note(uint32_t source_key, const FileLayout& layout) {
  Source& source = sources_[source_key];
  const auto [known, is_new] = source.by_file.try_emplace(layout.file);
  if (is_new) {
    known->second = source.uses.insert(source.uses.end(), {layout});
    source.Count(layout, /*is_in=*/true);
    changed_.insert(source_key);
  }
  Use& use = *known->second;
  use.time = clock_;
  source.uses.splice(source.uses.end(), source.uses, known->second);
  if (use.layout.rows != FileLayout::kAllRows &&
      (layout.rows == FileLayout::kAllRows || layout.rows > use.layout.rows)) {
    source.Count(use.layout, /*is_in=*/false);
    source.Count(use.layout = layout, /*is_in=*/true);
    changed_.insert(source_key);
  }
  while (source.edges.size() > kMaxEdges || source.others.size() > kMaxOthers) source.DropOldest();
}

std::vector<SourceLayout> ReadLog::Since(int64_t time) {
  std::vector<SourceLayout> layouts;
  for (auto& [key, source] : sources_) {
    while (!source.keeps_all && !source.uses.empty() && source.uses.front().time < time)
      source.DropOldest();
    if (!source.uses.empty()) layouts.push_back(source.Layout(key));
  }
  changed_.clear();
  return layouts;
}

std::vector<SourceLayout> ReadLog::TakeChanged() {
  std::vector<SourceLayout> layouts;
  for (const uint32_t key : std::exchange(changed_, {}))
    layouts.push_back(sources_[key].Layout(key));
  return layouts;
}

}  // namespace feedline
