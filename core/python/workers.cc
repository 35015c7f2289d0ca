#include "core/python/workers.h"

#include <algorithm>

#include "core/io/interruption.h"
#include "core/io/stand_in.h"
#include "core/python/columns.h"
#include "core/runtime/context.h"

namespace feedline {
namespace {

StatusOr<std::string> WriteRequest(const PythonWorkers::Job& job, const PythonProcess& process) {
  v1::PythonRequest request;
  *request.mutable_call() = job.function;
  request.mutable_modules()->Add(job.modules.begin(), job.modules.end());
  request.mutable_seeds()->Add(job.seeds.begin(), job.seeds.end());
  request.set_free_offset(PythonProcess::kFirstOffset);
  for (const Column& input : job.inputs)
    FL_RETURN_IF_ERROR(SendColumn(input, process, job.memory, request));
  return request.SerializeAsString();
}

StatusOr<Columns> ReadReply(const std::string& bytes, const PythonWorkers::Job& job,
                            const PythonProcess& process) {
  v1::PythonReply reply;
  if (!reply.ParseFromString(bytes)) return absl::InternalError("its worker's reply is damaged");
  if (reply.code() != 0) return Status(static_cast<StatusCode>(reply.code()), reply.error());
  Columns outputs;
  for (const v1::PythonColumn& sent : reply.outputs()) {
    FL_ASSIGN_OR_RETURN(outputs.emplace_back(),
                        ReceiveColumn(sent, std::ssize(job.seeds), process, job.memory));
  }
  return outputs;
}

}  // namespace

StatusOr<Columns> PythonWorkers::Run(Job& job) {
  FL_ASSIGN_OR_RETURN(std::unique_ptr<PythonProcess> process, Borrow());
  StatusOr<Columns> outputs = Guarded([&] { return RunOn(process, job); });
  if (process != nullptr) process->TrimMemory();
  GiveBack(std::move(process));
  return outputs;
}

StatusOr<Columns> PythonWorkers::RunOn(std::unique_ptr<PythonProcess>& process, Job& job) const {
  for (bool is_retry = false;; is_retry = true) {
    if (process == nullptr) {
      FL_ASSIGN_OR_RETURN(process, PythonProcess::Start(settings_, observer_));
    }
    FL_ASSIGN_OR_RETURN(const std::string request, WriteRequest(job, *process));
    // Held apart, so that a worker in the middle of an exchange is never given back.
    std::unique_ptr<PythonProcess> busy = std::exchange(process, nullptr);
    const StatusOr<std::string> reply = busy->Exchange(request);
    if (reply.ok()) {
      process = std::move(busy);
      return ReadReply(*reply, job, *process);
    }
    FL_RETURN_IF_ERROR(Interruption::Check());
    if (!is_retry) continue;
    job.fatal_call = std::max<int64_t>(std::min(busy->Progress(), std::ssize(job.seeds) - 1), 0);
    return At("on a second try too", reply.status());
  }
}

StatusOr<std::unique_ptr<PythonProcess>> PythonWorkers::Borrow() {
  const Lock lock(mutex_);
  while (free_places_ == 0) {
    FL_RETURN_IF_ERROR(Interruption::Check());
    if (freed_.wait_for(mutex_, std::chrono::milliseconds(50)) == std::cv_status::timeout)
      AskForStandIn();
  }
  --free_places_;
  if (idle_.empty()) return nullptr;
  std::unique_ptr<PythonProcess> process = std::move(idle_.back());
  idle_.pop_back();
  return process;
}

void PythonWorkers::GiveBack(std::unique_ptr<PythonProcess> process) {
  const Lock lock(mutex_);
  ++free_places_;
  if (process != nullptr) idle_.push_back(std::move(process));
  freed_.notify_one();
}

}  // namespace feedline
