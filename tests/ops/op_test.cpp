#include "ops/cases.hpp"

namespace tenon::test {
namespace {

std::vector<std::string> op_names() {
  std::vector<std::string> names;
  for (const auto& [name, cases] : cases_by_op()) names.push_back(name);
  return names;
}

class Op : public testing::TestWithParam<std::string> {};

TEST_P(Op, IsTheSameOnEveryBackend) {
  for (const Case& each : cases_by_op().at(GetParam())) expect_backends_agree(each);
}

TEST_P(Op, HasTheDerivativesThatFiniteDifferencesGive) {
  for (const Case& each : cases_by_op().at(GetParam())) expect_gradients_match(each);
}

INSTANTIATE_TEST_SUITE_P(Standard, Op, testing::ValuesIn(op_names()),
                         [](const auto& instance) { return instance.param; });

bool issues(const Case& test_case, std::string_view op) {
  const Graph graph =
      trace(test_case.body, make_inputs(runtime_on(), test_case, test_case.types[0]));
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    if (graph.node(id).is(op)) return true;
  }
  return false;
}

TEST(Cases, CoverEveryStandardOp) {
  size_t covered = 0;
  for (uint64_t place = 0; const auto* plugin = tn_plugin_at(runtime_on().get(), place); ++place) {
    for (const tn_op* op : std::span(plugin->ops, plugin->op_count)) {
      if (std::string_view(op->domain) != TN_STANDARD_DOMAIN) continue;
      const auto found = cases_by_op().find(op->name);
      ASSERT_NE(found, cases_by_op().end()) << op->name << " has no case";
      EXPECT_TRUE(issues(found->second[0], op->name)) << op->name;
      ++covered;
    }
  }
  EXPECT_EQ(covered, cases_by_op().size());
}

}  // namespace
}  // namespace tenon::test
