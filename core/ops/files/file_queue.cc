#include "core/ops/files/file_queue.h"

#include <algorithm>

namespace feedline {
namespace {

// A hurried read takes up to this many runs of a file up to this size.
constexpr int64_t kSmallFileBytes = 4 << 20;
constexpr int kMaxRunsAtOnce = 8;

constexpr int64_t kMaxObjectsAhead = 128;
constexpr int64_t kMaxLocalFilesAhead = 16;
// A file that is opened ahead counts as its size, but no more than what its first reads take.
constexpr int64_t kMaxBytesAhead = 96 << 20;
constexpr int64_t kMaxLocalBytesAhead = 16 << 20;
constexpr int64_t kFirstReadBytes = 8 << 20;
constexpr int kOpenAheadMemoryPercent = 40;

// The further runs that are decoded of a table's next files, for each and for all.
constexpr int kExtraRunsPerFile = 12;
constexpr int kMaxExtraRuns = 24;
constexpr int64_t kDecodedRunBytes = 2 << 20;

}  // namespace

FileFeed::FileFeed(const SourceFiles& source, OrderContext& context, const std::string& path,
                   int64_t number, ScanPurpose purpose, bool is_hurried, int first_runs)
    : context_(context),
      pool_(source.PoolFor(path)),
      runs_at_once_(is_hurried && source.SizeOf(number) <= kSmallFileBytes ? kMaxRunsAtOnce : 1),
      first_runs_(first_runs),
      scan_(std::make_shared<FileScan>(source, path, number, purpose,
                                       /*is_sparing=*/context.has_many_sources())) {}

void FileFeed::ReadAhead(bool with_values, bool is_optional) {
  if (scan_ == nullptr || reading_.started() || !results_.empty()) return;
  const int runs = std::max(runs_at_once_, std::exchange(first_runs_, 1));
  const auto read = [scan = scan_, &resources = context_.resources, runs, with_values,
                     is_optional] {
    const OptionalCharges charges(is_optional);
    Results results;
    do {
      results.push_back(scan->ReadRun(resources, with_values));
    } while (std::ssize(results) < runs && results.back().value_or(nullptr) != nullptr);
    return results;
  };
  reading_ = context_.Start<Results>(pool_, read);
}

void FileFeed::Collect() {
  if (!reading_.started() || !reading_.ready()) return;
  StatusOr<Results> results = reading_.Take();
  results_ = results.ok() ? *std::move(results) : Results{results.status()};
  if (results_.back().value_or(nullptr) == nullptr) scan_ = nullptr;
}

std::optional<StatusOr<RunPtr>> FileFeed::Next(bool with_values) {
  ReadAhead(with_values);
  Collect();
  if (results_.empty()) return std::nullopt;
  StatusOr<RunPtr> next = std::move(results_.front());
  results_.pop_front();
  return next;
}

bool FileFeed::HasFailedForNow() {
  Collect();
  return !results_.empty() && !results_.back().ok() &&
         KindOf(results_.back().status()) == ErrorKind::kLimit;
}

std::unique_ptr<FileFeed> FileQueue::Open(int64_t file, int first_runs) const {
  const bool counts_only = purpose_ == ScanPurpose::kRows && context_.counts_only;
  return std::make_unique<FileFeed>(
      source_, context_, (*source_.paths)[file], file,
      counts_only ? ScanPurpose::kCounts : purpose_,
      /*is_hurried=*/memo_.files_ahead > 0 && !context_.has_many_sources(), first_runs);
}

std::unique_ptr<FileFeed> FileQueue::Take(int64_t place, bool with_values) {
  ++files_taken_;
  std::unique_ptr<FileFeed> feed;
  // The files before this one have been taken or skipped, unless they are read side by side.
  for (auto first = ahead_.begin(); first != ahead_.end() && first->first <= place;
       first = ahead_.erase(first)) {
    bytes_ahead_ -= first->second.bytes;
    extra_runs_ahead_ -= first->second.extra_runs;
    if (first->first == place) feed = std::move(first->second.feed);
  }
  if (feed == nullptr || feed->HasFailedForNow()) feed = Open(order_(place));
  feed->ReadAhead(with_values);
  OpenAhead(place, with_values);
  return feed;
}

void FileQueue::NoteLate(int64_t place, bool with_values) {
  // The first file is always late, and may be the only one that is read.
  if (files_taken_ < 2 && purpose_ == ScanPurpose::kRows) return;
  const int64_t most = context_.has_many_sources() ? 1
                       : source_.PoolFor((*source_.paths)[order_(place)]) == Pool::kRemote
                           ? kMaxObjectsAhead
                           : kMaxLocalFilesAhead;
  memo_.files_ahead = std::min(4 * memo_.files_ahead + 2, most);
  OpenAhead(place, with_values);
}

// Only one thread can decode a file, so a table's next files are then decoded beside it.
void FileQueue::NoteSlow(int64_t place, bool with_values) {
  const bool is_table = source_.format.has_blocks && !source_.format.has_records;
  if (!is_table || !with_values || context_.has_many_sources()) return;
  if (std::exchange(memo_.decodes_ahead, true)) return;
  memo_.files_ahead = std::max<int64_t>(memo_.files_ahead, kMaxExtraRuns / kExtraRunsPerFile);
  OpenAhead(place, with_values);
}

bool FileQueue::NeedsScan(int64_t file, bool with_values) const {
  const std::optional<FileRows> known = source_.RowsOf(file);
  if (purpose_ == ScanPurpose::kIndex) return !(known && known->has_index);
  if (known && (!with_values || context_.counts_only || purpose_ == ScanPurpose::kCounts))
    return false;
  return !memo_.indexes.contains((*source_.paths)[file]);
}

void FileQueue::OpenAhead(int64_t place, bool with_values) {
  const int64_t end = std::min(place + 1 + memo_.files_ahead, std::ssize(*source_.paths));
  for (frontier_ = std::max(frontier_, place + 1); frontier_ < end; ++frontier_) {
    const int64_t file = order_(frontier_);
    if (!NeedsScan(file, with_values)) continue;
    const bool is_remote = source_.PoolFor((*source_.paths)[file]) == Pool::kRemote;
    const bool reads_rows = with_values && !(context_.counts_only && source_.format.has_blocks);
    const int64_t bytes = reads_rows ? std::min(source_.SizeOf(file), kFirstReadBytes) : 0;
    if (bytes_ahead_ + bytes > (is_remote ? kMaxBytesAhead : kMaxLocalBytesAhead) ||
        !context_.memory().IsBelow(kOpenAheadMemoryPercent, bytes_ahead_ + bytes)) {
      return;
    }
    const bool decodes = memo_.decodes_ahead && reads_rows &&
                         context_.memory().IsBelow(kOpenAheadMemoryPercent,
                                                   bytes_ahead_ + kMaxExtraRuns * kDecodedRunBytes);
    const int extra = decodes ? std::min(kExtraRunsPerFile, kMaxExtraRuns - extra_runs_ahead_) : 0;
    Ahead& ahead = ahead_[frontier_] = {Open(file, 1 + extra), bytes, extra};
    extra_runs_ahead_ += extra;
    ahead.feed->ReadAhead(with_values, /*is_optional=*/true);
    bytes_ahead_ += bytes;
  }
}

}  // namespace feedline
