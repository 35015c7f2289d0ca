#include "core/formats/coco/json_lists.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>

#include "core/base/interruption.h"
#include "core/base/utf8.h"

namespace feedline {
namespace {

constexpr int64_t kJsonChunkBytes = 256 << 10;
constexpr int64_t kMaxJsonItemBytes = 64 << 20;

// The bytes that matter inside a list or an object.
constexpr std::array<bool, 256> kIsJsonStructure = [] {
  std::array<bool, 256> marks = {};
  for (const char mark : std::string_view("\"\\[]{}")) marks[static_cast<uint8_t>(mark)] = true;
  return marks;
}();

// Finds the end of a string, a list or an object that comes in pieces.
class ValueEnd {
 public:
  // Returns the position just after the value, or null if it goes on past `end`.
  const char* Find(const char* at, const char* end) {
    while (at != end) {
      if (std::exchange(is_escaped_, false)) ++at;
      at = std::find_if(at, end, [](uint8_t byte) { return kIsJsonStructure[byte]; });
      if (at == end) break;
      const char mark = *at++;
      if (mark == '"') {
        is_in_string_ = !is_in_string_;
      } else if (mark == '\\') {
        is_escaped_ = true;
      } else if (!is_in_string_) {
        depth_ += mark == '[' || mark == '{' ? 1 : -1;
      }
      if (depth_ == 0 && !is_in_string_) return at;
    }
    return nullptr;
  }

 private:
  int64_t depth_ = 0;
  bool is_in_string_ = false;
  bool is_escaped_ = false;
};

class JsonWalker {
 public:
  JsonWalker(Content& content, Allocator& memory) : content_(content), memory_(memory) {}

  Status Walk(ListItemVisitor visit) {
    FL_ASSIGN_OR_RETURN(int first, Peek());
    if (Unread().starts_with(kUtf8Mark)) {
      next_ += std::ssize(kUtf8Mark);
      FL_ASSIGN_OR_RETURN(first, Peek());
    }
    if (first != '{') {
      return BadSpec("it starts with `{}`, and is not a JSON object",
                     Printable(Unread().substr(0, 30)));
    }
    FL_RETURN_IF_ERROR(ForEachUpTo('}', [&] { return WalkField(visit); }));
    FL_ASSIGN_OR_RETURN(const int after, Peek());
    return after == kEnd ? OkStatus() : Unexpected("the end of the file");
  }

 private:
  static constexpr int kEnd = -1;

  std::string_view Unread() const {
    return {window_.get() + (next_ - begin_), static_cast<size_t>(end_ - next_)};
  }

  Status WalkField(ListItemVisitor visit) {
    FL_RETURN_IF_ERROR(Expect('"'));
    FL_ASSIGN_OR_RETURN(const std::string_view quoted, TakeValue());
    // Only short keys are of use.
    const std::string key(quoted.substr(1, std::min<size_t>(quoted.size() - 2, 256)));
    FL_RETURN_IF_ERROR(Expect(':'));
    ++next_;
    FL_ASSIGN_OR_RETURN(const int first, Peek());
    if (first != '[') return TakeValue().status();
    return ForEachUpTo(']', [&]() -> Status {
      FL_ASSIGN_OR_RETURN(const std::string_view item, TakeValue());
      return visit(key, item, next_ - std::ssize(item));
    });
  }

  // Passes the bracket that comes next, and calls `take` for each item before `closing`.
  Status ForEachUpTo(char closing, absl::FunctionRef<Status()> take) {
    ++next_;
    FL_ASSIGN_OR_RETURN(int following, Peek());
    for (bool is_first = true; following != closing; is_first = false) {
      if (!is_first && following != ',') return Unexpected(fmt::format("`,` or `{}`", closing));
      next_ += is_first ? 0 : 1;
      FL_RETURN_IF_ERROR(take());
      FL_ASSIGN_OR_RETURN(following, Peek());
    }
    ++next_;
    return OkStatus();
  }

  // The text lasts until more is read.
  StatusOr<std::string_view> TakeValue() {
    FL_ASSIGN_OR_RETURN(const int first, Peek());
    if (first == kEnd) return Unexpected("a value");
    const bool is_word = first != '"' && first != '[' && first != '{';
    ValueEnd finder;
    for (size_t seen = 0;;) {
      const std::string_view text = Unread();
      size_t size = std::string_view::npos;
      if (is_word) {
        size = text.find_first_of(",]} \t\r\n", seen);
      } else if (const char* end = finder.Find(text.data() + seen, text.data() + text.size())) {
        size = end - text.data();
      }
      if (size == 0) return Unexpected("a value");
      if (size != std::string_view::npos) {
        next_ += static_cast<int64_t>(size);
        return text.substr(0, size);
      }
      seen = text.size();
      FL_ASSIGN_OR_RETURN(const bool has_more, ReadMore());
      if (!has_more) return CutShort();
    }
  }

  // Passes white space, and returns the next byte or kEnd.
  StatusOr<int> Peek() {
    for (;;) {
      for (const char byte : Unread()) {
        if (!absl::ascii_isspace(byte)) return static_cast<uint8_t>(byte);
        ++next_;
      }
      FL_ASSIGN_OR_RETURN(const bool has_more, ReadMore());
      if (!has_more) return kEnd;
    }
  }

  Status Expect(char wanted) {
    FL_ASSIGN_OR_RETURN(const int found, Peek());
    return found == wanted ? OkStatus() : Unexpected(fmt::format("`{}`", wanted));
  }

  // Keeps what is unread. Returns false at the end of the content.
  StatusOr<bool> ReadMore() {
    FL_RETURN_IF_ERROR(Interruption::Check());
    const std::string_view kept = Unread();
    if (std::ssize(kept) > kMaxJsonItemBytes) {
      return DataLoss("byte {}: the value there has no end within {} bytes", next_,
                      kMaxJsonItemBytes);
    }
    const int64_t wanted = std::max(kJsonChunkBytes, std::ssize(kept));
    FL_ASSIGN_OR_RETURN(const Extent extent, content_.Fetch(end_, wanted));
    const int64_t count = std::min(wanted, extent.end - end_);
    if (count <= 0) return false;
    FL_ASSIGN_OR_RETURN(Buffer window, memory_.Allocate(std::ssize(kept) + count));
    FL_RETURN_IF_ERROR(extent.Copy(end_, count, std::copy(kept.begin(), kept.end(), window.get())));
    window_ = std::move(window);
    begin_ = next_;
    end_ += count;
    return true;
  }

  Status CutShort() const {
    return DataLoss("byte {}: the JSON is cut short. Copy the file again", end_);
  }

  Status Unexpected(std::string_view wanted) const {
    if (next_ == end_) return CutShort();
    return DataLoss("byte {}: the JSON has `{}` in place of {}", next_,
                    Printable(Unread().substr(0, 30)), wanted);
  }

  Content& content_;
  Allocator& memory_;
  // Holds the content's bytes [begin_, end_), of which those before next_ have been read.
  Buffer window_;
  int64_t begin_ = 0;
  int64_t next_ = 0;
  int64_t end_ = 0;
};

}  // namespace

Status ForEachListItem(Content& content, Allocator& memory, ListItemVisitor visit) {
  return JsonWalker(content, memory).Walk(visit);
}

}  // namespace feedline
