// From words to Arguments, and the text of --help.
#pragma once

#include "arguments.hpp"
#include "flags.hpp"

namespace tenon {

struct Command {
  std::string_view name;
  std::string_view operands;  ///< as the usage line shows them; empty if it takes no model
  std::string_view summary;
  std::string_view example;
  std::vector<const FlagGroup*> groups;
  void (*perform)(const Arguments& arguments);
  std::string_view prefix = "tenon ";  ///< what is typed before the name
};

/// `words` are those after the command's name.
Arguments parse(const Command& command, const std::vector<std::string>& words);
void print_help(const Command& command);

}  // namespace tenon
