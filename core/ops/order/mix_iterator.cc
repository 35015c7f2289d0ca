#include "core/ops/order/mix_iterator.h"

#include <array>
#include <queue>

#include "core/base/hash.h"
#include "core/ops/framework/replayed.h"
#include "core/ops/order/weighted_choice.h"

namespace feedline {
namespace {

constexpr size_t kManyInputs = 64;
constexpr int64_t kDrawsAhead = 32;

// Gives an input's rows one at a time, and writes the size of each to `size`.
class SizedIterator final : public Iterator {
 public:
  SizedIterator(const Node& node, const Probe& probe, const Permit& permit, uint64_t pass,
                int64_t& size)
      : node_(node), probe_(probe), reader_(probe.node(), permit, pass), size_(size) {}

  void SaveOrRestore(Position& position) override {
    reader_.SaveOrRestore(position);
    position.NeedsCatchUp(*this);
  }

  Step CatchUp() override { return reader_.CatchUp(); }

 private:
  Step Produce(int64_t /*max_rows*/, Rows* out) override {
    if (Step step = reader_.Fill(); step.rows == 0) return step;
    StatusOr<int64_t> size = reader_.Scalar();
    if (size.ok() && (*size < 0 || *size > INT32_MAX))
      size = BadData("an element has the size {}; use 0 to {}", *size, INT32_MAX);
    if (size.ok() && out != nullptr) probe_.MoveRow(reader_, *out);
    reader_.Pop();
    if (!size.ok()) return node_.Fail(size.status());
    size_ = *size;
    return Step::Produced(1);
  }

  const Node& node_;
  const Probe& probe_;
  ValueReader reader_;
  int64_t& size_;
};

class MixIterator final : public SteppingIterator {
 public:
  MixIterator(const UnionNode& node, const MixSettings& settings, const Permit& permit,
              uint64_t pass)
      : SteppingIterator(permit.context),
        node_(node),
        settings_(settings),
        pass_(pass),
        version_(settings.phases.VersionAt(context_.era)),
        random_(settings.seeds ? settings.seeds->Draw(permit)
                               : SeedPair{settings.uses_stream_seed ? context_.resources.seed : 0,
                                          Mix(settings.salt, pass)}) {
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const bool opens = phases().empty() ? i == 0 : IsPlain() && phases()[0].weights[i] > 0;
      sources_.push_back({opens ? OpenInput(i, permit) : nullptr, Rows(node.input(i).width())});
    }
    const std::optional<int64_t> given = settings.seen.Update(permit);
    for (size_t i = 0; given && i < sources_.size(); ++i)
      sources_[i].has_ended = settings.lifetimes[i].first_era <= *given;
    EnterPhase();
    if (given) TopUpInputs(permit);
  }

 private:
  struct Source {
    // Null before the input is first chosen, and once it has ended.
    std::unique_ptr<Iterator> input;
    Rows row;
    bool has_ended = false;
    // The sizes that it has given in this phase.
    int64_t size = 0;
  };

  const std::vector<MixPhase>& phases() const { return settings_.phases[version_]; }
  bool is_by_size() const { return !settings_.sizes.empty(); }
  // With one set of weights for ever, all inputs are opened at the start, and a position is
  // shorter.
  bool IsPlain() const {
    return node_.LatestChange(context_.era) == 0 && phases().size() == 1 && !is_by_size();
  }

  std::unique_ptr<Iterator> OpenInput(size_t i, const Permit& permit) {
    if (!is_by_size()) return node_.input(i).Open(permit, pass_);
    return std::make_unique<SizedIterator>(node_, settings_.sizes[i], permit, pass_, last_size_);
  }

  void SaveOrRestoreSteps(Position& position) override {
    FollowEra();
    if (phases().empty()) {
      position.Input(*sources_[0].input);
      return;
    }
    SeedPair seeds = random_.seeds();
    position.Bits(seeds.seed).Bits(seeds.seed2).Count(draws_);
    if (!IsPlain()) position.Count(given_);
    int64_t ended = 0;
    for (size_t i = 0; i < sources_.size(); ++i) {
      if (!settings_.lifetimes[i].Has(context_.era)) continue;
      Source& source = sources_[i];
      position.Input(source.input, context_,
                     [&](const Permit& permit) { return OpenInput(i, permit); });
      if (IsPlain()) {
        source.has_ended = source.input == nullptr && phases()[0].weights[i] > 0;
      } else {
        position.Flag(source.has_ended);
      }
      if (is_by_size()) position.Count(source.size);
      ended += source.has_ended ? 1 : 0;
    }
    if (!position.restoring()) return;
    // Each draw has given an element or met an end.
    if (IsPlain()) given_ = std::max<int64_t>(draws_ - ended, 0);
    random_ = Philox(seeds);
    topped_up_for_ = 0;
    FindPhase();
  }

  void FollowEra() {
    const size_t version = settings_.phases.VersionAt(context_.era);
    if (version <= version_) return;
    // A position from before the mix does not say how many elements had been given.
    if (phases().empty()) given_ = draws_ = 0;
    version_ = version;
    for (size_t i = 0; i < sources_.size(); ++i) {
      if (!settings_.lifetimes[i].Has(context_.era)) sources_[i].input = nullptr;
    }
    EnterPhase();
  }

  // Opens the inputs again that have ended, but have missed something that a change has added.
  void TopUpInputs(const Permit& permit) {
    settings_.seen.Update(permit);
    topped_up_for_ = node_.LatestChange(context_.era);
    for (size_t i = 0; i < sources_.size(); ++i) {
      Source& source = sources_[i];
      if (!source.has_ended || !settings_.lifetimes[i].Has(context_.era) ||
          !node_.input(i).PrepareTopUp(permit))
        continue;
      source.input = OpenInput(i, permit);
      source.has_ended = false;
      EnterPhase();
    }
  }

  void EnterPhase() {
    for (Source& source : sources_) source.size = 0;
    FindPhase();
  }

  // Sets up the choice among the inputs that have not ended.
  void FindPhase() {
    if (phases().empty()) return;
    const auto next = std::ranges::upper_bound(phases(), given_, {}, &MixPhase::first_element);
    phase_end_ = next == phases().end() ? kInt64Max : next->first_element;
    weights_ = next[-1].weights;
    behind_ = {};
    for (int i = 0; i < std::ssize(sources_); ++i) {
      if (sources_[i].has_ended) weights_[i] = 0;
      if (is_by_size() && weights_[i] > 0) Queue(i);
    }
    if (!is_by_size()) choice_ = WeightedChoice(weights_);
  }

  void Queue(int i) { behind_.emplace(static_cast<double>(sources_[i].size) / weights_[i], i); }

  // Picks the input for the next row. Absent if all inputs that have a weight have ended.
  std::optional<int> Choose() {
    if (phases().empty()) return 0;
    if (is_by_size()) return behind_.empty() ? std::nullopt : std::optional(behind_.top().second);
    if (sources_.size() >= kManyInputs && draws_ % kDrawsAhead == 0) PrefetchInputs();
    return Draw(draws_);
  }

  std::optional<int> Draw(int64_t number) {
    const uint64_t bits = uint64_t{random_.Word(2 * number)} << 32 | random_.Word(2 * number + 1);
    return choice_(static_cast<double>(bits >> 11) * 0x1p-53);
  }

  // Many inputs' states don't fit the processor's cache, so the coming ones are fetched at once.
  void PrefetchInputs() {
    std::array<const Source*, kDrawsAhead> coming;
    for (int64_t number = draws_; const Source*& source : coming) {
      const int chosen = Draw(number++).value_or(0);
      __builtin_prefetch(source = &sources_[chosen]);
      __builtin_prefetch(&CountersOf(chosen).rows_mixed, 1);
    }
    for (const Source* source : coming) __builtin_prefetch(source->input.get());
    for (const Source* source : coming) {
      if (source->input != nullptr) source->input->Prefetch();
    }
  }

  Step TakeStep(int64_t /*max_rows*/, Rows* out) override {
    if (settings_.phases.size() > 1) FollowEra();
    if (context_.era > 0 && !phases().empty() &&
        topped_up_for_ < node_.LatestChange(context_.era)) {
      const std::optional<Permit> permit = context_.TryPermit();
      if (!permit) return Step::Pending();
      TopUpInputs(*permit);
    }
    const std::optional<int> chosen = Choose();
    if (!chosen) return Step::End();
    Source& source = sources_[*chosen];
    if (source.input == nullptr) {
      const std::optional<Permit> permit = context_.TryPermit();
      if (!permit) return Step::Pending();
      source.input = OpenInput(*chosen, *permit);
    }
    Step step = source.input->Advance(1, out != nullptr ? &source.row : nullptr);
    if (step.rows > 0 || step.ended()) ++draws_;
    if (out != nullptr) node_.AddRows(*chosen, source.row, 0, source.row.size(), nullptr, *out);
    source.row.Clear();
    if (step.rows > 0) Count(*chosen);
    if (!step.ended() || settings_.ends_with_the_first || phases().empty()) return step;
    std::atomic<int64_t>& passes = CountersOf(*chosen).passes;
    passes = std::max<int64_t>(passes, 1);
    source.input = nullptr;
    source.has_ended = true;
    topped_up_for_ = 0;
    FindPhase();
    return Step::Again();
  }

  NodeCounters& CountersOf(int input) const {
    return context_.resources.statistics.node(settings_.input_ids[input]);
  }

  void Count(int input) {
    if (!context_.replaying) {
      // Only this thread writes them, so they need no atomic addition.
      const auto add = [](std::atomic<int64_t>& counter, int64_t amount) {
        counter.store(counter.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
      };
      add(CountersOf(input).rows_mixed, 1);
      add(CountersOf(input).size_mixed, last_size_);
    }
    if (is_by_size()) {
      // An input of empty elements must not be chosen for ever.
      sources_[input].size += std::max<int64_t>(last_size_, 1);
      behind_.pop();
      Queue(input);
    }
    if (++given_ == phase_end_) EnterPhase();
  }

  const UnionNode& node_;
  const MixSettings& settings_;
  const uint64_t pass_;
  // Of the phases.
  size_t version_;
  Philox random_;
  int64_t draws_ = 0;
  int64_t given_ = 0;
  int64_t last_size_ = 1;
  // The change that TopUpInputs last looked at, or 0 if it must look again.
  int64_t topped_up_for_ = 0;
  std::vector<Source> sources_;

  int64_t phase_end_ = kInt64Max;
  // The phase's weights, with 0 for the inputs that have ended.
  std::vector<double> weights_;
  WeightedChoice choice_;
  // When mixing by size: each input with its size over its weight, lowest first.
  using Share = std::pair<double, int>;
  std::priority_queue<Share, std::vector<Share>, std::greater<>> behind_;
};

}  // namespace

std::unique_ptr<Iterator> OpenMix(const UnionNode& node, const MixSettings& settings,
                                  const Permit& permit, uint64_t pass) {
  return std::make_unique<MixIterator>(node, settings, permit, pass);
}

}  // namespace feedline
