tenon_add_test(caching_tests SOURCES caching_test.cpp)
