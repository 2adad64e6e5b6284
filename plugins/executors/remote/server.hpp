// The server that an executor's options name.
#pragma once

#include <tenon/c/draft/executor.h>

#include <tenon/dict.hpp>

#include "common/serving/channel.hpp"

namespace tenon::serving {

class Server {
 public:
  /// Reads the files that the options name, and connects to nothing yet.
  explicit Server(const Dict& options);

  Channel& channel() { return channel_; }

  /// From now, for all the calls that one run or plan takes. `run` may be null.
  Patience patience(const tn_run* run) const;

  /// Throws a failure, with its code and its text.
  [[noreturn]] void fail_with(const Reply& reply, const Patience& patience) const;

 private:
  Channel channel_;
  double timeout_;  ///< in seconds
};

}  // namespace tenon::serving
