#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "core/base/mutex.h"

namespace feedline {

// Threads shared by many queues. The queue that has had the least time goes next, so a stream of
// slow tasks gets no more time than one of quick tasks. Thread-safe.
class WorkerPool {
 public:
  struct Queue;

  // Beyond `min_threads`, a thread starts when a task would otherwise have to wait for one, and
  // ends once it has been idle for a while. Each adds `niceness` to its nice value.
  WorkerPool(int min_threads, int max_threads, std::string name, int niceness = 0);
  ~WorkerPool() { Stop(); }

  // The queue's tasks start in order, at most `max_running` at a time.
  static std::shared_ptr<Queue> NewQueue(int max_running);
  void Submit(const std::shared_ptr<Queue>& queue, std::function<void()> task);
  int PeakRunning(const Queue& queue);

  // Runs the tasks already submitted and joins the threads. Later tasks are dropped.
  void Stop();

 private:
  void StartThread() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Gets a thread for a task that could start.
  void WakeOrStartThread() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Retire() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Serve();
  std::shared_ptr<Queue> PickQueue() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const int min_threads_;
  const int max_threads_;
  const std::string name_;
  const int niceness_;
  Mutex mutex_;
  std::condition_variable_any work_arrived_;
  // The queues that have tasks.
  std::vector<std::shared_ptr<Queue>> waiting_ ABSL_GUARDED_BY(mutex_);
  // The most time that a picked queue had used. An idle queue restarts from this value, so that it
  // saves up no credit.
  int64_t fair_nanos_ ABSL_GUARDED_BY(mutex_) = 0;
  // The threads that are not running a task.
  int idle_ ABSL_GUARDED_BY(mutex_) = 0;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::thread> threads_ ABSL_GUARDED_BY(mutex_);
  // The last thread that ended for being idle. The next one to end joins it.
  std::thread retired_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace feedline
