// A worker: the process in which clients' messages are parsed and their graphs run.
#pragma once

#include "common/arguments.hpp"

namespace tenon::serving {

/// Follows the orders on standard input, until the server closes it.
void work(const Arguments& arguments);

}  // namespace tenon::serving
