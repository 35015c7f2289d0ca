#include "core/runtime/execution/worker_pool.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <system_error>
#include <tuple>

#include "core/base/clock.h"

namespace feedline {
namespace {

constexpr std::chrono::seconds kIdleTime(1);

}  // namespace

// Guarded by the pool's mutex.
struct WorkerPool::Queue {
  int max_running = 1;
  int running = 0;
  int peak_running = 0;
  int64_t used_nanos = 0;
  std::deque<std::function<void()>> tasks;
};

WorkerPool::WorkerPool(int min_threads, int max_threads, std::string name, int niceness)
    : min_threads_(min_threads),
      max_threads_(max_threads),
      name_(std::move(name)),
      niceness_(niceness) {
  const Lock lock(mutex_);
  for (int i = 0; i < min_threads; ++i) StartThread();
}

void WorkerPool::StartThread() {
  threads_.emplace_back([this] { Serve(); });
  ++idle_;
  pthread_setname_np(threads_.back().native_handle(), name_.c_str());
}

void WorkerPool::WakeOrStartThread() {
  if (idle_ > 0) return work_arrived_.notify_one();
  if (stopping_ || std::ssize(threads_) >= max_threads_) return;
  try {
    StartThread();
  } catch (const std::system_error&) {
    // The task waits for one of the threads that there are.
    return;
  }
}

void WorkerPool::Retire() {
  if (retired_.joinable()) retired_.join();
  const auto self = std::ranges::find(threads_, std::this_thread::get_id(), &std::thread::get_id);
  retired_ = std::move(*self);
  threads_.erase(self);
  --idle_;
}

std::shared_ptr<WorkerPool::Queue> WorkerPool::NewQueue(int max_running) {
  return std::make_shared<Queue>(Queue{.max_running = max_running});
}

void WorkerPool::Submit(const std::shared_ptr<Queue>& queue, std::function<void()> task) {
  {
    const Lock lock(mutex_);
    if (stopping_) return;
    if (queue->tasks.empty()) {
      queue->used_nanos = std::max(queue->used_nanos, fair_nanos_);
      waiting_.push_back(queue);
    }
    queue->tasks.push_back(std::move(task));
    // A thread that finishes one of the queue's tasks will come back for this one.
    if (queue->running >= queue->max_running) return;
    if (idle_ == 0) return WakeOrStartThread();
  }
  work_arrived_.notify_one();
}

int WorkerPool::PeakRunning(const Queue& queue) {
  const Lock lock(mutex_);
  return queue.peak_running;
}

void WorkerPool::Stop() {
  std::vector<std::thread> threads;
  {
    const Lock lock(mutex_);
    stopping_ = true;
    threads.swap(threads_);
    if (retired_.joinable()) threads.push_back(std::move(retired_));
  }
  work_arrived_.notify_all();
  for (std::thread& thread : threads) thread.join();
}

std::shared_ptr<WorkerPool::Queue> WorkerPool::PickQueue() {
  std::shared_ptr<Queue>* best = nullptr;
  for (std::shared_ptr<Queue>& queue : waiting_) {
    if (queue->running >= queue->max_running) continue;
    if (best == nullptr || queue->used_nanos < (*best)->used_nanos) best = &queue;
  }
  return best == nullptr ? nullptr : *best;
}

void WorkerPool::Serve() {
  // On Linux this applies to the thread alone. A sandbox may refuse it, which costs only speed.
  if (niceness_ > 0) std::ignore = nice(niceness_);
  const Lock lock(mutex_);
  for (bool has_timed_out = false;;) {
    const std::shared_ptr<Queue> queue = PickQueue();
    if (queue == nullptr) {
      if (stopping_) return;
      const bool is_spare = std::ssize(threads_) > min_threads_;
      if (is_spare && has_timed_out) return Retire();
      if (is_spare) {
        has_timed_out = work_arrived_.wait_for(mutex_, kIdleTime) == std::cv_status::timeout;
      } else {
        work_arrived_.wait(mutex_);
      }
      continue;
    }
    has_timed_out = false;
    --idle_;
    std::function<void()> task = std::move(queue->tasks.front());
    queue->tasks.pop_front();
    if (queue->tasks.empty()) std::erase(waiting_, queue);
    fair_nanos_ = std::max(fair_nanos_, queue->used_nanos);
    queue->peak_running = std::max(queue->peak_running, ++queue->running);
    // This thread may have freed a place in another queue that no one has been woken for.
    if (PickQueue() != nullptr) WakeOrStartThread();

    mutex_.unlock();
    const int64_t start = MonotonicNanos();
    task();
    task = nullptr;  // Its captures may own a stream, which must not be destroyed under the lock.
    const int64_t elapsed = MonotonicNanos() - start;
    mutex_.lock();

    queue->used_nanos += elapsed;
    --queue->running;
    ++idle_;
  }
}

}  // namespace feedline
