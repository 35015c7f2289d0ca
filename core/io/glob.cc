#include "core/io/glob.h"

#include <fnmatch.h>

#include <algorithm>

#include <absl/strings/str_split.h>

namespace feedline {
namespace {

using Paths = std::vector<std::string>;

// Links that loop back can make a short pattern match without end.
constexpr size_t kMaxMatches = 4'000'000;

bool IsGlob(const std::string& text) { return text.find_first_of("*?[") != std::string::npos; }

// `directories` are empty or end in a slash.
StatusOr<Paths> MatchNames(const DataRoots& roots, const Paths& directories,
                           const std::string& pattern) {
  Paths matches;
  for (const std::string& directory : directories) {
    const StatusOr<Paths> names = roots.List(directory.empty() ? "." : directory);
    if (absl::IsNotFound(names.status())) continue;
    FL_RETURN_IF_ERROR(names.status());
    for (const std::string& name : *names) {
      if (name == pattern || fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) == 0) {
        matches.push_back(directory + name);
      }
    }
    if (matches.size() > kMaxMatches) {
      return Error(StatusCode::kResourceExhausted, "a glob matches more than {} paths",
                   kMaxMatches);
    }
  }
  return matches;
}

StatusOr<Paths> Expand(const DataRoots& roots, const std::string& pattern) {
  if (pattern.empty()) return InvalidArgument("files has an empty path");
  FL_RETURN_IF_ERROR(roots.CheckInside(pattern));
  if (!IsGlob(pattern) || roots.Open(pattern).ok()) return Paths{pattern};

  if (pattern.find("**") != std::string::npos) {
    return InvalidArgument(
        "{}: ** is not supported. Give a glob for each depth, such as a/* and a/*/*", pattern);
  }

  const Paths components = absl::StrSplit(pattern, '/');
  Paths paths = {""};
  for (const std::string& component : components) {
    const bool is_last = &component == &components.back();
    if (IsGlob(component) || is_last) {
      FL_ASSIGN_OR_RETURN(paths, MatchNames(roots, paths, component));
    } else {
      for (std::string& path : paths) path += component;
    }
    for (std::string& path : paths) path += is_last ? "" : "/";
  }
  for (const std::string& path : paths) FL_RETURN_IF_ERROR(roots.CheckInside(path));
  std::erase_if(paths, [&](const std::string& path) { return roots.List(path).ok(); });
  if (paths.empty()) {
    return Error(StatusCode::kNotFound,
                 "no file matches \"{}\". Relative paths start at the daemon's first data root, {}",
                 pattern, roots.directories()[0]);
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace

StatusOr<Paths> ExpandGlobs(const DataRoots& roots, const Paths& patterns) {
  if (patterns.empty()) return InvalidArgument("files is empty; name at least one path or glob");
  Paths paths;
  for (const std::string& pattern : patterns) {
    FL_ASSIGN_OR_RETURN(const Paths matches, Expand(roots, pattern));
    paths.insert(paths.end(), matches.begin(), matches.end());
  }
  return paths;
}

}  // namespace feedline
