// Rows are given in the order in which they were opened, so every token in an open row was read
// after the oldest open row was opened. A position is the state at that moment: a document, an
// offset in it, and how full the open rows were. A restore packs the documents from there again.
//
// When the length changes, the open rows are taken apart. Their segments become *loose pieces*,
// which are packed before any further document, and which a position lists.
#include "core/ops/batching/pack_iterator.h"

#include <deque>

#include "core/ops/framework/evaluating_reader.h"
#include "core/ops/framework/replayed.h"

namespace feedline {
namespace {

// The most documents that a restore reads again. If more are needed, the iterator declines to save,
// and the cursor counts on from an earlier snapshot.
constexpr int64_t kMaxRecalledDocuments = 1 << 20;
// A limit on consecutive empty documents, since an endless run of them would never fill a row.
constexpr int64_t kMaxEmptyDocuments = 1 << 20;

using Segment = PackedRow::Segment;

// Tokens that have yet to be placed.
struct Piece {
  Segment segment;
  // For each field, where the piece's first value is.
  absl::InlinedVector<const char*, 4> values;
  // Keeps the values alive, unless they lie in the iterator's current block.
  std::shared_ptr<const void> owner;
};

// Where packing stood when a row was opened.
struct Start {
  int64_t document = 0;
  int64_t offset = 0;
  // How many tokens each row that was already open held.
  std::vector<int64_t> fills;
  // They all come from documents before `document`.
  std::vector<Segment> loose;
};

struct OpenRow {
  int64_t fill = 0;
  // Null during a restore, for a row that was given before the save. Such a row is here only to
  // absorb the same tokens as it did then.
  std::shared_ptr<PackedRow> content;
  Start start;
};

class PackIterator final : public SteppingIterator {
 public:
  PackIterator(const Node& node, const PackSettings& settings, const Permit& permit, uint64_t pass)
      : SteppingIterator(permit.context),
        node_(node),
        settings_(settings),
        version_(settings.length.VersionAt(context_.era)),
        reader_(node.input(), permit, pass) {}

  Step CatchUp() override {
    if (Step step = reader_.Recall(goal_->documents); !step.ended()) return step;
    for (int64_t moves = 0; moves < kMaxBlockRows; ++moves) {
      const bool has_loose_pieces = goal_->loose.empty();
      if (has_loose_pieces && taken_ == goal_->taken && Unplaced() <= goal_->unplaced)
        return FinishCatchingUp();
      const Step step = has_loose_pieces ? Move(nullptr) : RecallLoosePieces();
      // A skippable failure was skipped before the save too, or the stream would not have got this
      // far.
      if (!step.progressed() && !step.can_be_skipped())
        return step.ended() ? Step::Failed(DamagedCursor()) : step;
    }
    return Step::Again();
  }

 private:
  // What a restore must get back to.
  struct Goal {
    int64_t taken;
    int64_t unplaced;
    int64_t empty_documents;
    std::vector<int64_t> documents;
    // The loose pieces whose values have not been read yet, by document.
    std::multimap<int64_t, size_t> loose;
  };

  int64_t length() const { return settings_.length[version_]; }
  int64_t Unplaced() const { return current_.segment.size + loose_tokens_; }

  void SaveOrRestoreSteps(Position& position) override {
    FollowEra();
    Start start = open_.empty() ? Here() : open_.front().start;
    Goal goal = {taken_, Unplaced(), empty_documents_};
    int64_t oldest = start.document;
    for (const Segment& piece : start.loose) oldest = std::min(oldest, piece.document);
    position.Require(!has_failed_since_document_ || reader_.input().is_closed());
    reader_.input().SaveOrRestore(position, oldest, goal.taken);
    int64_t recalled = goal.taken - start.document;
    int64_t earlier_rows = std::ssize(start.fills);
    position.Count(recalled, std::min(goal.taken, kMaxRecalledDocuments)).Count(start.offset);
    position.Count(goal.unplaced).Count(goal.empty_documents, kMaxEmptyDocuments);
    position.Count(earlier_rows, settings_.open_rows - 1);
    start.fills.resize(earlier_rows);
    for (int64_t& fill : start.fills) position.Count(fill, length());
    if (version_ > 0) {
      int64_t pieces = std::ssize(start.loose);
      position.Count(pieces, Position::kMaxFields);
      start.loose.resize(pieces);
      for (Segment& piece : start.loose) {
        position.Count(piece.document, goal.taken - recalled - 1).Count(piece.offset);
        position.Count(piece.size, kMaxCursorCount / Position::kMaxFields).Require(piece.size > 0);
      }
    }
    if (!position.restoring()) return;

    for (const int64_t fill : start.fills) open_.push_back({fill});
    for (const Segment& piece : start.loose) {
      goal.loose.emplace(piece.document, loose_.size());
      goal.documents.push_back(piece.document);
      AddLoose({piece});
    }
    std::ranges::sort(goal.documents);
    goal.documents.erase(std::unique(goal.documents.begin(), goal.documents.end()),
                         goal.documents.end());
    taken_ = goal.taken - recalled;
    first_offset_ = start.offset;
    for (int64_t document = taken_; document < goal.taken; ++document)
      goal.documents.push_back(document);
    goal_ = std::move(goal);
    position.NeedsCatchUp(*this);
  }

  // Reads the next document that loose pieces come from.
  Step RecallLoosePieces() {
    std::optional<Piece> whole;
    if (Step step = ReadDocument(whole); !whole) return step;
    const auto owner = std::make_shared<Columns>(block_->evaluated.columns);
    const auto [first, last] = goal_->loose.equal_range(goal_->loose.begin()->first);
    for (auto entry = first; entry != last; ++entry) {
      Piece& piece = loose_[entry->second];
      const Segment wanted = piece.segment;
      if (wanted.offset + wanted.size > whole->segment.size)
        return Shrunk(wanted.offset + wanted.size, whole->segment.size);
      piece = *whole;
      Drop(piece, wanted.offset);
      piece.segment.document = wanted.document;
      piece.segment.size = wanted.size;
      piece.owner = owner;
    }
    goal_->loose.erase(first, last);
    return Step::Again();
  }

  Step FinishCatchingUp() {
    while (!open_.empty() && open_.front().content == nullptr) open_.pop_front();
    const Goal goal = *std::exchange(goal_, std::nullopt);
    empty_documents_ = goal.empty_documents;
    return Unplaced() == goal.unplaced ? Step::End() : Step::Failed(DamagedCursor());
  }

  // Takes the open rows apart if the length has changed.
  void FollowEra() {
    const size_t version = settings_.length.VersionAt(context_.era);
    if (version <= version_) return;
    version_ = version;
    std::deque<Piece> waiting = std::exchange(loose_, {});
    loose_tokens_ = 0;
    for (const OpenRow& row : std::exchange(open_, {})) {
      Piece piece = {.owner = row.content};
      for (const Buffer& field : row.content->fields) piece.values.push_back(field.get());
      for (const Segment& segment : row.content->segments) {
        piece.segment = segment;
        AddLoose(piece);
        Drop(piece, segment.size);
      }
    }
    for (Piece& piece : waiting) AddLoose(std::move(piece));
    if (current_.segment.size == 0) return;
    current_.owner = std::make_shared<Columns>(block_->evaluated.columns);
    AddLoose(std::exchange(current_, {}));
  }

  void AddLoose(Piece piece) {
    loose_tokens_ += piece.segment.size;
    loose_.push_back(std::move(piece));
  }

  Step TakeStep(int64_t /*max_rows*/, Rows* out) override {
    // Reading the clock after each Move would cost more than packing a short document does.
    constexpr int kMovesPerStep = 64;
    FollowEra();
    Step step = Step::Again();
    for (int moves = 0; moves < kMovesPerStep && step.progressed() && step.rows == 0; ++moves)
      step = Move(out);
    if (!step.ended() || open_.empty() || settings_.drop_remainder) return step;
    return GiveOldest(out);
  }

  // Gives a row, takes a document, or places a piece of one.
  Step Move(Rows* out) {
    if (!open_.empty() && open_.front().fill == length()) return GiveOldest(out);
    Piece& piece = loose_.empty() ? current_ : loose_.front();
    if (piece.segment.size == 0) return TakeDocument();
    OpenRow* row = ChooseRow(piece.segment.size);
    if (row == nullptr) {
      if (std::ssize(open_) == settings_.open_rows) return GiveOldest(out);
      if (const Status status = OpenAnother(); !status.ok()) return node_.Fail(status);
      row = &open_.back();
    }
    const int64_t placed = Place(piece, *row);
    if (loose_.empty()) return Step::Again();
    loose_tokens_ -= placed;
    if (piece.segment.size == 0) loose_.pop_front();
    return Step::Again();
  }

  // Null if no open row has room.
  OpenRow* ChooseRow(int64_t size) {
    using Fit = PackSettings::Fit;
    const int64_t least = settings_.fit == Fit::kAnywhere ? 1 : std::min(size, length());
    OpenRow* best = nullptr;
    for (OpenRow& row : open_) {
      if (length() - row.fill < least) continue;
      if (settings_.fit != Fit::kBest) return &row;
      if (best == nullptr || row.fill > best->fill) best = &row;
    }
    return best;
  }

  Start Here() const {
    Start start =
        current_.segment.size > 0 ? Start{taken_ - 1, current_.segment.offset} : Start{taken_};
    for (const OpenRow& row : open_) start.fills.push_back(row.fill);
    for (const Piece& piece : loose_) start.loose.push_back(piece.segment);
    return start;
  }

  Status OpenAnother() {
    auto content = std::make_shared<PackedRow>();
    content->length = length();
    for (const Column& padding : settings_.paddings) {
      StatusOr<Buffer> values = context_.memory().Allocate(length() * SizeOf(padding.dtype()));
      if (!values.ok()) return At("a row of this length", values.status());
      content->fields.push_back(*std::move(values));
    }
    open_.push_back({0, std::move(content), Here()});
    return OkStatus();
  }

  // Returns how many tokens have fitted.
  int64_t Place(Piece& piece, OpenRow& row) {
    const int64_t size = std::min(piece.segment.size, length() - row.fill);
    if (row.content != nullptr) {
      for (size_t field = 0; field < piece.values.size(); ++field) {
        const int64_t width = SizeOf(settings_.paddings[field].dtype());
        std::copy_n(piece.values[field], size * width,
                    row.content->fields[field].get() + row.fill * width);
      }
      row.content->segments.emplace_back(piece.segment).size = size;
    }
    row.fill += size;
    Drop(piece, size);
    return size;
  }

  // Takes `count` tokens off the front of the piece.
  void Drop(Piece& piece, int64_t count) const {
    for (size_t field = 0; field < piece.values.size(); ++field)
      piece.values[field] += count * SizeOf(settings_.paddings[field].dtype());
    piece.segment.offset += count;
    piece.segment.size -= count;
  }

  Step GiveOldest(Rows* out) {
    if (out != nullptr) out->Add({open_.front().content, 0});
    open_.pop_front();
    return Step::Produced(1);
  }

  Step Shrunk(int64_t wanted, int64_t size) const {
    return node_.Fail(FailedPrecondition("the cursor is at token {} of a document that now has {}",
                                         wanted, size));
  }

  // Sets `document` if there is one. It lies in `block_`.
  Step ReadDocument(std::optional<Piece>& document) {
    if (block_ && row_ == block_->rows.size()) block_.reset();
    if (!block_) {
      row_ = 0;
      if (Step step = reader_.Next(/*read_ahead=*/true, block_); !block_) {
        if (step.ended()) reader_.input().Close();
        has_failed_since_document_ = has_failed_since_document_ || step.failed();
        return step.progressed() ? Step::Again() : step;
      }
    }
    const int64_t row = row_++;
    Piece piece = {{taken_}};
    // A loose piece's document has been counted before.
    if (!goal_ || goal_->loose.empty()) ++taken_;
    has_failed_since_document_ = false;
    if (row == block_->evaluated.good_rows) return Step::Failed(block_->evaluated.error);
    const Columns& fields = block_->evaluated.columns;
    for (const Column& field : fields) {
      if (field.shape(row).size() != 1 || field.shape(row) != fields[0].shape(row))
        return node_.Fail(At(node_.input().Locate(block_->rows.view().Row(row), std::nullopt),
                             WrongShape(field.shape(row), fields[0].shape(row))));
      piece.values.push_back(field.bytes(row));
    }
    piece.segment.size = fields[0].layout().size(row);
    if (context_.keeps_origins()) {
      const auto origin = std::make_shared<Rows>(block_->rows.width());
      origin->CopyIn(block_->rows.view().Row(row));
      piece.segment.origin = origin;
    }
    document = std::move(piece);
    return Step::Again();
  }

  static Status WrongShape(const Shape& shape, const Shape& first) {
    if (shape.size() != 1) return BadData("it needs vectors, not the shape {}", ToString(shape));
    return BadData("the fields of a document must have one length, not {} and {}", first[0],
                   shape[0]);
  }

  Step TakeDocument() {
    std::optional<Piece> document;
    if (Step step = ReadDocument(document); !document) return step;
    int64_t& size = document->segment.size;
    empty_documents_ = size == 0 ? empty_documents_ + 1 : 0;
    if (settings_.truncate) size = std::min(size, length());
    if (size < first_offset_) return Shrunk(first_offset_, size);
    current_ = *std::move(document);
    Drop(current_, std::exchange(first_offset_, 0));
    if (empty_documents_ <= kMaxEmptyDocuments) return Step::Again();
    return node_.Fail(
        FailedPrecondition("over a million documents in a row have no tokens. Check the field "
                           "that is tokenized, or filter them out"));
  }

  const Node& node_;
  const PackSettings& settings_;
  // Of the length that the open rows have.
  size_t version_;
  // Not a ValueReader, whose position would list each document that the open rows hold.
  EvaluatingReader reader_;
  std::optional<EvaluatedBlock> block_;
  int64_t row_ = 0;
  int64_t taken_ = 0;
  bool has_failed_since_document_ = false;
  // How many consecutive documents were empty, up to the last that was taken.
  int64_t empty_documents_ = 0;
  // What is left of the last document taken. It is empty while there are loose pieces.
  Piece current_;
  std::deque<Piece> loose_;
  int64_t loose_tokens_ = 0;
  // Oldest first.
  std::deque<OpenRow> open_;
  std::optional<Goal> goal_;
  // Where to start in the first document after a restore.
  int64_t first_offset_ = 0;
};

}  // namespace

std::unique_ptr<Iterator> OpenPack(const Node& node, const PackSettings& settings,
                                   const Permit& permit, uint64_t pass) {
  return std::make_unique<PackIterator>(node, settings, permit, pass);
}

}  // namespace feedline
