#include "core/ops/sources/coco_files.h"

#include <map>

#include "core/base/mutex.h"

namespace feedline {
namespace {

using LoadedCoco = std::shared_ptr<const LoadedCocoFile>;

// A smaller file is read again in a few milliseconds.
constexpr int64_t kLeastCocoBytesToShare = 1 << 20;

// One version of one file. Ranks and lanes that start together wait for one reading.
struct SharedCoco {
  Mutex mutex;
  LoadedCoco loaded ABSL_GUARDED_BY(mutex);
};

// Holds the latest file after its plans have ended, since a trainer asks for its length and its
// classes before it opens a stream.
class KeptCoco final : public Cache {
 public:
  explicit KeptCoco(LoadedCoco file) : file_(std::move(file)) {}

  void Empty() override {
    const Lock lock(mutex_);
    file_ = nullptr;
  }

 private:
  Mutex mutex_;
  LoadedCoco file_ ABSL_GUARDED_BY(mutex_);
};

class CocoFiles {
 public:
  static CocoFiles& Get() {
    static CocoFiles& files = *new CocoFiles;
    return files;
  }

  std::shared_ptr<SharedCoco> Find(const File& file) {
    const Lock lock(mutex_);
    std::erase_if(all_, [](const auto& entry) { return entry.second.expired(); });
    std::weak_ptr<SharedCoco>& entry = all_[file.identity];
    std::shared_ptr<SharedCoco> shared = entry.lock();
    if (shared == nullptr) entry = shared = std::make_shared<SharedCoco>();
    return shared;
  }

  // Lets go of the file that was kept before. `file` may be null.
  void Keep(const LoadedCoco& file) {
    std::shared_ptr<KeptCoco> kept;
    if (file != nullptr && file->budget->HasRoomToCache()) {
      kept = std::make_shared<KeptCoco>(file);
      file->budget->AddCache(kept);
    }
    const Lock lock(mutex_);
    kept_.swap(kept);
  }

 private:
  Mutex mutex_;
  std::map<File::Identity, std::weak_ptr<SharedCoco>> all_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<KeptCoco> kept_ ABSL_GUARDED_BY(mutex_);
};

StatusOr<LoadedCoco> ReadCharged(const File& file, const std::shared_ptr<MemoryBudget>& budget) {
  StatusOr<CocoFile> content = ReadCocoFile(file, *budget);
  if (!content.ok()) return At(file.path, NotDamage(content.status()));
  return std::make_shared<LoadedCocoFile>(LoadedCocoFile{budget, *std::move(content)});
}

}  // namespace

StatusOr<LoadedCoco> LoadCocoFile(const std::string& path, const OpContext& context) {
  FL_ASSIGN_OR_RETURN(const File file, context.roots->Open(path));
  const bool has_version = std::get<3>(file.identity) != kInt64Max;
  if (file.size < kLeastCocoBytesToShare || !has_version) return ReadCharged(file, context.memory);
  CocoFiles& files = CocoFiles::Get();
  const std::shared_ptr<SharedCoco> shared = files.Find(file);
  const Lock lock(shared->mutex);
  if (shared->loaded == nullptr || !shared->loaded->budget->CheckNotChosenToFail().ok()) {
    files.Keep(nullptr);
    FL_ASSIGN_OR_RETURN(shared->loaded, ReadCharged(file, context.memory));
  }
  // It keeps both the file and its place among the shared ones.
  const auto both =
      std::make_shared<std::pair<std::shared_ptr<SharedCoco>, LoadedCoco>>(shared, shared->loaded);
  LoadedCoco loaded(both, both->second.get());
  files.Keep(loaded);
  return loaded;
}

}  // namespace feedline
