// The distribution's gRPC and Abseil are not instrumented, so ThreadSanitizer would take all that
// passes through them for a race. These stand in front of their functions, and tell it the order.
#include <dlfcn.h>

#include <absl/status/status.h>
#include <absl/synchronization/mutex.h>
#include <grpc/grpc.h>
#include <grpc/slice.h>
#include <grpcpp/support/server_callback.h>

// As in <sanitizer/tsan_interface.h>, which clang-tidy's package lacks.
extern "C" void __tsan_acquire(void* address);
extern "C" void __tsan_release(void* address);

struct grpc_cq_completion;

namespace {

// Whatever goes into gRPC happens before whatever comes out of it later.
char grpc_as_a_whole;

// The library's own function with the name of the caller.
template <typename Function>
[[gnu::noinline]] Function* Original() {
  Dl_info caller = {};
  dladdr(__builtin_return_address(0), &caller);
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, caller.dli_sname));
}

}  // namespace

[[gnu::noinline]] void absl::Mutex::Lock() ABSL_NO_THREAD_SAFETY_ANALYSIS {
  static auto* const original = Original<void(Mutex*)>();
  original(this);
  __tsan_acquire(this);
}

[[gnu::noinline]] void absl::Mutex::Unlock() ABSL_NO_THREAD_SAFETY_ANALYSIS {
  static auto* const original = Original<void(Mutex*)>();
  __tsan_release(this);
  original(this);
}

void absl::CondVar::Wait(Mutex* mu) {
  static auto* const original = Original<void(CondVar*, Mutex*)>();
  __tsan_release(mu);
  original(this, mu);
  __tsan_acquire(mu);
}

// Counts here, where it is seen, and leaves only the freeing to the library.
void absl::Status::UnrefNonInlined(uintptr_t rep) {
  static auto* const original = Original<void(uintptr_t)>();
  std::atomic<int32_t>& references = RepToPointer(rep)->ref;
  if (--references > 0) return;
  references = 1;
  original(rep);
}

// The last of a call's references may have been dropped inside the library.
void grpc::internal::ServerCallbackCall::ScheduleOnDone(bool inline_ondone) {
  static auto* const original = Original<void(ServerCallbackCall*, bool)>();
  __tsan_acquire(&callbacks_outstanding_);
  original(this, inline_ondone);
}

// The library may have been the second to see that a call has both a reactor and a cancellation.
void grpc::internal::ServerCallbackCall::CallOnCancel(ServerReactor* reactor) {
  static auto* const original = Original<void(ServerCallbackCall*, ServerReactor*)>();
  __tsan_acquire(&on_cancel_conditions_remaining_);
  original(this, reactor);
}

grpc_call_error grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t nops, void* tag,
                                      void* reserved) {
  static auto* const original = Original<decltype(grpc_call_start_batch)>();
  __tsan_release(&grpc_as_a_whole);
  return original(call, ops, nops, tag, reserved);
}

void grpc_cq_end_op(grpc_completion_queue* queue, void* tag, absl::Status error,
                    void (*done)(void*, grpc_cq_completion*), void* done_argument,
                    grpc_cq_completion* storage, bool internal) {
  static auto* const original = Original<decltype(grpc_cq_end_op)>();
  __tsan_release(&grpc_as_a_whole);
  original(queue, tag, std::move(error), done, done_argument, storage, internal);
}

grpc_event grpc_completion_queue_next(grpc_completion_queue* cq, gpr_timespec deadline,
                                      void* reserved) {
  static auto* const original = Original<decltype(grpc_completion_queue_next)>();
  const grpc_event event = original(cq, deadline, reserved);
  __tsan_acquire(&grpc_as_a_whole);
  return event;
}

grpc_event grpc_completion_queue_pluck(grpc_completion_queue* cq, void* tag, gpr_timespec deadline,
                                       void* reserved) {
  static auto* const original = Original<decltype(grpc_completion_queue_pluck)>();
  const grpc_event event = original(cq, tag, deadline, reserved);
  __tsan_acquire(&grpc_as_a_whole);
  return event;
}

grpc_slice grpc_slice_new_with_user_data(void* p, size_t len, void (*destroy)(void*),
                                         void* user_data) {
  static auto* const original = Original<decltype(grpc_slice_new_with_user_data)>();
  using Owner = std::pair<void (*)(void*), void*>;
  auto* const owner = new Owner(destroy, user_data);
  __tsan_release(&grpc_as_a_whole);
  const auto let_go = [](void* pointer) {
    __tsan_acquire(&grpc_as_a_whole);
    const std::unique_ptr<Owner> owner(static_cast<Owner*>(pointer));
    owner->first(owner->second);
  };
  return original(p, len, let_go, owner);
}
