find_package(Boost 1.74 REQUIRED COMPONENTS program_options)

add_library(tenon_host_common STATIC
  arguments.cpp command_line.cpp exit_status.cpp interrupts.cpp startup.cpp)
target_include_directories(tenon_host_common INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(tenon_host_common PUBLIC Tenon::tenon Threads::Threads
                                        PRIVATE Boost::program_options)
