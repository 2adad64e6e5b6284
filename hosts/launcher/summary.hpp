// Results, as they are printed.
#pragma once

#include <tenon/dict.hpp>

namespace tenon::launcher {

/// The single numbers that it holds, one a line.
void print_figures(const Dict& figures);

/// Each tensor's type, shape, range and first elements.
void print_tensors(const Dict& tensors);

}  // namespace tenon::launcher
