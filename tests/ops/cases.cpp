#include "ops/cases.hpp"

namespace tenon::test {

const std::map<std::string, Cases>& cases_by_op() {
  static const auto table = [] {
    Cases cases;
    add_elementwise_cases(cases);
    add_layer_cases(cases);
    add_movement_cases(cases);
    add_spatial_cases(cases);
    std::map<std::string, Cases> grouped;
    for (const Case& each : cases)
      grouped[each.name.substr(0, each.name.find(' '))].push_back(each);
    return grouped;
  }();
  return table;
}

}  // namespace tenon::test
