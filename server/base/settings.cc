#include "server/base/settings.h"

#include <cstdlib>

#include <absl/strings/numbers.h>

#include "feedline/transport/credentials.h"
#include "server/base/machine.h"

namespace feedline {
namespace {

Status CheckAddress(const char* setting, const std::string& address, bool may_be_public,
                    const char* remedy) {
  if (address.empty()) return OkStatus();
  const size_t colon = address.rfind(':');
  int port = -1;
  if (colon == std::string::npos || colon == 0 ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port < 0 || port > 65535) {
    return BadSpec("{} is \"{}\"; use HOST:PORT", setting, address);
  }
  if (may_be_public || client::IsOnThisHost(address)) return OkStatus();
  return BadSpec(
      "{} is \"{}\", which other machines can reach. {} on a network that you trust, add "
      "--insecure",
      setting, address, remedy);
}

int ThreadsOf(const DaemonSettings& settings) {
  return settings.threads > 0 ? settings.threads : UsableCores();
}

}  // namespace

std::string DefaultCacheDirectory() {
  for (const auto& [variable, below] :
       {std::pair("XDG_CACHE_HOME", "/feedline"), std::pair("HOME", "/.cache/feedline")}) {
    if (const char* base = std::getenv(variable); base != nullptr && base[0] == '/')
      return std::string(base) + below;
  }
  return "";
}

PythonSettings ResolvePython(const DaemonSettings& settings) {
  PythonSettings python = settings.python;
  if (python.workers == 0) python.workers = ThreadsOf(settings);
  return python;
}

RuntimeSettings ResolveRuntime(const DaemonSettings& settings) {
  // The other half is for memory that is not counted: gRPC, specs, and the page cache for mapped
  // files.
  const int64_t memory = settings.memory_limit > 0 ? settings.memory_limit : UsableMemory() / 2;
  return {.threads = ThreadsOf(settings),
          .worker_niceness = settings.worker_niceness,
          .io_threads = settings.io_threads,
          .python_threads = ResolvePython(settings).workers,
          .memory_limit = memory,
          .stream_memory_limit =
              settings.stream_memory_limit > 0 ? settings.stream_memory_limit : memory / 2,
          .shared_memory_limit =
              settings.shared_memory_limit > 0 ? settings.shared_memory_limit : memory / 4,
          .cache_directory = settings.cache_dir,
          .cache_limit = settings.cache_limit,
          .share_window = settings.share_window};
}

Status CheckListenAddresses(const DaemonSettings& settings) {
  const char* const remedy = "Set tls-cert and tls-key, with tokens or tls-client-ca; or,";
  const bool may_be_public =
      settings.insecure || (!settings.tls_cert.empty() && Authenticates(settings));
  if (!settings.listen.starts_with("unix:"))
    FL_RETURN_IF_ERROR(CheckAddress("listen", settings.listen, may_be_public, remedy));
  FL_RETURN_IF_ERROR(CheckAddress("http-listen", settings.http_listen, may_be_public, remedy));
  return CheckAddress(
      "tf-service-listen", settings.tf_service.listen, settings.insecure,
      "TensorFlow's client has neither TLS nor tokens, so put a proxy in front; or,");
}

}  // namespace feedline
