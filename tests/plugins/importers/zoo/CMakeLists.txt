tenon_add_test(zoo_test SOURCES zoo_test.cpp)
