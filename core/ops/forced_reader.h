// For operators that must see values: evaluates an input's rows in parallel and ahead of need.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "core/runtime/evaluate.h"

namespace feedline {

// Consecutive rows with their values.
struct ForcedBlock {
  Rows rows;
  // Its time includes that of finding the rows' order.
  Evaluated evaluated;
};

// Used by one thread at a time.
class ForcedReader {
 public:
  ForcedReader(const Node& node, OrderContext& context, uint64_t pass)
      : node_(node), context_(context), input_(node.Open(context, pass)) {}

  // Gives the next block, and returns its size. With `read_ahead`, keeps the workers busy with
  // later blocks, sized by what rows have cost; without, reads one row.
  Step Next(bool read_ahead, std::optional<ForcedBlock>& block);

  // Whether nothing has been read ahead, so that input() may be used directly.
  bool is_idle() const { return under_way_.empty() && !stop_; }
  Iterator& input() { return *input_; }

 private:
  struct UnderWay {
    Rows rows;
    int64_t order_nanos;
    Future<Evaluated> evaluated;
  };

  Step StartBlock(int64_t max_rows);

  const Node& node_;
  OrderContext& context_;
  std::unique_ptr<Iterator> input_;
  std::deque<UnderWay> under_way_;
  // The end or failure that follows those blocks.
  std::optional<Step> stop_;
  int64_t order_nanos_ = 0;
  int64_t block_rows_ = 1;
};

}  // namespace feedline
