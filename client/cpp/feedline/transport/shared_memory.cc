#include "feedline/transport/shared_memory.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <utility>

#include <absl/strings/escaping.h>

#include "feedline/transport/settings.h"

namespace feedline::client {
namespace {

constexpr size_t kSecretBytes = 16;
constexpr size_t kMaxOffsetsPerMessage = 1023;
constexpr int kBacklog = 8;

// A forked child shares the pages, so a region that was held at a fork is never released.
std::atomic<int64_t> forks = 0;
[[maybe_unused]] const int kCountsForks = pthread_atfork([] { ++forks; }, nullptr, nullptr);

bool MakeSecret(std::string& secret) {
  secret.resize(kSecretBytes);
  return getrandom(secret.data(), kSecretBytes, 0) == kSecretBytes;
}

// Returns whether the message is `greeting`. `files` gets the descriptors that came with it: the
// memory's and the response socket's. The first stays -1 unless there was room for all.
bool ReceiveGreeting(int socket, const std::string& greeting, std::array<int, 2>& files) {
  std::string text(kSecretBytes, '\0');
  iovec content = {text.data(), text.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof files)> control = {};
  msghdr message = {.msg_iov = &content,
                    .msg_iovlen = 1,
                    .msg_control = control.data(),
                    .msg_controllen = CMSG_LEN(sizeof files)};
  if (recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) <= 0) return false;
  const cmsghdr* const rights = CMSG_FIRSTHDR(&message);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS)
    std::memcpy(files.data(), CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
  if ((message.msg_flags & MSG_CTRUNC) != 0 && files[0] >= 0) close(std::exchange(files[0], -1));
  return text == greeting;
}

bool Send(int socket, const void* bytes, size_t size) {
  return TEMP_FAILURE_RETRY(send(socket, bytes, size, MSG_NOSIGNAL)) == static_cast<ssize_t>(size);
}

}  // namespace

std::shared_ptr<SharedMemoryReader> SharedMemoryReader::Listen(v1::Rendezvous& rendezvous) {
  if (!MakeSecret(*rendezvous.mutable_name()) || !MakeSecret(*rendezvous.mutable_greeting()) ||
      !MakeSecret(*rendezvous.mutable_answer())) {
    return nullptr;
  }
  rendezvous.set_wants_response_socket(true);
  const int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  std::shared_ptr<SharedMemoryReader> shared_memory(new SharedMemoryReader(listener, rendezvous));
  const std::string path = "feedline-" + absl::BytesToHexString(rendezvous.name());
  sockaddr_un address = {.sun_family = AF_UNIX};
  path.copy(address.sun_path + 1, path.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + path.size());
  const bool listens = bind(listener, reinterpret_cast<sockaddr*>(&address), size) == 0 &&
                       listen(listener, kBacklog) == 0;
  return listens ? shared_memory : nullptr;
}

SharedMemoryReader::~SharedMemoryReader() {
  CloseSocket();
  if (memory_ != nullptr) munmap(memory_, size_);
}

bool SharedMemoryReader::Accept(int64_t size, std::unique_ptr<DataSocket>& responses) {
  // Anyone on the host can connect, but only the daemon knows the greeting.
  for (int tries = 0; tries <= kBacklog; ++tries) {
    const int connection = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC);
    if (connection < 0 && errno == EAGAIN) break;
    if (connection < 0) {  // Out of descriptors. Without the socket, batches come over gRPC.
      CloseSocket();
      return true;
    }
    std::array files = {-1, -1};
    const bool is_daemon = ReceiveGreeting(connection, rendezvous_.greeting(), files);
    const auto [file, response_file] = files;
    auto offered = response_file >= 0 ? std::make_unique<DataSocket>(response_file, "") : nullptr;
    void* const memory =
        is_daemon ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
    if (file >= 0) close(file);
    close(is_daemon ? std::exchange(socket_, connection) : connection);
    if (!is_daemon) continue;

    if (memory != MAP_FAILED) {
      memory_ = static_cast<char*>(memory);
      size_ = size;
      madvise(memory, size, MADV_DONTDUMP);
    }
    const timeval timeout = {.tv_sec = kSharedMemorySendSeconds};
    setsockopt(socket_, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    if (memory_ == nullptr || !Send(socket_, rendezvous_.answer().data(), kSecretBytes)) {
      CloseSocket();
    } else if (offered != nullptr) {
      fcntl(response_file, F_SETFL, 0);
      responses = std::move(offered);
    }
    return true;
  }
  return false;
}

std::shared_ptr<char> SharedMemoryReader::View(int64_t offset, int64_t size) {
  if (offset < 0 || size < 0 || size > size_ - offset) return nullptr;
  {
    const std::lock_guard lock(mutex_);
    held_[offset] = size;
  }
  return {memory_ + offset,
          [self = shared_from_this(), offset, forks_before = forks.load()](char*) {
            if (forks == forks_before) self->Release(offset);
          }};
}

void SharedMemoryReader::Release(int64_t offset) {
  const std::lock_guard lock(mutex_);
  const auto region = held_.extract(offset);
  if (!region) return;
  is_closed_ ? Discard(offset, offset + region.mapped()) : released_.push_back(offset);
}

void SharedMemoryReader::Acknowledge(int64_t receipt) {
  std::vector<int64_t> released;
  {
    const std::lock_guard lock(mutex_);
    released.swap(released_);
  }
  for (size_t sent = 0; socket_ >= 0;) {
    const size_t count = std::min(released.size() - sent, kMaxOffsetsPerMessage);
    std::vector<int64_t> numbers = {receipt};
    numbers.insert(numbers.end(), released.data() + sent, released.data() + sent + count);
    if (!Send(socket_, numbers.data(), numbers.size() * sizeof receipt)) CloseSocket();
    if (sent += count; sent == released.size()) break;
  }
}

void SharedMemoryReader::Close() {
  CloseSocket();
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  int64_t free_from = 0;
  for (const auto& [offset, size] : held_) Discard(std::exchange(free_from, offset + size), offset);
  Discard(free_from, size_);
}

void SharedMemoryReader::Discard(int64_t begin, int64_t end) const {
  const int64_t page = sysconf(_SC_PAGESIZE);
  begin = (begin + page - 1) / page * page;
  end = end / page * page;
  if (begin < end && getpid() == owner_) madvise(memory_ + begin, end - begin, MADV_REMOVE);
}

void SharedMemoryReader::CloseSocket() {
  if (socket_ >= 0) close(std::exchange(socket_, -1));
}

}  // namespace feedline::client
