#include "core/runtime/order/sequencer.h"

#include "core/base/arithmetic.h"
#include "core/base/clock.h"
#include "core/base/hash.h"

namespace feedline {
namespace {

// A position with many fields, as under a mix of many sources, costs more to save than a batch does
// to order. It is saved less often, and a resume skips the batches in between. Small batches are
// too quick for that to be enough, so they also wait for so many examples, or for so much time.
constexpr int64_t kFieldsSavedPerBatch = 128;
constexpr int64_t kMaxBatchesBetweenSnapshots = 64;
constexpr int64_t kExamplesPerSavedField = 8;
constexpr int64_t kMaxExamplesBetweenSnapshots = 50'000;
constexpr int64_t kNanosPerSavedField = 4000;
constexpr int64_t kSnapshotSpacingInUnit = 8;
// A smaller cursor is quick to write anew.
constexpr size_t kLeastBytesToAmend = 2048;
// Reading the clock costs a tenth of a quick step.
constexpr int64_t kStepsPerClockRead = 4;

}  // namespace

Sequencer::Sequencer(const Node& root, const StateLayout& layout, OrderContext& context,
                     StreamIdentity identity, Selection selection)
    : root_(root),
      snapshots_within_epochs_(!layout.shares_a_generator),
      may_count_only_(!layout.needs_undelivered_rows),
      context_(context),
      identity_(std::move(identity)),
      selection_(selection) {
  TakeSnapshot();
}

Status Sequencer::Resume(const Cursor& cursor) {
  snapshot_ = cursor.snapshot;
  if (snapshot_.seed_draws.size() != Generators(snapshot_.era).size() ||
      cursor.winners.size() != context_.winners.size()) {
    return DamagedCursor();
  }
  context_.era = snapshot_.era;
  context_.oldest_era = snapshot_.oldest_era;
  index_ = snapshot_.index;
  epoch_ = snapshot_.epoch;
  epoch_start_ = snapshot_.epoch_start;
  consumed_before_ = cursor.consumed;
  layouts_before_ = cursor.layouts;
  context_.winners = cursor.winners;
  if (snapshot_.opened) {
    iterator_ = root_.Open(NewPermit(), Pass());
    if (!restored_.emplace(snapshot_.positions).Input(*iterator_).ok()) return DamagedCursor();
  }
  RestoreDraws();
  return OkStatus();
}

std::vector<int> Sequencer::Generators(int64_t era) const {
  std::vector<int> generators;
  for (int generator = 0; generator < std::ssize(context_.seeds().draws()); ++generator) {
    if (context_.HasGenerator(generator, era)) generators.push_back(generator);
  }
  return generators;
}

void Sequencer::RestoreDraws() {
  SeedGenerators& seeds = NewPermit().seeds();
  std::ranges::fill(seeds.draws(), 0);
  seeds.SetDraws(Generators(snapshot_.era), snapshot_.seed_draws);
}

void Sequencer::Assign(std::span<const int64_t> indices) {
  for (const int64_t index : indices) {
    if (index >= consumed_before_.next_index && !consumed_before_.ahead.contains(index))
      assigned_.push_back(index);
  }
}

BeginningPtr Sequencer::CursorFrom(const Snapshot& snapshot) {
  // Until a resumed stream passes its cursor, the ReadLog lacks some of the files that the position
  // depends on, so the cursor's layouts are reused.
  if (index_ <= consumed_before_.next_index)
    return BeginCursor(identity_, snapshot, context_.winners, layouts_before_);
  ReadLog& log = context_.read_log();
  CursorKey key = {snapshot.index, snapshot.epoch, snapshot.opened, context_.winners};
  if (last_cursor_key_ == key) {
    const std::vector<SourceLayout> changed = log.TakeChanged();
    if (changed.empty()) return last_cursor_;
    const size_t first = last_cursor_->first_size;
    if (first >= kLeastBytesToAmend && last_cursor_->bytes.size() < first + first / 4)
      return last_cursor_ = AmendCursor(*last_cursor_, changed);
  }
  last_cursor_ = BeginCursor(identity_, snapshot, context_.winners, log.Since(snapshot.since));
  last_cursor_key_ = std::move(key);
  return last_cursor_;
}

Step Sequencer::Pull(int64_t max_batches, int64_t deadline_nanos, Unit& unit) {
  Step step = Step::Again();
  for (int64_t steps = 1; step.progressed() && unit.rows.size() < max_batches; ++steps) {
    const bool unit_can_grow = iterator_ != nullptr && CountUnwanted() == 0;
    if (!unit.rows.empty() && !unit_can_grow) break;
    step = Advance(max_batches - unit.rows.size(), unit);
    if (steps % kStepsPerClockRead == 0 && MonotonicNanos() > deadline_nanos) break;
  }
  if (!unit.rows.empty()) {
    if (unit.rows.size() > 1) unit.cursor_within = CursorFrom(unit_snapshot_);
    unit.cursor_after = LatestBeginning();
  }
  return step;
}

Step Sequencer::Advance(int64_t max_batches, Unit& unit) {
  if (selection_.epochs != kInfinite && epoch_ >= selection_.epochs) return Step::End();
  context_.counts_only =
      may_count_only_ && (selection_.is_sizes_only || epoch_ < selection_.first_epoch);
  if (restored_) return CatchUp();
  if (selection_.is_assigned && assigned_.empty()) return Step::Pending();
  const std::vector<Change>& changes = identity_.changes;
  while (context_.era < std::ssize(changes) && changes[context_.era].next_index <= index_)
    ++context_.era;
  if (iterator_ == nullptr) {
    TakeSnapshot();
    iterator_ = root_.Open(NewPermit(), Pass());
  }

  const int64_t unwanted = CountUnwanted();
  context_.replaying = index_ < consumed_before_.next_index;
  if (unit.rows.empty() && unwanted == 0) {
    unit.first_index = index_;
    unit.epoch = epoch_;
    unit.epoch_start = epoch_start_;
    unit_snapshot_ = snapshot_;
  }
  const int64_t in_era =
      context_.era < std::ssize(changes) ? changes[context_.era].next_index - index_ : kInt64Max;
  // An iterator that is asked for more rows than it gives may go past the last one. A snapshot of
  // that would make a later change depend on timing.
  const int64_t room = max_batches;
  if (root_.may_change()) max_batches = 1;
  Step step = unwanted > 0 ? iterator_->Skip(std::min(unwanted, in_era))
                           : iterator_->Next(std::min(CountWanted(max_batches), in_era), unit.rows);
  index_ = SaturatingAdd(index_, step.rows);
  if (context_.replaying || epoch_ < selection_.first_epoch)
    context_.resources.statistics.batches_skipped += step.rows;
  while (!assigned_.empty() && assigned_.front() < index_) assigned_.pop_front();
  // No snapshot is taken after a Skip, which may have stopped inside a batch.
  // Only a unit's last snapshot is used. A unit may end before it is full, and often does if the
  // order waits for values.
  const bool may_be_last =
      !may_count_only_ || step.rows == room || index_ - snapshot_.index >= kSnapshotSpacingInUnit;
  if (step.rows > 0 && unwanted == 0 && may_be_last &&
      IsSnapshotDue(unit.rows.view().Row(unit.rows.size() - 1)))
    TakeSnapshot();
  if (!step.ended()) return step;

  if (context_.era > 0 && root_.PrepareTopUp(NewPermit())) {
    iterator_ = nullptr;
    return Step::Again();
  }
  // A stream of endless epochs stops at an empty epoch, as an endless repeat does.
  if (selection_.epochs == kInfinite && index_ == epoch_start_) return step;
  iterator_ = nullptr;
  epoch_start_ = index_;
  ++epoch_;
  return Step::Again();
}

Step Sequencer::CatchUp() {
  context_.replaying = true;
  if (Step step = restored_->CatchUp(); !step.ended()) return step;
  restored_.reset();
  RestoreDraws();
  return Step::Again();
}

int64_t Sequencer::CountUnwanted() const {
  if (epoch_ < selection_.first_epoch) return kInt64Max;
  if (index_ < consumed_before_.next_index) return consumed_before_.next_index - index_;
  if (consumed_before_.ahead.contains(index_)) return 1;
  if (selection_.is_assigned) return assigned_.empty() ? 1 : assigned_.front() - index_;
  const int64_t gap = selection_.offset - index_ % selection_.stride;
  return gap < 0 ? gap + selection_.stride : gap;
}

int64_t Sequencer::CountWanted(int64_t most) const {
  if (selection_.is_assigned) {
    int64_t run = 1;
    while (run < std::min(most, std::ssize(assigned_)) && assigned_[run] - run == index_) ++run;
    return run;
  }
  if (selection_.stride > 1) return 1;
  const auto consumed = consumed_before_.ahead.upper_bound(index_);
  return consumed == consumed_before_.ahead.end() ? most : std::min(most, *consumed - index_);
}

bool Sequencer::IsSnapshotDue(RowsView batch) const {
  const int64_t fields = std::ssize(snapshot_.positions);
  const int64_t spacing = std::min(fields / kFieldsSavedPerBatch, kMaxBatchesBetweenSnapshots);
  const int64_t batches = index_ - snapshot_.index;
  if (!snapshots_within_epochs_ || batches < spacing) return false;
  return spacing == 0 ||
         SaturatingMultiply(batches, root_.CountExamples(batch).value_or(1)) >=
             std::min(fields * kExamplesPerSavedField, kMaxExamplesBetweenSnapshots) ||
         MonotonicNanos() - snapshot_nanos_ >= fields * kNanosPerSavedField;
}

void Sequencer::TakeSnapshot() {
  Position position;
  position.GoesBackTo(context_.read_log().Now());
  if (iterator_ != nullptr && !position.Input(*iterator_).ok()) return;
  snapshot_nanos_ = MonotonicNanos();
  snapshot_ = {index_,
               epoch_,
               epoch_start_,
               identity_.changes.empty() ? context_.seeds().draws()
                                         : context_.seeds().DrawsOf(Generators(context_.era)),
               iterator_ != nullptr,
               std::move(position.fields()),
               position.since(),
               context_.era,
               std::clamp(position.oldest_era(), context_.oldest_era, context_.era)};
}

uint64_t Sequencer::Pass() const { return Mix(0, epoch_); }

}  // namespace feedline
