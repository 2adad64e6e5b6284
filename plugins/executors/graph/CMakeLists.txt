find_package(nlohmann_json 3 REQUIRED)

tenon_add_bundled_plugin(executor_graph
  SOURCES
    arena.cpp
    backends.cpp
    budget.cpp
    claims.cpp
    compile.cpp
    executor.cpp
    memory_plan.cpp
    plan.cpp
    profile.cpp
    recompute.cpp
    thrift.cpp
    schedule.cpp
    storage.cpp
  PROVIDES executor:graph
  LIBRARIES nlohmann_json::nlohmann_json)
