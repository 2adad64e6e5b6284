find_package(Boost 1.74 REQUIRED COMPONENTS program_options)
find_package(nlohmann_json 3.9 REQUIRED)

add_executable(tenon_launcher
  arguments.cpp audience.cpp catalog.cpp command_line.cpp evaluate.cpp flags.cpp inspect.cpp
  interrupts.cpp json.cpp main.cpp run.cpp setup.cpp summary.cpp text_table.cpp train.cpp
  inputs.cpp predictions.cpp)
set_target_properties(tenon_launcher PROPERTIES OUTPUT_NAME tenon)
target_link_libraries(tenon_launcher PRIVATE
  Tenon::tenon Boost::program_options nlohmann_json::nlohmann_json Threads::Threads)
