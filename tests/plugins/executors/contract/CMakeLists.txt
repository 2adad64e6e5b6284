# What every executor must do. Another executor's tests link it, and instantiate it.
add_library(tenon_executor_contract OBJECT contract.cpp)
target_link_libraries(tenon_executor_contract PUBLIC tenon_test_support)

tenon_add_test(executor_contract_test SOURCES local_test.cpp LIBRARIES tenon_executor_contract)
tenon_test_on_device(executor_contract_test *Stop*:*Timings*:*Sequential*:*Overrid*)
