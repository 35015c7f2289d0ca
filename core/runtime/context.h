// The state of one stream, as its operators see it.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "core/runtime/memory_budget.h"
#include "core/runtime/seed_generators.h"
#include "core/runtime/statistics.h"

namespace feedline {

// How much of each kind of state the planner has handed out to the nodes.
struct StateLayout {
  int nodes = 0;
  int choices = 0;
  std::vector<SeedSource> generators;
  // Then no subtree can be run again by itself, so anchors are taken only where epochs begin.
  bool shares_a_generator = false;
};

// Thread-safe.
struct StreamResources {
  const std::shared_ptr<MemoryBudget> memory;
  const uint64_t seed;
  Statistics statistics;
  std::atomic<bool> cancelled = false;
};

// Turns an exception, which in practice is a failed allocation, into one stream's error.
template <typename Function>
auto Guarded(Function&& function) -> decltype(function()) {
  try {
    return function();
  } catch (const std::exception& error) {
    return Error(StatusCode::kResourceExhausted, "the daemon could not go on: {}", error.what());
  }
}

enum class Pool : uint8_t { kWorkers, kBlocking };

// The result of a background task. Dropping it before the task starts spares the work.
template <typename T>
class Future {
 public:
  bool started() const { return state_ != nullptr; }
  bool ready() const { return state_->ready.load(std::memory_order_acquire); }
  // Needs ready(), and leaves the future not started.
  StatusOr<T> Take() { return std::move(std::exchange(state_, nullptr)->result); }

 private:
  friend class OrderContext;
  struct State {
    StatusOr<T> result;
    std::atomic<bool> ready = false;
  };
  std::shared_ptr<State> state_;
};

// For iterators. Used by one thread at a time.
class OrderContext {
 public:
  // Runs a task on a pool, keeping the stream alive, and then wakes the stream.
  using Submit = std::function<void(Pool, std::function<void()>)>;

  OrderContext(StreamResources& resources, const StateLayout& layout, int parallelism, bool divided,
               Submit submit)
      : resources(resources),
        seeds(layout.generators, resources.seed),
        winners(layout.choices, -1),
        parallelism(parallelism),
        divided(divided),
        submit_(std::move(submit)) {}

  MemoryBudget& memory() const { return *resources.memory; }

  // `task` may outlive the iterator, though not the nodes or the resources.
  template <typename T>
  Future<T> Start(Pool pool, std::function<StatusOr<T>()> task) {
    Future<T> future;
    future.state_ = std::make_shared<typename Future<T>::State>();
    submit_(pool, [wanted = std::weak_ptr(future.state_), task = std::move(task)] {
      if (const auto state = wanted.lock()) {
        state->result = Guarded(task);
        state->ready.store(true, std::memory_order_release);
      }
    });
    return future;
  }

  // What a node remembers from pass to pass. It must not affect the order.
  template <typename T>
  T& MemoOf(int node_id) {
    std::shared_ptr<void>& memo = memos_[node_id];
    if (memo == nullptr) memo = std::make_shared<T>();
    return *static_cast<T*>(memo.get());
  }

  StreamResources& resources;
  SeedGenerators seeds;
  // The latest winner of each choose-fastest, or -1.
  std::vector<int64_t> winners;
  // How many tasks are worth having under way at once.
  const int parallelism;
  // Other ranks or daemons compute the same order.
  const bool divided;
  // A resumed stream is going over rows that were consumed before.
  bool replaying = false;
  // The rows being asked for may never be needed, so an iterator that would have to draw a seed,
  // or open an input, returns pending instead. No wake-up follows.
  bool reading_ahead = false;

 private:
  const Submit submit_;
  std::map<int, std::shared_ptr<void>> memos_;
};

}  // namespace feedline
