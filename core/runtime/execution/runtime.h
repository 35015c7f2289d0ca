#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>

#include "core/io/local/cache_directory.h"
#include "core/runtime/execution/jobs.h"
#include "core/runtime/execution/worker_pool.h"
#include "core/runtime/memory/content_store.h"
#include "core/runtime/memory/memory_budget.h"

namespace feedline {

struct RuntimeSettings {
  // For the entropy indexes of one set of files.
  int64_t content_limit() const {
    return std::min(memory_limit / 8, cache_directory.empty() ? INT64_MAX : cache_limit / 2);
  }

  int threads = 1;
  int worker_niceness = 0;
  int io_threads = 8;
  // How many calls of Python functions can run at once.
  int python_threads = 0;
  int64_t memory_limit = int64_t{4} << 30;
  int64_t stream_memory_limit = int64_t{2} << 30;
  int64_t shared_memory_limit = 0;
  std::string cache_directory;
  int64_t cache_limit = 0;
  int64_t share_window = 0;
};

// The pools and budgets that all streams share. Cancel the streams before destroying it.
struct Runtime {
  explicit Runtime(const RuntimeSettings& settings)
      : settings(settings),
        memory(std::make_shared<MemoryBudget>(settings.memory_limit, "memory-limit")),
        shared_pages(
            std::make_shared<MemoryBudget>(settings.shared_memory_limit, "shared-memory-limit")),
        cache(settings.cache_directory, settings.cache_limit),
        content_stores(cache, settings.content_limit(),
                       [this, queue = WorkerPool::NewQueue(1)](std::function<void()> task) {
                         io.Submit(queue, std::move(task));
                       }),
        jobs(settings.share_window),
        workers(settings.threads, settings.threads, "feedline-work", settings.worker_niceness),
        io(settings.io_threads, kMaxIoThreads, "feedline-io") {}

  // Each pool's tasks submit to the other, so both stop before either is destroyed.
  ~Runtime() {
    io.Stop();
    workers.Stop();
    jobs.DropKept(INT64_MAX);
  }

  static constexpr int kMaxIoThreads = 4096;

  const RuntimeSettings settings;
  std::atomic<int> streams = 0;
  const std::shared_ptr<MemoryBudget> memory;
  // Shared memory has a separate budget, since trainers decide how much of it they hold.
  const std::shared_ptr<MemoryBudget> shared_pages;
  CacheDirectory cache;
  ContentStores content_stores;
  Jobs jobs;
  // Orders and evaluates, and never waits.
  WorkerPool workers;
  // Waits for disks, stores and Python workers, with a thread for each wait.
  WorkerPool io;
};

}  // namespace feedline
