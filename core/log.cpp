#include "log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

namespace tenon::core {
namespace {

spdlog::level::level_enum level_of(tn_log_level level) {
  switch (level) {
    case TN_LOG_DEBUG: return spdlog::level::debug;
    case TN_LOG_INFO: return spdlog::level::info;
    case TN_LOG_WARNING: return spdlog::level::warn;
    default: return spdlog::level::err;
  }
}

}  // namespace

// The logger stays out of spdlog's registry, which the host program may be using.
Log::Log()
    : logger_(std::make_unique<spdlog::logger>(
          "tenon", std::make_shared<spdlog::sinks::stderr_color_sink_mt>())) {
  logger_->set_pattern("%^%l%$: %v");
  logger_->set_level(spdlog::level::debug);
}

Log::~Log() = default;

void Log::write(tn_log_level level, std::string_view threshold, std::string_view message) const {
  if (level_of(level) < spdlog::level::from_str(std::string(threshold))) return;
  logger_->log(level_of(level), spdlog::string_view_t(message.data(), message.size()));
}

}  // namespace tenon::core
