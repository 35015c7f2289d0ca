// Reads a source's files in the background, ahead of the iterators.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>

#include "core/ops/files/counted_run.h"
#include "core/runtime/order/access.h"

namespace feedline {

using RunPtr = std::shared_ptr<const FileRun>;

// What a file source remembers from pass to pass.
struct SourceMemo {
  // By path, the runs of each file that has been read to its end and whose runs are all indexes.
  // With these, later passes need no scan.
  std::map<std::string, std::vector<RunPtr>> indexes;
  // How many files are opened ahead of need.
  int64_t files_ahead = 0;
  // Set once decoding a table's files one by one has been too slow.
  bool decodes_ahead = false;
  // For random access: what has been found of the files, once all are known.
  std::shared_ptr<void> random_access;
};

// The runs of one file. Used by one thread at a time.
class FileFeed {
 public:
  // `number` is as for FileScan. With `is_hurried`, a small file is read in one go. The first
  // read takes at least `first_runs`.
  FileFeed(const SourceFiles& source, OrderContext& context, const std::string& path,
           int64_t number, ScanPurpose purpose, bool is_hurried, int first_runs = 1);

  // Starts a read, unless one is under way or there is a run to give. Without `with_values`, the
  // rows will probably be skipped. If `is_optional`, the read fails rather than take memory from
  // others.
  void ReadAhead(bool with_values, bool is_optional = false);
  // Absent if it is pending, and null at the end.
  std::optional<StatusOr<RunPtr>> Next(bool with_values);
  // Whether the first read has failed for a reason that may have passed since.
  bool HasFailedForNow();

 private:
  using Results = std::deque<StatusOr<RunPtr>>;

  void Collect();

  OrderContext& context_;
  const Pool pool_;
  const int runs_at_once_;
  int first_runs_;
  // Shared with the read under way. Null once the last result has been read.
  std::shared_ptr<FileScan> scan_;
  Future<Results> reading_;
  Results results_;
};

// Opens files in a known order. Each time that a file comes too late, several times as many are
// opened ahead. Used by one thread at a time.
class FileQueue {
 public:
  FileQueue(const SourceFiles& source, OrderContext& context, FileOrder order, ScanPurpose purpose)
      : source_(source),
        context_(context),
        memo_(context.MemoOf<SourceMemo>(source.node_id)),
        order_(std::move(order)),
        purpose_(purpose) {}

  int64_t FileAt(int64_t place) const { return order_(place); }
  // The feed of the file at `place` in the order.
  std::unique_ptr<FileFeed> Take(int64_t place, bool with_values);
  // Says that the first run of the file at `place` was not there when it was needed.
  void NoteLate(int64_t place, bool with_values);
  // The same for a later run.
  void NoteSlow(int64_t place, bool with_values);

 private:
  struct Ahead {
    std::unique_ptr<FileFeed> feed;
    int64_t bytes = 0;
    int extra_runs = 0;
  };

  std::unique_ptr<FileFeed> Open(int64_t file, int first_runs = 1) const;
  void OpenAhead(int64_t place, bool with_values);
  bool NeedsScan(int64_t file, bool with_values) const;

  const SourceFiles& source_;
  OrderContext& context_;
  SourceMemo& memo_;
  const FileOrder order_;
  const ScanPurpose purpose_;
  std::map<int64_t, Ahead> ahead_;
  int64_t bytes_ahead_ = 0;
  int extra_runs_ahead_ = 0;
  // The places before this one have been looked at for opening ahead.
  int64_t frontier_ = 0;
  int64_t files_taken_ = 0;
};

}  // namespace feedline
