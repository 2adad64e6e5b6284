// Results as a table.
#pragma once

#include "options.hpp"

namespace tenon::csv {

/// Each entry is a tensor, which gives a column for each element of a row, or a list of texts.
/// A text that a spreadsheet would take for a formula gets an apostrophe before it.
void write_table(const std::string& path, const Dict& columns, const Options& options);

}  // namespace tenon::csv
