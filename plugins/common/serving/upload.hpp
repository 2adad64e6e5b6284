// Registering a graph.
#pragma once

#include <tenon_serving.pb.h>

#include <span>

#include "channel.hpp"

namespace tenon::serving {

/// Streams the file, of any size, in parts that every server takes. `request` need not say its
/// size.
inline Reply upload(Channel& channel, v1::RegisterRequest request, std::span<const std::byte> file,
                    const Patience& patience) {
  constexpr size_t part_size = least_message_limit / 2;
  request.set_size(file.size());
  const auto next = [&]() -> std::optional<std::string> {
    if (file.empty() && !request.has_size()) return std::nullopt;
    const size_t size = std::min(part_size, file.size());
    request.set_part(file.data(), size);
    file = file.subspan(size);
    std::string message = request.SerializeAsString();
    request.Clear();
    return message;
  };
  return channel.stream(method::register_graph, next, patience);
}

}  // namespace tenon::serving
