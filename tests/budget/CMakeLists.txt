tenon_add_test(budget_tests SOURCES budget_test.cpp random_network.cpp)
