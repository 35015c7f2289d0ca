#include "server/transport/shared_memory_writer.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <span>
#include <vector>

#include <absl/strings/escaping.h>

#include "feedline/v1/service.pb.h"

namespace feedline {
namespace {

constexpr size_t kSecretBytes = 16;
constexpr size_t kMaxNumbersPerMessage = 1024;
// Responses whose tensors are in shared memory are tiny, so flow control alone would not
// hold the daemon back.
constexpr int64_t kMaxUnreadResponses = 2;
// The most shared memory for one stream. It takes only address space until it is used.
constexpr int64_t kMaxMemoryBytes = int64_t{2} << 30;
// Bounds one Collect, so that a client that never stops sending can't tie up a thread.
constexpr int kMaxMessagesAtOnce = 256;

Descriptor ConnectSocket(const std::string& name) {
  Descriptor connection(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const std::string path = "feedline-" + absl::BytesToHexString(name);
  sockaddr_un address = {.sun_family = AF_UNIX};
  path.copy(address.sun_path + 1, path.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + path.size());
  if (connect(connection.get(), reinterpret_cast<sockaddr*>(&address), size) != 0)
    return Descriptor(-1);
  return connection;
}

// One or two of them.
bool SendWithDescriptors(int socket, std::string text, std::span<const int> descriptors) {
  iovec content = {text.data(), text.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(2 * sizeof(int))> control = {};
  const msghdr message = {.msg_iov = &content,
                          .msg_iovlen = 1,
                          .msg_control = control.data(),
                          .msg_controllen = CMSG_SPACE(descriptors.size_bytes())};
  cmsghdr* const rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  return sendmsg(socket, &message, MSG_NOSIGNAL) == std::ssize(text);
}

}  // namespace

StatusOr<std::unique_ptr<SharedMemoryWriter>> SharedMemoryWriter::Connect(
    const v1::Rendezvous& rendezvous, Runtime& runtime, Waker& waker, std::function<void()> wake) {
  for (const std::string* field :
       {&rendezvous.name(), &rendezvous.greeting(), &rendezvous.answer()}) {
    if (field->size() != kSecretBytes)
      return BadSpec("rendezvous: name, greeting and answer must be {} bytes each", kSecretBytes);
  }
  // A trainer that never releases its batches still leaves half of the limit for the others.
  const int64_t size = std::min(kMaxMemoryBytes, runtime.settings.shared_memory_limit / 2);
  if (size < SharedMemory::kMinBytes) return nullptr;
  Descriptor socket = ConnectSocket(rendezvous.name());
  if (socket.get() < 0) return nullptr;
  Descriptor file(-1);
  auto memory = SharedMemory::Create(size, *runtime.shared_pages, file);
  if (!memory.ok()) return nullptr;
  std::vector<int> descriptors = {file.get()};
  std::shared_ptr<DataSocket> responses;
  Descriptor clients_end(-1);
  if (rendezvous.wants_response_socket()) {
    responses = std::make_shared<DataSocket>(runtime.io, waker, wake);
    descriptors.push_back((clients_end = responses->ConnectPair()).get());
  }
  if (!SendWithDescriptors(socket.get(), rendezvous.greeting(), descriptors)) return nullptr;
  return std::unique_ptr<SharedMemoryWriter>(
      new SharedMemoryWriter(std::move(socket), *std::move(memory), rendezvous.answer(),
                             std::move(responses), waker, std::move(wake)));
}

SharedMemoryWriter::SharedMemoryWriter(Descriptor socket, std::shared_ptr<SharedMemory> memory,
                                       std::string answer,
                                       std::shared_ptr<DataSocket> response_socket, Waker& waker,
                                       std::function<void()> wake)
    : socket_(std::move(socket)),
      memory_(std::move(memory)),
      answer_(std::move(answer)),
      response_socket_(std::move(response_socket)),
      waker_(waker),
      wake_(std::move(wake)) {}

SharedMemoryWriter::~SharedMemoryWriter() {
  HangUp();
  if (response_socket_ != nullptr) response_socket_->Close();
}

bool SharedMemoryWriter::IsClientBehind() const {
  return memory_ != nullptr &&
         (!answer_.empty() || last_receipt_ - returned_receipt_ >= kMaxUnreadResponses);
}

bool SharedMemoryWriter::IsReady() {
  if (IsClientBehind()) Collect();
  if (IsClientBehind() && !waker_.Await(socket_.get(), EV_READ, wake_)) HangUp();
  return !IsClientBehind();
}

void SharedMemoryWriter::Collect() {
  std::array<int64_t, kMaxNumbersPerMessage> numbers;
  for (int count = 0; memory_ != nullptr && count < kMaxMessagesAtOnce; ++count) {
    const ssize_t size = recv(socket_.get(), numbers.data(), sizeof numbers, 0);
    if (size < 0 && errno == EAGAIN) return;
    if (size < static_cast<ssize_t>(sizeof(int64_t))) return HangUp();
    if (!answer_.empty()) {
      const std::string_view answer(reinterpret_cast<char*>(numbers.data()), size);
      if (answer != answer_) return HangUp();
      answer_.clear();
      continue;
    }
    returned_receipt_ = std::clamp(numbers[0], returned_receipt_, last_receipt_);
    for (size_t i = 1; i < size / sizeof(int64_t); ++i) held_by_client_.erase(numbers[i]);
  }
}

std::optional<int64_t> SharedMemoryWriter::Write(PackedTensor& tensor, bool& copied) {
  if (memory_ == nullptr || !BelongsInSharedMemory(tensor)) return std::nullopt;
  // Asks for a receipt even if there is no room, since the client's answer is what frees blocks.
  wants_receipt_ = true;
  copied = tensor.shared_block == nullptr;
  if (copied && !memory_->CopyIn(tensor)) return std::nullopt;
  const int64_t offset = memory_->OffsetOf(tensor.bytes.get());
  held_by_client_[offset] = std::move(tensor.shared_block);
  return offset;
}

int64_t SharedMemoryWriter::TakeReceipt() {
  return std::exchange(wants_receipt_, false) ? ++last_receipt_ : 0;
}

void SharedMemoryWriter::HangUp() {
  if (memory_ == nullptr) return;
  std::exchange(memory_, nullptr)->Close();
  held_by_client_.clear();
  if (!answer_.empty() && response_socket_ != nullptr) response_socket_->Close();
  waker_.Forget(socket_.get());
  socket_ = Descriptor(-1);
}

}  // namespace feedline
