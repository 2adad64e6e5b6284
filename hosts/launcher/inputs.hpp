// The files that `run` is given.
#pragma once

#include <tenon/graph.hpp>

#include "common/arguments.hpp"

namespace tenon::launcher {

/// In any letter case; `endings` are in lower case.
bool has_ending(const std::string& path, std::initializer_list<std::string_view> endings);

/// If every --input is an image or a folder: those images, and the ones under those folders.
std::vector<std::string> image_files(const Arguments& arguments);

/// From `texts`, each [NAME=]FILE.
Dict read_inputs(const Arguments& arguments, const std::vector<std::string>& texts,
                 const Graph& model);

}  // namespace tenon::launcher
