// The daemon's settings, from flags, the environment and the config file.
#include "core/base/spelling.h"
#include "core/io/stores/url.h"
#include "server/cli/config_file.h"
#include "server/cli/flags.h"

namespace feedline::cli {
namespace {

void AddServeFlags(CLI::App& serve, ServeFlags& flags, std::string& config) {
  DaemonSettings& daemon = flags.daemon;
  const auto bytes =
      (CLI::AsSizeValue(/*kb_is_1000=*/true) & CLI::Range(int64_t{0}, int64_t{1} << 60))
          .description("SIZE");
  serve
      .add_option("--config", config,
                  "A TOML file of settings; flags and the environment win over it")
      ->envname("FEEDLINE_CONFIG");
  serve.add_flag("--exit-with-stdin", flags.exit_with_stdin,
                 "Exit when standard input closes, as when a parent dies");
  AddSetting(serve, "listen", daemon.listen, "HOST:PORT, with port 0 for any, or unix:PATH");
  AddSetting(serve, "http-listen", daemon.http_listen,
             "HOST:PORT for metrics, probes and the status page; empty is none");
  AddSetting(serve, "tls-cert", daemon.tls_cert, "The daemon's certificate chain, in PEM");
  AddSetting(serve, "tls-key", daemon.tls_key, "Its key");
  AddSetting(serve, "tls-client-ca", daemon.tls_client_ca,
             "Clients must show a certificate that one of these signed");
  AddSetting(serve, "tokens", daemon.tokens,
             "A TOML file of tokens, one of which clients must send");
  AddSetting(serve, "allow-user", daemon.allowed_users,
             "A user of this host who is served without a token, besides the daemon's and root")
      ->delimiter(',');
  AddSetting(serve, "allow-group", daemon.allowed_groups, "A group whose members are")
      ->delimiter(',');
  AddSetting(serve, "insecure", daemon.insecure,
             "Without authentication, serve everybody; and allow listening beyond loopback");
  AddSetting(serve, "data-root", daemon.data_roots,
             "A directory, or an s3:// or gs:// prefix, that specs may read; relative paths start "
             "at the first");
  AddSetting(serve, "threads", daemon.threads, "Worker threads; 0 is one for each usable core")
      ->check(CLI::Range(0, kMaxThreads));
  AddSetting(serve, "worker-niceness", daemon.worker_niceness,
             "Added to the worker threads' nice value, so that a trainer on this host goes first")
      ->check(CLI::Range(0, 19));
  AddSetting(serve, "io-threads", daemon.io_threads, "Threads for reads that can block")
      ->check(CLI::Range(1, kMaxThreads));
  AddSetting(serve, "memory-limit", daemon.memory_limit,
             "For all streams; 0 is half the usable memory")
      ->transform(bytes);
  AddSetting(serve, "stream-memory-limit", daemon.stream_memory_limit,
             "For one stream; 0 is half of memory-limit")
      ->transform(bytes);
  AddSetting(serve, "shared-memory-limit", daemon.shared_memory_limit,
             "For the shared memory of trainers on this host; 0 is a quarter of memory-limit")
      ->transform(bytes);
  daemon.cache_dir = DefaultCacheDirectory();
  AddSetting(serve, "cache-dir", daemon.cache_dir,
             "Where record indexes are kept; empty keeps none");
  AddSetting(serve, "cache-limit", daemon.cache_limit, "For cache-dir")->transform(bytes);
  StoreSettings& stores = daemon.stores;
  AddSetting(serve, "s3-endpoint", stores.s3_endpoint, "http(s)://HOST:PORT; empty is Amazon's");
  AddSetting(serve, "s3-region", stores.s3_region, "The buckets' region");
  AddSetting(serve, "s3-follow-regions", stores.s3_follow_regions,
             "Go to the region that the store names for a bucket");
  AddSetting(serve, "s3-addressing", stores.s3_addressing,
             "Whether a bucket's name is in the host or in the path")
      ->transform(CLI::IsMember({"auto", "path", "virtual"}, CLI::ignore_case));
  AddSetting(serve, "s3-requester-pays", stores.s3_requester_pays,
             "Agree to pay for reading buckets that ask for it");
  AddSetting(serve, "s3-access-key", stores.s3_access_key, "With none, requests are anonymous");
  AddSetting(serve, "s3-secret-key", stores.s3_secret_key,
             "Best given in the file or the environment, where `ps` does not show it");
  AddSetting(serve, "s3-session-token", stores.s3_session_token, "For temporary keys");
  AddSetting(serve, "s3-default-credentials", stores.s3_default_credentials,
             "Let the AWS SDK find credentials; it may ask a metadata server");
  AddSetting(serve, "gs-endpoint", stores.gs_endpoint, "http(s)://HOST:PORT; empty is Google's");
  AddSetting(serve, "gs-key-file", stores.gs_key_file,
             "A service account's JSON key; with none, requests are anonymous");
  AddSetting(serve, "gs-default-credentials", stores.gs_default_credentials,
             "Let Google's SDK find credentials; it may ask a metadata server");
  AddSetting(serve, "store-requests", stores.requests, "Requests to stores under way at once")
      ->check(CLI::Range(1, kMaxThreads));
  AddSetting(serve, "store-retry-seconds", stores.retry_seconds,
             "How long a request to a store or a mount is tried again")
      ->check(CLI::Range(0.0, 1e6));
  AddSetting(serve, "store-cache-limit", stores.cache_limit,
             "For copies of what stores sent, in cache-dir; 0 keeps none")
      ->transform(bytes);
  PythonSettings& python = daemon.python;
  AddSetting(serve, "python-module", python.modules,
             "A module whose functions specs may call, or the path of a folder of such modules");
  AddSetting(serve, "python", python.program, "The Python that runs them; it needs feedline");
  AddSetting(serve, "python-workers", python.workers, "Its processes; 0 is as many as threads")
      ->check(CLI::Range(0, kMaxThreads));
  AddSetting(serve, "python-timeout-seconds", python.timeout_seconds,
             "For one call, or for importing its module")
      ->check(CLI::Range(0.1, 1e6));
  AddSetting(serve, "share-window", daemon.share_window,
             "Kept for trainers behind on the same stream, for each 8 ranks; 0 shares nothing")
      ->transform(bytes);
  AddSetting(serve, "max-spec-bytes", daemon.max_spec_bytes, "The largest request")
      ->transform(bytes);
  AddSetting(serve, "max-streams", daemon.max_streams, "Open at once, for all clients")
      ->check(CLI::Range(1, 1 << 30));
  AddSetting(serve, "idle-seconds", daemon.idle_seconds,
             "How long a stream that is not read keeps its memory; 0 is for ever")
      ->check(CLI::Range(0.0, 1e9));
  AddSetting(serve, "drain-seconds", daemon.drain_seconds,
             "How long open streams may go on after SIGTERM")
      ->check(CLI::Range(0.0, 1e6));
  AddSetting(serve, "keepalive-seconds", daemon.keepalive_seconds,
             "Between pings to a quiet client, and for its answer")
      ->check(CLI::Range(0.1, 1e6));
  TfServiceSettings& tf = daemon.tf_service;
  AddSetting(serve, "tf-service-listen", tf.listen,
             "HOST:PORT at which to be a tf.data service for TensorFlow trainers; empty is none");
  AddSetting(
      serve, "tf-service-data-root", tf.data_roots,
      "A part of the data roots that they may read; else all, unless the daemon authenticates");
  AddSetting(serve, "tf-service-spec", tf.specs,
             "A spec file that they can name as a dataset id: its name, less the ending");
  AddSetting(serve, "tf-service-memory-limit", tf.memory_limit,
             "For all their streams; 0 leaves only memory-limit")
      ->transform(bytes);
  AddSetting(serve, "tf-service-max-streams", tf.max_streams,
             "Of theirs; 0 leaves only max-streams")
      ->check(CLI::Range(0, 1 << 30));
  AddSetting(serve, "tf-service-state-dir", tf.state_dir,
             "Where their datasets and jobs are kept; empty is under cache-dir");
  AddSetting(serve, "tf-service-state-limit", tf.state_limit, "For those datasets and jobs")
      ->transform(bytes);
  AddSetting(serve, "tf-service-job-seconds", tf.job_seconds,
             "How long a job keeps its name once no trainer is heard")
      ->check(CLI::Range(0.1, 604800.0));
  AddSetting(serve, "tf-service-version", tf.version, "Of the protocol, as the trainers expect it");
  AddSetting(serve, "log-level", flags.log_level, "")
      ->transform(CLI::IsMember({"debug", "info", "warning", "error", "off"}, CLI::ignore_case));
  AddSetting(serve, "log-format", flags.log_format, "")
      ->transform(CLI::IsMember({"text", "json"}, CLI::ignore_case));
}

// Applies the config file's values to the settings that no flag or environment variable has set.
Status ApplyConfig(CLI::App& serve, const std::string& path) {
  FL_ASSIGN_OR_RETURN(const std::vector<ConfigEntry> entries, ReadConfigFile(path));
  for (const ConfigEntry& entry : entries) {
    CLI::Option* const option = serve.get_option_no_throw("--" + entry.key);
    if (option == nullptr || option->get_group() != "Settings") {
      return BadSpec("{}: \"{}\" is not a setting; `feedline serve --help` lists them.{}",
                     entry.place, entry.key, Suggestion(entry.key, FlagsOf(serve, "")));
    }
    if (option->count() > 0 || entry.values.empty()) continue;
    try {
      option->add_result(entry.values)->run_callback();
    } catch (const CLI::Error& error) {
      return BadSpec("{}: {}", entry.place, error.what());
    }
  }
  return OkStatus();
}

// Only in the environment do colons separate paths; elsewhere they are part of the name.
void SplitPathsFromEnvironment(DaemonSettings& daemon) {
  for (const auto& [variable, paths] :
       {std::pair("FEEDLINE_DATA_ROOT", &daemon.data_roots),
        std::pair("FEEDLINE_TF_SERVICE_DATA_ROOT", &daemon.tf_service.data_roots),
        std::pair("FEEDLINE_TF_SERVICE_SPEC", &daemon.tf_service.specs)}) {
    if (const char* list = std::getenv(variable);
        list != nullptr && *paths == std::vector<std::string>{list}) {
      *paths = SplitRoots(list);
    }
  }
}

}  // namespace

Command AddServeCommand(CLI::App& app) {
  const auto flags = std::make_shared<ServeFlags>();
  const auto config = std::make_shared<std::string>();
  CLI::App* const serve = app.add_subcommand("serve", "Run the daemon");
  AddServeFlags(*serve, *flags, *config);
  return {serve, [=]() -> Status {
            SplitPathsFromEnvironment(flags->daemon);
            if (!config->empty()) FL_RETURN_IF_ERROR(ApplyConfig(*serve, *config));
            return Serve(*flags);
          }};
}

}  // namespace feedline::cli
