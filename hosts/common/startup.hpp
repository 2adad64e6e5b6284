// From flags to a runtime, and from a model as it was exported to one that is ready for use.
#pragma once

#include <tenon/graph.hpp>

#include "arguments.hpp"
#include "flags.hpp"

namespace tenon {

/// With the plugins that the flags name, the options that those of `groups` stand for, and the
/// specs of backends, allocator, executor, collector and importer checked.
Runtime runtime_for(const Arguments& arguments, const std::vector<const FlagGroup*>& groups);

/// The name that a spec starts with.
std::string spec_name(const std::string& spec);

/// For any number of rows, if that can be shown to be right; else as it is.
Graph with_open_batch(const Graph& model);

}  // namespace tenon
