// The files that a plan depends on, which a cursor must recognise.
#pragma once

#include <string>
#include <vector>

#include "core/io/manifest.h"
#include "core/plan/computed_paths.h"
#include "core/plan/tree/tree.h"

namespace feedline {

struct DataSource {
  enum class Kind : uint8_t {
    kListed,
    // Strings of the spec that may be paths. Only a cursor of version 2 has these.
    kGuessed,
    // The paths that functions compute, which only a cursor of version 3 has.
    kComputed,
  };

  std::string node;
  // Not null.
  std::shared_ptr<Manifest> manifest;
  // The source is upstream of an adaptive choose_fastest, which can do without it.
  bool is_optional = false;
  Kind kind = Kind::kListed;
  // Set if the era had only so many of the manifest's first files.
  std::optional<int64_t> first_files;
  // See Dependencies.
  uint64_t annotations_hash = 0;
};

// A source's Dependencies::check_layout.
struct LayoutCheck {
  std::string node;
  uint32_t key = 0;
  std::function<Status(const SourceLayout&, StreamResources&)> run;
  bool is_optional = false;
};

struct DataSources {
  // In the order in which a cursor has them.
  std::vector<DataSource> files;
  std::vector<LayoutCheck> layouts;
  std::vector<PathFinder> path_finders;
  // Their paths. Each is one of `files` too.
  std::vector<std::string> tokenizers;
};

DataSources FindDataSources(const TreeNode& tree);

}  // namespace feedline
