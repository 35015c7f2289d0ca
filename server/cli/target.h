#pragma once

#include <memory>

#include "feedline/client.h"
#include "server/cli/commands.h"
#include "server/daemon.h"

namespace feedline::cli {

StatusOr<v1::Pipeline> LoadPipeline(const SpecFlags& flags);

// The daemon that a command talks to. An embedded one has no port, but is reached through the
// same RPCs, so both ways run the same code.
struct Target {
  static StatusOr<Target> Connect(const TargetFlags& flags);

  // The stream must not outlive the target.
  StatusOr<std::unique_ptr<client::Stream>> Open(const StreamFlags& flags) const;

  std::unique_ptr<Daemon> embedded;
  client::Client client;
};

}  // namespace feedline::cli
