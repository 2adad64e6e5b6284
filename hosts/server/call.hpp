// A client's call, as the service sees it.
#pragma once

#include <functional>
#include <optional>

#include "common/serving/protocol.hpp"
#include "quota.hpp"
#include "settings.hpp"

namespace tenon::serving {

/// It begins when its headers have come, so it can be refused before its messages take any room.
class Call {
 public:
  /// Is given the next message, or nothing once there are no more. What it throws ends the call.
  using Reader = std::function<void(std::optional<std::string>)>;

  virtual ~Call() = default;

  virtual const std::string& method() const = 0;
  virtual std::string_view authorization() const = 0;
  /// When the server's own limit runs out. The client's deadline arrives as a cancellation.
  virtual Clock::time_point deadline() const = 0;
  virtual bool is_cancelled() const = 0;

  /// It keeps the place for as long as it may hold a large message, and is waited for at the end.
  virtual void let_in(Quota::Share place) = 0;
  virtual void read(Reader reader) = 0;
  /// Once, from any thread.
  virtual void finish(const Reply& reply) = 0;
};

using CallPtr = std::shared_ptr<Call>;

}  // namespace tenon::serving
