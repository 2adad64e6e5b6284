// From a .tnn file to a graph. Every byte is checked, and nothing in the file is trusted.
#pragma once

#include <tenon/graph.hpp>

#include "container.hpp"

namespace tenon::tnn {

Graph read_model(RuntimeRef runtime, Container& container);

}  // namespace tenon::tnn
