#include "core/ops/files/file_values.h"

#include <sys/resource.h>

#include <algorithm>

#include "core/base/storage_time.h"
#include "core/base/waiting.h"
#include "core/io/stores/store_calls.h"
#include "core/ops/files/counted_run.h"

namespace feedline {
namespace {

constexpr int kColdBlocks = 64;
// Rows that took less than this each came from memory.
constexpr int64_t kSlowRowNanos = 5000;
// A thread is worth starting for about this many reads of a local file.
constexpr size_t kLocalReadsPerThread = 64;

bool HasThreadReadTheDiskSinceAsked() {
  thread_local int64_t reads = 0;
  rusage usage = {};
  getrusage(RUSAGE_THREAD, &usage);
  const int64_t now = usage.ru_majflt + usage.ru_inblock;
  return std::exchange(reads, now) != now;
}

Status ForEachRead(const SourceFiles& source, size_t count,
                   const std::function<Status(size_t)>& read) {
  const StorageWait wait;
  const size_t each = source.has_objects ? 1 : kLocalReadsPerThread;
  return ForEachAtOnce((count + each - 1) / each, [&](size_t task) -> Status {
    for (size_t i = task * each; i < std::min(count, (task + 1) * each); ++i)
      FL_RETURN_IF_ERROR(read(i));
    return OkStatus();
  });
}

Status LoadRuns(const SourceFiles& source, RowsView rows) {
  std::vector<RowDataPtr> runs;
  for (int64_t i = 0; i < rows.size(); ++i) {
    if (!FileRun::Of(rows[i]).is_loaded() && (runs.empty() || runs.back() != rows[i].data))
      runs.push_back(rows[i].data);
  }
  std::ranges::sort(runs);
  runs.erase(std::unique(runs.begin(), runs.end()), runs.end());
  const auto load = [&source, runs]() -> StatusOr<bool> {
    FL_RETURN_IF_ERROR(ForEachRead(source, runs.size(), [&](size_t i) {
      return static_cast<const FileRun&>(*runs[i]).Load();
    }));
    return true;
  };
  return Await<bool>(FrameKey(&source, rows.size()), load).status();
}

// Replaces each row of a file that is not mapped by a copy, all of them read at once.
StatusOr<std::vector<Ref>> FetchRows(const SourceFiles& source, const std::vector<Ref>& refs,
                                     MemoryBudget& memory) {
  const auto fetch = [&source, refs, &memory]() -> StatusOr<std::vector<Ref>> {
    std::vector<Ref> copies = refs;
    FL_RETURN_IF_ERROR(ForEachRead(source, refs.size(), [&](size_t i) -> Status {
      if (FileRun::Of(refs[i]).is_at_hand()) return OkStatus();
      FL_ASSIGN_OR_RETURN(copies[i], refs[i].data->CopyOut(refs[i].index, memory));
      return OkStatus();
    }));
    return copies;
  };
  return Await<std::vector<Ref>>(FrameKey(&memory, std::ssize(refs)), fetch);
}

}  // namespace

StatusOr<Columns> FileValues::Evaluate(RowsView rows, const std::vector<bool>& wanted_leaves,
                                       Evaluation& evaluation, Allocator& allocator) const {
  bool are_loaded = true;
  bool are_plain = true;
  bool are_at_random = false;
  for (int64_t i = 0; i < rows.size(); ++i) {
    const FileRun& run = FileRun::Of(rows[i]);
    evaluation.read_nanos += run.origin.nanos_per_row;
    are_loaded = are_loaded && run.is_loaded();
    are_at_random = are_at_random || run.origin.is_for_random_access;
    are_plain =
        are_plain && !run.is_counted && (!run.origin.is_for_random_access || run.is_at_hand());
  }
  if (!are_loaded) FL_RETURN_IF_ERROR(LoadRuns(source_, rows));
  if (are_plain) {
    return are_at_random ? EvaluateAtRandom(rows, wanted_leaves, allocator)
                         : source_.format.evaluate(rows, wanted_leaves, allocator);
  }

  std::vector<Ref> refs;
  refs.reserve(rows.size());
  bool are_at_hand = true;
  for (int64_t i = 0; i < rows.size(); ++i) {
    const bool is_counted = FileRun::Of(rows[i]).is_counted;
    refs.push_back(is_counted ? FileRun::Of<CountedRun>(rows[i]).Resolve(rows[i].index) : rows[i]);
    are_at_hand = are_at_hand && FileRun::Of(refs.back()).is_at_hand();
  }
  if (!are_at_hand) {
    FL_ASSIGN_OR_RETURN(refs, FetchRows(source_, refs, *evaluation.resources.memory));
  }
  return EvaluateAtRandom({refs.data(), 1, rows.size()}, wanted_leaves, allocator);
}

// A page fault reads one page and waits for it, which is slow for rows that are not in memory.
StatusOr<Columns> FileValues::EvaluateAtRandom(RowsView rows,
                                               const std::vector<bool>& wanted_leaves,
                                               Allocator& allocator) const {
  const int64_t start = MonotonicNanos();
  const bool is_cold = cold_blocks_ > 0;
  if (is_cold) {
    --cold_blocks_;
    for (int64_t i = 0; i < rows.size(); ++i) FileRun::Of(rows[i]).WillRead(rows[i].index);
  }
  StatusOr<Columns> columns = source_.format.evaluate(rows, wanted_leaves, allocator);
  const bool is_slow = MonotonicNanos() - start > rows.size() * kSlowRowNanos;
  if ((is_cold || is_slow) && HasThreadReadTheDiskSinceAsked()) cold_blocks_ = kColdBlocks;
  return columns;
}

}  // namespace feedline
