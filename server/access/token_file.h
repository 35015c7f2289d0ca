// The file of tokens. docs/access.md has its format.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/status.h"

namespace feedline {

// What a token allows. A limit of 0 leaves only the daemon's.
struct Rights {
  bool operator==(const Rights&) const = default;

  std::string name;
  std::vector<std::string> data_roots;
  std::vector<std::string> python_modules;
  int64_t memory_limit = 0;
  int64_t max_streams = 0;
  bool sees_all = false;
  // Set if the limits are settings of the daemon's, whose names begin so, and not a token's.
  std::string setting_prefix;
};

struct TokenEntry {
  Rights rights;
  std::vector<std::string> secrets;
};

// Errors give the line, and quote none of it.
StatusOr<std::vector<TokenEntry>> ParseTokenFile(const std::string& text);

}  // namespace feedline
