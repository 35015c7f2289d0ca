// Goes through a JSON object whose lists are too large to parse whole.
#pragma once

#include <string_view>

#include <absl/functional/function_ref.h>

#include "core/io/content.h"

namespace feedline {

// Takes the key of a list, the text of one of its items, and that text's offset in the content.
using ListItemVisitor =
    absl::FunctionRef<Status(std::string_view key, std::string_view item, int64_t offset)>;

// Calls `visit` for each item of each list that is a field of the object in `content`. It only
// finds the items, and leaves their parsing to `visit`. It holds one item at a time. May block.
Status ForEachListItem(Content& content, Allocator& memory, ListItemVisitor visit);

}  // namespace feedline
