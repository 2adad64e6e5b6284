// How a host ends.
#pragma once

#include <tenon/c/error.h>

#include <functional>
#include <string_view>

namespace tenon {

/// Thrown for a failure that another process tells the user of.
struct ReportedElsewhere {
  tn_code code;
};

/// Runs `body`, and turns its failure into a last line on standard error and an exit status.
int exit_status_of(std::string_view program, const std::function<void()>& body);

}  // namespace tenon
