#include "link.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

namespace tenon::serving {
namespace {

struct ReplyHead {
  uint64_t status;
  uint64_t body_size;
};

template <class Head>
std::string_view bytes_in(const Head& head) {
  return {reinterpret_cast<const char*>(&head), sizeof head};
}

}  // namespace

Link::~Link() { close(socket_); }

void Link::send(Order order, std::string_view label, std::string_view body) const {
  order.label_size = label.size();
  order.body_size = body.size();
  write(bytes_in(order), label, body);
}

Order Link::receive_order() const {
  Order order{};
  read(&order, sizeof order);
  return order;
}

std::string Link::receive_bytes(uint64_t size) const {
  std::string bytes(size, '\0');
  read(bytes.data(), size);
  return bytes;
}

void Link::send(const Reply& reply) const {
  const ReplyHead head{static_cast<uint64_t>(reply.status), reply.body.size()};
  write(bytes_in(head), {}, reply.body);
}

Reply Link::receive_reply(uint64_t most_bytes) const {
  ReplyHead head{};
  read(&head, sizeof head);
  if (head.body_size > most_bytes) throw Broken();
  return {static_cast<Status>(head.status), receive_bytes(head.body_size)};
}

// In one call, so that the other side is woken once.
void Link::write(std::string_view head, std::string_view label, std::string_view body) const {
  const auto part = [](std::string_view bytes) {
    return iovec{const_cast<char*>(bytes.data()), bytes.size()};
  };
  iovec parts[] = {part(head), part(label), part(body)};
  msghdr message{};
  message.msg_iov = parts;
  message.msg_iovlen = std::size(parts);
  for (size_t left = head.size() + label.size() + body.size(); left > 0;) {
    const ssize_t sent = sendmsg(socket_, &message, MSG_NOSIGNAL);
    if (sent < 0) {
      recover();
      continue;
    }
    left -= sent;
    size_t rest = sent;
    for (iovec& unsent : parts) {
      const size_t gone = std::min(rest, unsent.iov_len);
      unsent = {static_cast<char*>(unsent.iov_base) + gone, unsent.iov_len - gone};
      rest -= gone;
    }
  }
}

void Link::read(void* data, size_t size) const {
  for (size_t done = 0; done < size;) {
    const ssize_t got = recv(socket_, static_cast<char*>(data) + done, size - done, 0);
    if (got == 0) throw Broken();
    if (got < 0) {
      recover();
    } else {
      done += got;
    }
  }
}

void Link::recover() const {
  if (errno != EAGAIN && errno != EINTR) throw Broken();
  wait_();
}

}  // namespace tenon::serving
