#include "feedline/client.h"
#include "server/cli/commands.h"
#include "server/cli/text.h"

namespace feedline::cli {

Status ShowStatus(const std::string& server) {
  FL_ASSIGN_OR_RETURN(const v1::DaemonStatus daemon, client::Client(server).GetStatus());
  fmt::print("feedline {}{}: {} threads, {} in use, {} open streams\n", daemon.version(),
             daemon.draining() ? " (draining)" : "", daemon.threads(),
             BytesToText(daemon.memory_bytes()), daemon.streams().size());
  for (const v1::DaemonStatus::OpenStream& stream : daemon.streams()) {
    fmt::print("stream {} for {}: {} batches sent, {} in use, {}\n{}", stream.stream_id(),
               stream.peer(), stream.report().batches_sent(),
               BytesToText(stream.report().memory_bytes()), SpecToText(stream.element_spec()),
               ChoicesToText(stream.report()));
  }
  if (daemon.draining()) return absl::UnavailableError("the daemon is draining");
  return OkStatus();
}

}  // namespace feedline::cli
