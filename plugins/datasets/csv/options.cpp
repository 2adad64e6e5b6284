#include "options.hpp"

namespace tenon::csv {
namespace {

char mark_named(std::string_view name) {
  for (const auto& [known, mark] :
       {std::pair{"comma", ','}, {"semicolon", ';'}, {"tab", '\t'}, {"bar", '|'}, {"point", '.'}}) {
    if (name == known) return mark;
  }
  return 0;
}

/// As in "city/speed in km\/h".
std::vector<std::string> names_in(std::string_view list) {
  std::vector<std::string> names(1);
  for (size_t at = 0; at < list.size(); ++at) {
    if (list[at] == '/') {
      names.emplace_back();
    } else {
      if (list.substr(at).starts_with("\\/")) ++at;
      names.back() += list[at];
    }
  }
  std::erase(names, "");
  return names;
}

}  // namespace

Options::Options(const Dict& stated) {
  const auto text = [&](const char* name) { return stated.at<std::string>(name, ""); };
  encoding = text("encoding");
  delimiter = mark_named(text("delimiter"));
  decimal_mark = mark_named(text("decimal"));
  if (stated.has("header")) header = stated.at<int64_t>("header");
  target = text("target");
  task = text("task");
  numbers = names_in(text("numbers"));
  categories = names_in(text("categories"));
  ignored = names_in(text("ignore"));
  standardizes = stated.at<bool>("standardize");
  refuses_missing = text("missing") == "refuse";
  refuses_unseen = text("unseen") == "refuse";
}

}  // namespace tenon::csv
