#include "core/ops/files/file_iterator.h"

#include <algorithm>

namespace feedline {
namespace {

// Once this percentage of a memory limit is in use, indexes are not kept, and files are scanned
// again in each pass.
constexpr int kIndexMemoryPercent = 25;

class FileIterator final : public Iterator {
 public:
  // Reads the files [begin, end). File `begin` is at `place` in the queue.
  FileIterator(const Node& node, const SourceFiles& source, OrderContext& context,
               std::shared_ptr<const std::vector<std::string>> paths,
               std::shared_ptr<FileQueue> queue, int64_t begin, int64_t end, int64_t place)
      : node_(node),
        source_(source),
        context_(context),
        paths_(std::move(paths)),
        queue_(std::move(queue)),
        indexes_(context.MemoOf<SourceMemo>(node.id()).indexes),
        end_(end),
        place_less_file_(place - begin),
        file_(begin) {}

  void SaveOrRestore(Position& position) override {
    position.Count(file_, end_).Count(record_);
    NoteInLog(/*is_whole=*/false);
  }

  void Prefetch() const override {
    __builtin_prefetch(&feed_);
    if (run_ == nullptr) return;
    __builtin_prefetch(run_.get(), 1);
    __builtin_prefetch(&run_->count);
  }

 private:
  Step Produce(int64_t max_rows, Rows* out) override {
    if (file_ == end_) return Step::End();
    if (record_ >= run_end_) {
      if (const std::optional<Step> step = GoByCount(max_rows, out)) return *step;
    }
    if (record_ >= run_end_) {
      if (Step step = NextRun(out != nullptr); !step.progressed() || record_ >= run_end_)
        return step;
    }
    if (out != nullptr && context_.replaying && !context_.counts_only) {
      if (Step step = LoadRun(); !step.progressed()) return step;
    }
    const int64_t rows = std::min(max_rows, run_end_ - record_);
    const int64_t first = record_ - (run_end_ - run_->count);
    if (out != nullptr) {
      if (run_data_.get() != run_.get()) run_data_ = run_;
      out->AddRange(run_data_, first, rows);
    }
    record_ += rows;
    // One of many sources may not be asked again for long, so it reads on only when it must.
    if (feed_ != nullptr && (!context_.has_many_sources() || 2 * (first + rows) > run_->count))
      feed_->ReadAhead(out != nullptr);
    return Step::Produced(rows);
  }

  const std::string& path() const { return (*paths_)[file_]; }

  // If the file's count is known and its rows' values are not needed, goes on without opening it.
  std::optional<Step> GoByCount(int64_t max_rows, Rows* out) {
    if (runs_read_ > 0 || feed_ != nullptr || queue_ == nullptr) return std::nullopt;
    if (out != nullptr && !context_.counts_only && !known_) return std::nullopt;
    if (!known_) known_ = source_.RowsOf(file_);
    if (!known_ || record_ > known_->rows) return std::nullopt;
    if (record_ == known_->rows) {
      run_end_ = record_;
      return NextFile();
    }
    if (out == nullptr) {
      const int64_t rows = std::min(max_rows, known_->rows - record_);
      record_ += rows;
      return Step::Produced(rows);
    }
    if (!context_.counts_only) return std::nullopt;
    run_ = std::make_shared<CountedRun>(source_, file_, known_->rows, ScanPurpose::kRows,
                                        context_.resources);
    run_end_ = known_->rows;
    return std::nullopt;
  }

  Step NextRun(bool with_values) {
    if (const auto index = indexes_.find(path()); index != indexes_.end() && feed_ == nullptr) {
      if (runs_read_ == index->second.size()) return NextFile();
      return Enter(index->second[runs_read_]);
    }
    // After a restore, the runs before the position are only counted.
    with_values = with_values && record_ == run_end_;
    const bool opens = feed_ == nullptr;
    const int64_t place = file_ + place_less_file_;
    if (opens) {
      feed_ = queue_ != nullptr
                  ? queue_->Take(place, with_values)
                  : std::make_unique<FileFeed>(source_, context_, path(), file_, ScanPurpose::kRows,
                                               /*is_hurried=*/false);
    }
    std::optional<StatusOr<RunPtr>> run = feed_->Next(with_values);
    if (!run && queue_ != nullptr) {
      if (opens) queue_->NoteLate(place, with_values);
      // A file's first runs are late whenever the trainer waits for its first batch.
      if (runs_read_ >= 2) queue_->NoteSlow(place, with_values);
    }
    if (!run) return Step::Pending();
    if (!run->ok()) {
      // A caller that goes on after this failure gets the next file.
      record_ = run_end_;
      // Log the file as read whole only after damage, which ends it here for every reader.
      if (!CanSkip(run->status())) run_ = nullptr;
      known_.reset();
      NextFile();
      return node_.Fail(run->status());
    }
    if (**run == nullptr) {
      const bool is_whole = runs_read_ > 0 && index_runs_.size() == runs_read_;
      if (is_whole && !FileView::AreMappingsScarce())
        indexes_.emplace(path(), std::move(index_runs_));
      return NextFile();
    }
    if ((**run)->is_index && !(**run)->is_counted &&
        context_.memory().IsBelow(kIndexMemoryPercent)) {
      index_runs_.push_back(**run);
    } else {
      index_runs_.clear();
    }
    return Enter(**std::move(run));
  }

  // A buffer that is being refilled keeps few rows of each run. It can let go of the others only
  // once the run has been loaded.
  Step LoadRun() {
    if (!loading_.started()) {
      if (run_->is_loaded()) return Step::Again();
      loading_ = context_.Start<bool>(source_.PoolFor(path()), [run = run_]() -> StatusOr<bool> {
        FL_RETURN_IF_ERROR(run->Load());
        return true;
      });
    }
    if (!loading_.ready()) return Step::Pending();
    const Status status = loading_.Take().status();
    return status.ok() ? Step::Again() : node_.Fail(status);
  }

  void NoteInLog(bool is_whole) const {
    if (run_ != nullptr && run_->origin.layout != nullptr) {
      FileLayout layout = *run_->origin.layout;
      if (is_whole) layout.rows = FileLayout::kAllRows;
      context_.read_log().Note(source_.log_key, layout);
    } else if (known_ && known_->digest && record_ > 0) {
      context_.read_log().Note(source_.log_key,
                               {{file_, ""}, FileLayout::kAllRows, *known_->digest});
    }
  }

  Step Enter(RunPtr run) {
    run_ = std::move(run);
    run_data_ = nullptr;
    run_end_ += run_->count;
    ++runs_read_;
    loading_ = {};
    NoteInLog(/*is_whole=*/false);
    return Step::Again();
  }

  Step NextFile() {
    if (record_ > run_end_) {
      return Step::Failed(node_.AddNodeName(FailedPrecondition(
          "{}: the cursor is at record {}, but the file now has {}", path(), record_, run_end_)));
    }
    NoteInLog(/*is_whole=*/true);
    ++file_;
    record_ = run_end_ = 0;
    runs_read_ = 0;
    run_ = nullptr;
    run_data_ = nullptr;
    feed_ = nullptr;
    known_.reset();
    index_runs_.clear();
    return Step::Again();
  }

  const Node& node_;
  const SourceFiles& source_;
  OrderContext& context_;
  const std::shared_ptr<const std::vector<std::string>> paths_;
  const std::shared_ptr<FileQueue> queue_;
  decltype(SourceMemo::indexes)& indexes_;
  const int64_t end_;
  const int64_t place_less_file_;

  // The position. After a restore, runs are read from the file's start until one holds `record_`.
  int64_t file_;
  int64_t record_ = 0;

  RunPtr run_;
  // `run_` as its rows point to it, once it has given any.
  RowDataPtr run_data_;
  int64_t run_end_ = 0;
  size_t runs_read_ = 0;
  std::vector<RunPtr> index_runs_;
  // Set once the file's count has been used in place of its runs.
  std::optional<FileRows> known_;
  std::unique_ptr<FileFeed> feed_;
  Future<bool> loading_;
};

}  // namespace

std::unique_ptr<Iterator> ReadFiles(const Node& node, const SourceFiles& source,
                                    OrderContext& context,
                                    std::shared_ptr<const std::vector<std::string>> paths,
                                    std::shared_ptr<FileQueue> queue, FileRange files) {
  return std::make_unique<FileIterator>(node, source, context, std::move(paths), std::move(queue),
                                        files.begin, files.end, files.begin);
}

std::unique_ptr<Iterator> ReadOneFile(const Node& node, const SourceFiles& source,
                                      OrderContext& context, std::shared_ptr<FileQueue> queue,
                                      int64_t place) {
  const int64_t file = queue->FileAt(place);
  return std::make_unique<FileIterator>(node, source, context, source.paths, std::move(queue), file,
                                        file + 1, place);
}

}  // namespace feedline
