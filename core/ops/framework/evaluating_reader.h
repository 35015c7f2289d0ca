// For operators that must see values: evaluates an input's rows in parallel and ahead of need.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "core/ops/framework/bookmarked_input.h"
#include "core/runtime/order/evaluate.h"

namespace feedline {

// Consecutive rows with their values. Only the last row can have failed.
struct EvaluatedBlock {
  Rows rows;
  // `evaluated.nanos` includes the time that ordering the rows took.
  Evaluated evaluated;
};

// One pass over `node`, in evaluated blocks. Used by one thread at a time.
class EvaluatingReader {
 public:
  EvaluatingReader(const Node& node, const Permit& permit, uint64_t pass)
      : node_(node), context_(permit.context), input_(node, permit, pass) {}

  // Puts the next block in `block`, and returns a step with its size. With `read_ahead`, keeps the
  // workers busy with later blocks, whose size depends on how long rows have taken so far. Without
  // it, reads one row.
  Step Next(bool read_ahead, std::optional<EvaluatedBlock>& block);

  // Whether nothing has been read ahead, so that input() may be used directly.
  bool is_idle() const { return under_way_.empty() && finished_.empty() && !stop_; }
  BookmarkedInput& input() { return input_; }

  // Works as BookmarkedInput::Recall does, except that the `held` rows come from the next calls of
  // Next.
  Step Recall(std::span<const int64_t> held = {});

 private:
  using Blocks = std::deque<EvaluatedBlock>;
  struct UnderWay {
    int64_t order_nanos;
    Future<Blocks> blocks;
  };

  Step StartBlock(int64_t max_rows);
  void StartEvaluating(Rows rows);

  const Node& node_;
  OrderContext& context_;
  BookmarkedInput input_;
  std::optional<Rows> recalled_;
  Blocks finished_;
  std::deque<UnderWay> under_way_;
  // The input's end or failure, to be returned after the blocks in `finished_` and `under_way_`.
  std::optional<Step> stop_;
  int64_t order_nanos_ = 0;
  int64_t block_rows_ = 1;
};

// An EvaluatingReader that gives one row at a time: call Fill, look at the current row, then Pop
// it. Fill returns a row's error as a failed step.
class ValueReader {
 public:
  ValueReader(const Node& node, const Permit& permit, uint64_t pass)
      : reader_(node, permit, pass) {}

  // Makes evaluated rows available. Returns a step with waiting() rows, or else the step that says
  // why there are none.
  Step Fill();
  // How many evaluated rows have yet to be popped. The first of them is the current row.
  int64_t waiting() const { return block_ ? block_->evaluated.good_rows - row_ : 0; }

  // The methods from here to Pop need waiting() > 0. The current row is number row() of columns().
  const Columns& columns() const { return block_->evaluated.columns; }
  int64_t row() const { return row_; }
  Columns Values() const { return RowsOf(columns(), row_, row_ + 1); }
  // The current row's value in the first column, which must hold integers or bools. Fails unless
  // the row has exactly one value.
  StatusOr<int64_t> Scalar() const;
  std::span<Ref> refs() { return block_->rows.row(row_); }
  // The current row's number in the pass.
  int64_t number() const { return used_; }
  void Pop() {
    ++row_;
    CountRow();
  }

  // After Fill has failed: the row that could not be evaluated, or no row if ordering failed.
  RowsView failed_row() const { return failed_ ? failed_->view() : RowsView(); }

  // Whether Fill has returned the end.
  bool has_ended() { return reader_.input().is_closed(); }

  // `kept` lists, in rising order, the numbers of the popped rows that the caller still needs. A
  // restore fills it in, and once CatchUp has returned the end, Fill gives those rows first.
  void SaveOrRestore(Position& position, std::vector<int64_t>& kept);
  void SaveOrRestore(Position& position);
  Step CatchUp(std::span<const int64_t> kept = {}) { return reader_.Recall(kept); }

  // For the caller to store data that belongs to the current block. Fill clears it when that block
  // is used up.
  RowDataPtr held;

 private:
  void CountRow() {
    ++used_;
    has_failed_since_row_ = false;
  }

  EvaluatingReader reader_;
  int64_t used_ = 0;
  bool has_failed_since_row_ = false;
  std::optional<EvaluatedBlock> block_;
  int64_t row_ = 0;
  std::optional<Rows> failed_;
};

}  // namespace feedline
