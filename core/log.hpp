// A runtime's log.
#pragma once

#include <tenon/c/runtime.h>

#include <memory>
#include <string_view>

namespace spdlog {
class logger;
}

namespace tenon::core {

class Log {
 public:
  Log();
  ~Log();

  /// `threshold` is a value of the option `log_level`.
  void write(tn_log_level level, std::string_view threshold, std::string_view message) const;

 private:
  std::unique_ptr<spdlog::logger> logger_;
};

}  // namespace tenon::core
