#include "core/base/module.h"

#include <dlfcn.h>

#include <filesystem>

namespace feedline {

StatusOr<void*> FindInModule(const std::string& module, const char* symbol) {
  std::error_code ignored;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", ignored);
  const std::string path =
      program.parent_path() / ("../lib/feedline/libfeedline_" + module + ".so");
  void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const address = handle == nullptr ? nullptr : dlsym(handle, symbol);
  if (address != nullptr) return address;
  return FailedPrecondition(
      "the daemon's libraries for {} are missing. {}. Then restart the daemon ({})", module,
      module != "stores" ? "If pip installed Feedline, run `pip install 'feedline[media]'`. "
                           "Otherwise put lib/feedline beside the daemon's bin folder"
                         : "Put lib/feedline beside the daemon's bin folder",
      dlerror());
}

}  // namespace feedline
