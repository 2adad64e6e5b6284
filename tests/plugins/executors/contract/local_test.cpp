#include "contract.hpp"

namespace tenon::test {

INSTANTIATE_TEST_SUITE_P(Graph, ExecutorContract,
                         testing::Values(ExecutorUnderTest{[] { return std::string("graph"); }}));
INSTANTIATE_TEST_SUITE_P(Eager, ExecutorContract,
                         testing::Values(ExecutorUnderTest{[] { return std::string("eager"); }}));

}  // namespace tenon::test
