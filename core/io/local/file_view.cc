#include "core/io/local/file_view.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <map>
#include <vector>

#include "core/base/mutex.h"

namespace feedline {
namespace {

// A quarter of Linux's default vm.max_map_count.
constexpr int kManyMappings = 16384;
// The rest is left for the heap, the threads and the libraries.
constexpr int kMaxMappings = 3 * kManyMappings;
std::atomic<int> mapping_count = 0;

thread_local sigjmp_buf* copy_in_progress = nullptr;

void OnBusError(int signal_number) {
  if (copy_in_progress != nullptr) siglongjmp(*copy_in_progress, 1);
  std::signal(signal_number, SIG_DFL);
  std::raise(signal_number);
}

// Jumping out of the handler leaves SIGBUS blocked. Having sigsetjmp save the mask instead would
// cost every copy a system call.
void UnblockBusErrors() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGBUS);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

struct Mappings {
  Mappings() {
    struct sigaction action = {};
    action.sa_handler = OnBusError;
    sigaction(SIGBUS, &action, nullptr);
  }

  static Mappings& Get() {
    static auto* const mappings = new Mappings;
    return *mappings;
  }

  Mutex mutex;
  std::map<File::Identity, std::weak_ptr<const FileView>> live ABSL_GUARDED_BY(mutex);
};

}  // namespace

StatusOr<std::shared_ptr<const FileView>> FileView::Map(const File& file) {
  if (file.descriptor.get() < 0) return nullptr;
  Mappings& mappings = Mappings::Get();
  if (!file.is_for_random_access) {
    const Lock lock(mappings.mutex);
    if (const auto found = mappings.live.find(file.identity); found != mappings.live.end()) {
      if (auto shared = found->second.lock()) return shared;
    }
  }
  if (mapping_count >= kMaxMappings) return nullptr;
  void* bytes = nullptr;
  if (file.size > 0)
    bytes = mmap(nullptr, file.size, PROT_READ, MAP_SHARED, file.descriptor.get(), 0);
  if (bytes == MAP_FAILED) return nullptr;
  const std::shared_ptr<FileView> mapped(
      new FileView(file, file.read_afresh, static_cast<char*>(bytes), /*is_mapped=*/true));

  std::vector<char> tail(std::min<int64_t>(file.size, sysconf(_SC_PAGESIZE)));
  const int64_t tail_start = file.size - std::ssize(tail);
  FL_RETURN_IF_ERROR(file.ReadAt(tail_start, std::ssize(tail), tail.data()).status());
  const auto last = std::find_if(tail.rbegin(), tail.rend(), [](char byte) { return byte != 0; });
  mapped->sentinel_offset_ =
      last == tail.rend() ? file.size - 1 : tail_start + (tail.rend() - last) - 1;
  mapped->sentinel_ = last == tail.rend() ? '\0' : *last;

  const Lock lock(mappings.mutex);
  if (!file.is_for_random_access) mappings.live[file.identity] = mapped;
  return mapped;
}

std::shared_ptr<const FileView> FileView::Unmapped(const File& file, File::Reader read) {
  return std::shared_ptr<FileView>(
      new FileView(file, std::move(read), nullptr, /*is_mapped=*/false));
}

bool FileView::AreMappingsScarce() { return mapping_count > kManyMappings; }

FileView::FileView(const File& file, File::Reader read, char* bytes, bool is_mapped)
    : identity_(file.identity),
      read_afresh_(std::move(read)),
      bytes_(bytes),
      size_(file.size),
      is_mapped_(is_mapped) {
  if (is_mapped_) ++mapping_count;
}

FileView::~FileView() {
  if (!is_mapped_) return;
  if (size_ > 0) munmap(bytes_, size_);
  --mapping_count;
  Mappings& mappings = Mappings::Get();
  const Lock lock(mappings.mutex);
  const auto found = mappings.live.find(identity_);
  if (found != mappings.live.end() && found->second.expired()) mappings.live.erase(found);
}

Status FileView::CopyAfresh(int64_t offset, int64_t count, char* out) const {
  FL_ASSIGN_OR_RETURN(const int64_t size, read_afresh_(offset, count, out));
  return size == count ? OkStatus() : FileChanged();
}

bool FileView::TryCopy(int64_t offset, int64_t count, char* out) const {
  if (count == 0 || !is_mapped_) return count == 0;
  sigjmp_buf recovery;
  if (sigsetjmp(recovery, /*savemask=*/0) != 0) {
    copy_in_progress = nullptr;
    UnblockBusErrors();
    return false;
  }
  copy_in_progress = &recovery;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  std::memcpy(out, bytes_ + offset, count);
  const bool intact = bytes_[sentinel_offset_] == sentinel_;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  copy_in_progress = nullptr;
  return intact;
}

void FileView::Prefetch(int64_t offset, int64_t count) const {
  // Past this, the processor's own prefetcher has caught on.
  const int64_t end = offset + std::min<int64_t>(count, 1024);
  if (!is_mapped_) return;
  // These bytes are read only once, so they should not push batches out of the larger caches.
  for (offset -= offset % 64; offset < end; offset += 64)
    __builtin_prefetch(bytes_ + offset, /*for_writing=*/0, /*locality=*/0);
  __builtin_prefetch(bytes_ + sentinel_offset_);
}

void FileView::WillRead(int64_t offset, int64_t count) const {
  static const int64_t page = sysconf(_SC_PAGESIZE);
  if (bytes_ != nullptr)
    madvise(bytes_ + offset / page * page, offset % page + count, MADV_WILLNEED);
}

void FileView::ExpectRandomReads() const {
  if (bytes_ != nullptr) madvise(bytes_, size_, MADV_RANDOM);
}

}  // namespace feedline
