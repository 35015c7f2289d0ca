#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/io/stores/store_client.h"
#include "core/python/settings.h"
#include "core/runtime/execution/runtime.h"

namespace feedline {

// config/feedline.toml explains each field of this struct and of DaemonSettings.
struct TfServiceSettings {
  // Empty turns the tf.data service off.
  std::string listen;
  std::vector<std::string> data_roots;
  std::vector<std::string> specs;
  std::string state_dir;
  int64_t state_limit = int64_t{1} << 30;
  // For these two, 0 means that only the daemon's own limit applies.
  int64_t memory_limit = 0;
  int max_streams = 0;
  double job_seconds = 300;
  int version = 9;
};

struct DaemonSettings {
  // Empty for a daemon that only its own process can reach.
  std::string listen = "127.0.0.1:7450";
  // Empty turns the HTTP server off.
  std::string http_listen;
  bool insecure = false;
  std::string tls_cert;
  std::string tls_key;
  std::string tls_client_ca;
  std::string tokens;
  std::vector<std::string> allowed_users;
  std::vector<std::string> allowed_groups;
  std::vector<std::string> data_roots;
  // For these four, 0 picks a value that suits the machine or container.
  int threads = 0;
  int64_t memory_limit = 0;
  int64_t stream_memory_limit = 0;
  int64_t shared_memory_limit = 0;
  int worker_niceness = 5;
  int io_threads = 8;
  // Empty turns the cache on disk off.
  std::string cache_dir;
  int64_t cache_limit = int64_t{4} << 30;
  int64_t share_window = 256 << 20;
  int max_spec_bytes = 256 << 20;
  int max_streams = 4096;
  // 0 means that idle streams are never ended.
  double idle_seconds = 3600;
  double drain_seconds = 8;
  double keepalive_seconds = 60;
  StoreSettings stores;
  PythonSettings python;
  TfServiceSettings tf_service;
};

// Under $XDG_CACHE_HOME, or else ~/.cache. Empty if neither is known.
std::string DefaultCacheDirectory();

PythonSettings ResolvePython(const DaemonSettings& settings);
RuntimeSettings ResolveRuntime(const DaemonSettings& settings);

inline bool Authenticates(const DaemonSettings& settings) {
  return !settings.tokens.empty() || !settings.tls_client_ca.empty();
}

// They need TCP, and would get around TLS.
inline bool HasDataSockets(const DaemonSettings& settings) {
  return settings.tls_cert.empty() && !settings.listen.empty() &&
         !settings.listen.starts_with("unix:");
}

// Refuses addresses that other machines could reach, unless the daemon has TLS and authenticates
// its clients, or `insecure` is set.
Status CheckListenAddresses(const DaemonSettings& settings);

}  // namespace feedline
