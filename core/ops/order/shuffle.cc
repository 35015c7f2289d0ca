// TensorFlow's buffer shuffle, with exactly its order, alone or fused with a repeat. A plain
// shuffle is the case of one pass. The buffer holds rows without their values, and a position holds
// no rows.
#include <algorithm>
#include <deque>

#include "core/base/hash.h"
#include "core/ops/framework/passes.h"
#include "core/ops/framework/seeds.h"
#include "core/ops/order/shuffle_buffer.h"

namespace feedline {
namespace {

constexpr int64_t kWholeInput = -2;
// TensorFlow stops filling the buffer once more passes than this are open.
constexpr size_t kMaxPassesAhead = 3;

struct ShuffleSettings {
  int64_t buffer_size;
  const Seeds& seeds;
  bool fused;
  // The number of passes over the input, or kInfinite.
  int64_t passes;
};

class ShuffleIterator final : public Iterator {
 public:
  ShuffleIterator(const ShuffleSettings& settings, const Node& node, const Permit& permit,
                  uint64_t pass)
      : settings_(settings),
        node_(node),
        context_(permit.context),
        outer_pass_(pass),
        random_(settings.seeds.Draw(permit)),
        reservation_(permit.context.memory()) {}

  void SaveOrRestore(Position& position) override {
    SeedPair seeds = random_.seeds();
    auto count = std::ssize(passes_);
    position.Bits(seeds.seed).Bits(seeds.seed2).Count(most_buffered_).Count(passes_opened_);
    position.Count(count, std::min(passes_opened_, kMaxBlockRows));
    while (std::ssize(passes_) < count) {
      // A restore never reads ahead.
      AddPass(context_.TryPermit().value(), passes_opened_ - count + std::ssize(passes_));
    }
    for (ShuffleBuffer& pass : passes_) {
      pass.SaveOrRestore(position, Capacity());
      position.Require(pass.is_complete() || &pass == &passes_.back());
    }
    if (!position.restoring()) return;
    random_ = Philox(seeds);
    ReportPasses();
    is_reading_ = !passes_.empty() && !passes_.back().is_complete();
    for (const ShuffleBuffer& pass : passes_) buffered_ = SaturatingAdd(buffered_, pass.size());
    position.NeedsCatchUp(*this);
  }

  Step CatchUp() override {
    if (passes_refilled_ == std::ssize(passes_)) return Step::End();
    Step step =
        passes_[passes_refilled_].Refill(random_, Capacity(), reservation_, context_.memory());
    if (step.failed()) return Step::Failed(node_.AddNodeName(step.error));
    if (!step.ended()) return step;
    ++passes_refilled_;
    return Step::Again();
  }

 private:
  Step Produce(int64_t max_rows, Rows* out) override {
    if (settings_.passes == 0) {
      if (passes_opened_++ > 0) return Step::End();
      return node_.Fail(
          BadData("count is 0, which a repeat directly above a shuffle can't have, as in "
                  "TensorFlow. Use take(0)"));
    }
    max_rows = std::min(max_rows, kMaxBlockRows);
    for (int64_t rows = 0; rows < max_rows;) {
      while (WantsMore()) {
        if (!is_reading_ || passes_.back().waiting() == 0)
          return rows > 0 ? Step::Produced(rows) : Read(max_rows);
        passes_.back().Admit(1);
        most_buffered_ = std::max(most_buffered_, ++buffered_);
      }
      if (buffered_ == 0) return rows > 0 ? Step::Produced(rows) : Step::End();
      while (passes_.front().size() == 0) {
        if (rows > 0) return Step::Produced(rows);
        const std::optional<Permit> permit = context_.TryPermit();
        if (!permit) return Step::Pending();
        passes_.pop_front();
        random_ = Philox(settings_.seeds.Draw(*permit));
        ReportPasses();
      }
      rows += Serve(max_rows - rows, out);
    }
    return Step::Produced(max_rows);
  }

  // Serves at least one row. It serves more at once where each would only be followed by the next
  // row's admission, or by nothing.
  int64_t Serve(int64_t most, Rows* out) {
    ShuffleBuffer& front = passes_.front();
    ShuffleBuffer& back = passes_.back();
    const int64_t full = settings_.buffer_size == kWholeInput ? most_buffered_ : Capacity();
    if (!is_reading_ || passes_.size() > kMaxPassesAhead || buffered_ != full) {
      const int64_t count = is_reading_ || HasMorePasses() ? 1 : std::min(most, front.size());
      front.Serve(random_, count, /*refills=*/false, out);
      buffered_ -= count;
      return count;
    }
    const bool is_one_pass = &front == &back;
    const int64_t count = std::min({most, back.waiting() + 1, is_one_pass ? most : front.size()});
    front.Serve(random_, count, /*refills=*/is_one_pass, out);
    if (!is_one_pass) back.Admit(count - 1);
    --buffered_;
    return count;
  }

  bool HasMorePasses() const {
    return settings_.passes == kInfinite ? most_buffered_ > 0 : passes_opened_ < settings_.passes;
  }

  void ReportPasses() const {
    if (settings_.fused)
      context_.resources.statistics.node(node_.id()).passes = passes_opened_ - std::ssize(passes_);
  }

  bool WantsMore() const {
    // TensorFlow opens a pass and reads its first row in one go.
    if (is_reading_ && passes_.back().admitted() == 0) return true;
    if (!is_reading_ && passes_opened_ > 0 && !HasMorePasses()) return false;
    if (passes_.size() > kMaxPassesAhead && buffered_ > 0) return false;
    if (settings_.buffer_size != kWholeInput) return buffered_ < settings_.buffer_size;
    return passes_.empty() || !passes_.front().is_complete() || buffered_ < most_buffered_;
  }

  // Reads enough to fill the buffer and then serve `rows_wanted`.
  Step Read(int64_t rows_wanted) {
    if (!is_reading_) {
      const std::optional<Permit> permit = context_.TryPermit();
      if (!permit) return Step::Pending();
      AddPass(*permit, passes_opened_++);
      is_reading_ = true;
    }
    Step step = passes_.back().Read(SaturatingAdd(Capacity() - buffered_, rows_wanted - 1),
                                    context_.memory());
    if (step.ended()) {
      is_reading_ = false;
    } else if (!step.progressed()) {
      return step.failed() ? Step::Failed(node_.AddNodeName(step.error)) : step;
    }
    // Only the newest passes can hold rows.
    int64_t bytes = std::ssize(passes_) * static_cast<int64_t>(sizeof(ShuffleBuffer));
    for (size_t age = 1; age <= std::min(passes_.size(), kMaxPassesAhead + 1); ++age) {
      bytes += passes_[passes_.size() - age].bytes_held();
    }
    const Status charged = reservation_.GrowTo(bytes);
    if (charged.ok()) return Step::Again();
    return Step::Failed(
        node_.AddNodeName(At(fmt::format("buffer_size is {}", settings_.buffer_size), charged)));
  }

  int64_t Capacity() const {
    return settings_.buffer_size == kWholeInput ? kInt64Max : settings_.buffer_size;
  }

  void AddPass(const Permit& permit, int64_t number) {
    passes_.emplace_back(node_.input(), permit,
                         settings_.fused ? Mix(outer_pass_, number) : outer_pass_);
  }

  const ShuffleSettings settings_;
  const Node& node_;
  OrderContext& context_;
  const uint64_t outer_pass_;

  // The generator for the oldest open pass, which is the only one that rows are served from.
  Philox random_;
  std::deque<ShuffleBuffer> passes_;
  int64_t passes_opened_ = 0;
  int64_t passes_refilled_ = 0;
  int64_t buffered_ = 0;
  int64_t most_buffered_ = 0;
  Reservation reservation_;
  // The newest pass is not complete.
  bool is_reading_ = false;
};

StatusOr<NodePtr> MakeShuffle(const v1::Shuffle& spec, bool fused, const Setting& count,
                              OpContext& context) {
  FL_ASSIGN_OR_RETURN(const Setting size, context.Integer("buffer_size", spec.buffer_size()));
  FL_RETURN_IF_ERROR(context.Require(size.is_bound(), [size, rows = context.cardinality()](
                                                          const Arguments* arguments) {
    const int64_t value = size.Integer(arguments);
    if (value < 1 && value != kWholeInput)
      return BadSpec("buffer_size is {}; use 1 or more, or -2 for the whole input", value);
    if (value != kWholeInput || rows != kInfinite) return OkStatus();
    return BadSpec(
        "buffer_size is -2, the whole input, but the input never ends. Shuffle before the repeat");
  }));
  const bool reshuffle = !spec.has_reshuffle_each_iteration() || spec.reshuffle_each_iteration();
  FL_ASSIGN_OR_RETURN(const Seeds seeds, Seeds::Claim(spec.seed(), spec.seed2(), reshuffle,
                                                      spec.seed_generator(), context));
  const int64_t cardinality =
      RepeatedCardinality(context.cardinality(), PassesOf(count.constant().value_or(1)));
  return MakeOrderNode(context.Header({context.element(), cardinality}),
                       [=](const Node& node, const Permit& permit, uint64_t pass) {
                         return std::make_unique<ShuffleIterator>(
                             ShuffleSettings{size.In(permit.context), seeds, fused,
                                             PassesOf(count.In(permit.context))},
                             node, permit, pass);
                       });
}

StatusOr<NodePtr> BuildShuffle(const v1::Shuffle& spec, OpContext& context) {
  return MakeShuffle(spec, /*fused=*/false, Setting(1), context);
}

StatusOr<NodePtr> BuildShuffleAndRepeat(const v1::ShuffleAndRepeat& spec, OpContext& context) {
  FL_ASSIGN_OR_RETURN(const Setting count, ReadCount(spec.repeat(), context));
  return MakeShuffle(spec.shuffle(), /*fused=*/true, count, context);
}

Traits ShuffleTraits(const v1::Shuffle& spec) {
  return {.keeps = Keeps::kAll,
          .yields = Yields::kInputValues,
          .errors = Errors::kPassesOn,
          .ends = Ends::kWithAnyInput,
          .is_random = true,
          .evaluates_for_order = false,
          .takes_rank_slices = true,
          .resume = ResumeCost{.bookmarks = 1, .shuffle_buffer = spec.buffer_size()},
          .element_function = nullptr,
          .carries_changes = true};
}

Traits ShuffleAndRepeatTraits(const v1::ShuffleAndRepeat& spec) {
  // The buffer may span two passes, each with a bookmark.
  return {.keeps = Keeps::kAllOfEach,
          .yields = Yields::kInputValues,
          .errors = Errors::kPassesOn,
          .ends = EndsOf(spec.repeat()),
          .is_random = true,
          .evaluates_for_order = false,
          .takes_rank_slices = true,
          .resume = ResumeCost{.bookmarks = 2, .shuffle_buffer = spec.shuffle().buffer_size()},
          .element_function = nullptr,
          .carries_changes = true};
}

FL_REGISTER(Ops::Add(BuildShuffle, ShuffleTraits));
FL_REGISTER(Ops::Add(BuildShuffleAndRepeat, ShuffleAndRepeatTraits));

}  // namespace
}  // namespace feedline
