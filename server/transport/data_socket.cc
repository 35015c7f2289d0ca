#include "server/transport/data_socket.h"

#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include <netinet/in.h>
#include <netinet/tcp.h>

namespace feedline {
namespace {

// No connection of gRPC's starts so.
constexpr std::string_view kTicketStart = "FLDATA1\n";
constexpr size_t kTicketSecretBytes = 16;
constexpr size_t kMaxPiecesAtOnce = 256;
// More in the kernel's queue would only leave the processor's cache. Bytes in flight don't count.
constexpr int kMaxUnsentBytes = 1 << 20;
// A trainer that keeps up makes room this soon, and is not worth two changes of thread.
constexpr int kPatienceMilliseconds = 2;
// The caller's thread may serve other streams too, which must not wait for a long copy.
constexpr int64_t kMostBytesToSendHere = 256 << 10;

}  // namespace

Descriptor DataSocket::ConnectPair() {
  std::array<int, 2> ends = {-1, -1};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) == 0) {
    setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &kMaxUnsentBytes, sizeof kMaxUnsentBytes);
    // Or a client could fill the socket with descriptors that are never taken.
    shutdown(ends[0], SHUT_RD);
    Connect(Descriptor(ends[0]));
  }
  return Descriptor(ends[1]);
}

void DataSocket::Connect(Descriptor socket) {
  const Lock lock(mutex_);
  if (!is_closed_) socket_ = std::make_shared<Descriptor>(std::move(socket));
}

bool DataSocket::is_connected() {
  const Lock lock(mutex_);
  return socket_ != nullptr;
}

StatusOr<bool> DataSocket::IsSending() {
  const Lock lock(mutex_);
  FL_RETURN_IF_ERROR(failure_);
  return !unsent_.empty();
}

void DataSocket::Send(std::vector<Framer::Bytes> pieces) {
  const Lock lock(mutex_);
  if (unsent_.empty() && !pieces.empty()) SendSoon();
  std::ranges::move(pieces, std::back_inserter(unsent_));
}

void DataSocket::SendResponse(const grpc::ByteBuffer& response) {
  struct Owner {
    int64_t size;
    std::vector<grpc::Slice> slices;
  };
  const auto owner = std::make_shared<Owner>(Owner{static_cast<int64_t>(response.Length())});
  const bool is_dumped = response.Dump(&owner->slices).ok();
  {
    const Lock lock(mutex_);
    if (!is_dumped) failure_ = absl::InternalError("a response could not be written");
    if (is_closed_ || !is_dumped) return;
    unsent_.push_back({Buffer(owner, reinterpret_cast<char*>(&owner->size)), sizeof owner->size});
    for (const grpc::Slice& slice : owner->slices) {
      auto* const bytes = reinterpret_cast<char*>(const_cast<uint8_t*>(slice.begin()));
      unsent_.push_back({Buffer(owner, bytes), static_cast<int64_t>(slice.size())});
    }
  }
  if (owner->size > kMostBytesToSendHere) return SendSoon();
  SendWhatFits(/*patience_milliseconds=*/0);
}

void DataSocket::Close() {
  const Lock lock(mutex_);
  is_closed_ = true;
  unsent_.clear();
  if (socket_ != nullptr) waker_.Forget(std::exchange(socket_, nullptr)->get());
}

void DataSocket::SendSoon() {
  pool_.Submit(queue_, [self = shared_from_this()] {
    if (self->SendWhatFits(kPatienceMilliseconds)) self->wake_();
  });
}

bool DataSocket::SendWhatFits(int patience_milliseconds) {
  const Lock lock(mutex_);
  while (!unsent_.empty()) {
    const std::shared_ptr<Descriptor> socket = socket_;
    const std::vector<Framer::Bytes> pieces(
        unsent_.begin(), unsent_.begin() + std::min(unsent_.size(), kMaxPiecesAtOnce));
    std::vector<iovec> ranges;
    for (const auto& [buffer, size] : pieces)
      ranges.push_back({buffer.get(), static_cast<size_t>(size)});
    const msghdr message = {.msg_iov = ranges.data(), .msg_iovlen = ranges.size()};
    mutex_.unlock();
    int64_t sent = sendmsg(socket->get(), &message, MSG_NOSIGNAL);
    const int error = errno;
    pollfd room = {socket->get(), POLLOUT};
    if (sent < 0 && error == EAGAIN && poll(&room, 1, patience_milliseconds) > 0) sent = 0;
    mutex_.lock();
    if (is_closed_) return false;
    if (sent < 0) {
      const auto go_on = [weak = weak_from_this()] {
        if (const auto self = weak.lock()) self->SendSoon();
      };
      if (error == EAGAIN && waker_.Await(socket->get(), EV_WRITE, go_on)) return false;
      failure_ = Cancelled("the client closed the stream's data socket: {}", std::strerror(error));
      return true;
    }
    for (; sent > 0 && sent >= unsent_.front().size; unsent_.pop_front())
      sent -= unsent_.front().size;
    if (sent == 0) continue;
    auto& [buffer, size] = unsent_.front();
    buffer = Buffer(buffer, buffer.get() + sent);
    size -= sent;
  }
  return true;
}

std::string DataSocketTickets::Issue(const std::shared_ptr<DataSocket>& socket) {
  std::string secret(kTicketSecretBytes, '\0');
  if (getentropy(secret.data(), secret.size()) != 0) return "";
  const Lock lock(mutex_);
  std::erase_if(waiting_, [](const auto& entry) { return entry.second.expired(); });
  return waiting_.emplace(std::string(kTicketStart) + secret, socket).first->first;
}

bool DataSocketTickets::Redeem(int connection) {
  std::string ticket(kTicketStart.size() + kTicketSecretBytes, '\0');
  if (recv(connection, ticket.data(), ticket.size(), MSG_PEEK) != std::ssize(ticket) ||
      !ticket.starts_with(kTicketStart)) {
    return false;
  }
  Descriptor owned(connection);
  // Closing a socket with bytes unread would reset it, and lose the end of the stream.
  recv(connection, ticket.data(), ticket.size(), 0);
  setsockopt(connection, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &kMaxUnsentBytes, sizeof kMaxUnsentBytes);
  const Lock lock(mutex_);
  if (const auto entry = waiting_.extract(ticket)) {
    if (const auto socket = entry.mapped().lock()) socket->Connect(std::move(owned));
  }
  return true;
}

}  // namespace feedline
