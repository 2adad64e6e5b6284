tenon_add_test(csv_test SOURCES csv_test.cpp)
