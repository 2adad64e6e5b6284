#include "json.hpp"

#include <iostream>
#include <nlohmann/json.hpp>

namespace tenon::launcher {

void print_json(const Json& json) {
  std::cout << json.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

void print_json(const Dict& figures) {
  Json json = Json::object();
  for (size_t index = 0; index < figures.size(); ++index) {
    const tn_entry& entry = figures.entry(index);
    if (entry.is_list) continue;
    if (entry.kind == TN_ENTRY_INT) json[entry.key] = figures.at<int64_t>(entry.key);
    if (entry.kind == TN_ENTRY_FLOAT) json[entry.key] = figures.at<double>(entry.key);
  }
  print_json(json);
}

}  // namespace tenon::launcher
