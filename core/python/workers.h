// The processes that run users' Python functions.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/base/mutex.h"
#include "core/python/process.h"
#include "core/tensor/column.h"

namespace feedline {

namespace v1 {
class CallPython;
}

// Those of one token, since a function may keep what it is given. Each starts when it is first
// needed. Thread-safe, and calls wait.
class PythonWorkers {
 public:
  // One call for each seed. With none, the function is only looked up.
  struct Job {
    const v1::CallPython& function;
    std::span<const std::string> modules;
    // Each has a row for each call, or one for all.
    std::span<const Column> inputs;
    std::span<const uint64_t> seeds;
    Allocator& memory;
    // Set to the call at which a second worker was lost.
    int64_t fatal_call = -1;
  };

  PythonWorkers(PythonSettings settings, PythonObserver observer)
      : settings_(std::move(settings)),
        observer_(std::move(observer)),
        free_places_(settings_.workers) {}

  // If the worker dies or hangs, a new one gets the job once more.
  StatusOr<Columns> Run(Job& job);

 private:
  // Null stands for a worker that is yet to be started.
  StatusOr<std::unique_ptr<PythonProcess>> Borrow();
  void GiveBack(std::unique_ptr<PythonProcess> process);
  StatusOr<Columns> RunOn(std::unique_ptr<PythonProcess>& process, Job& job) const;

  const PythonSettings settings_;
  const PythonObserver observer_;
  Mutex mutex_;
  std::condition_variable_any freed_;
  int free_places_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<PythonProcess>> idle_ ABSL_GUARDED_BY(mutex_);
};

// What the holders of one token may call.
struct PythonAccess {
  std::shared_ptr<PythonWorkers> workers;
  std::vector<std::string> modules;
};

}  // namespace feedline
