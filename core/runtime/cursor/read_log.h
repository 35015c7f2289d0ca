// Records which files a position depends on, and where their rows lay.
//
// A position counts rows, so it names the same rows only while the files that a resume reads again
// are cut into rows as they were. An edit can change that and keep a file's size. So the cursor
// holds a digest of the rows' offsets in those files, and a resume compares it first.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace feedline {

// A digest of where the first `rows` rows of one file lie.
struct FileLayout {
  static constexpr int64_t kAllRows = -1;

  // The file's number among those that the source reads, or else -1 and its computed path.
  std::pair<int64_t, std::string> file;
  int64_t rows = kAllRows;
  uint64_t digest = 0;
};

// The layouts of the files that one source has in use.
struct SourceLayout {
  // Identifies the source within the pipeline.
  uint32_t key = 0;
  // Where each range of files that were read whole begins and ends, and the sum of their digests.
  std::vector<int64_t> edges;
  uint64_t digest = 0;
  std::vector<FileLayout> others;
};

// Each stream has one. Used by one thread at a time.
class ReadLog {
 public:
  // Limits for each source, which bound a cursor's size. Past them, the least recently used files
  // are left out.
  static constexpr size_t kMaxEdges = 128;
  static constexpr size_t kMaxOthers = 16;

  // Advances the log's logical clock, and returns a time later than every Note so far.
  int64_t Now() { return ++clock_; }

  // Records that the source is now giving rows of this file.
  void Note(uint32_t source_key, const FileLayout& layout);
  // Makes Since keep all of the source's files, for when every position depends on all of them, as
  // under a global shuffle.
  void KeepAll(uint32_t source_key) { sources_[source_key].keeps_all = true; }

  // Returns the layouts of the files in use at `time` or later, and forgets the other files.
  std::vector<SourceLayout> Since(int64_t time);
  // The layouts of the sources that have changed since the last call of this or of Since.
  std::vector<SourceLayout> TakeChanged();

 private:
  struct Use {
    FileLayout layout;
    int64_t time = 0;
  };
  struct Source {
    // Adds the file to `edges`, `digest` and `others`, or removes it if `is_in` is false.
    void Count(const FileLayout& layout, bool is_in);
    void DropOldest();
    SourceLayout Layout(uint32_t key) const;

    // Oldest first.
    std::list<Use> uses;
    std::map<decltype(FileLayout::file), std::list<Use>::iterator> by_file;
    std::set<int64_t> edges;
    uint64_t digest = 0;
    std::set<decltype(FileLayout::file)> others;
    bool keeps_all = false;
  };

  int64_t clock_ = 0;
  std::set<uint32_t> changed_;
  std::map<uint32_t, Source> sources_;
};

}  // namespace feedline
