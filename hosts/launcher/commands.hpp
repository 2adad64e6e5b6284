// The commands. Each prints its results to standard output, and throws if it fails.
#pragma once

#include "common/arguments.hpp"

namespace tenon::launcher {

void train(const Arguments& arguments);
void run(const Arguments& arguments);
void evaluate(const Arguments& arguments);
void inspect(const Arguments& given);
void convert(const Arguments& arguments);
void list_plugins(const Arguments& arguments);
void list_options(const Arguments& arguments);

}  // namespace tenon::launcher
