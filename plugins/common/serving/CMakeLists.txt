if(NOT TARGET PkgConfig::GRPC)
  return()
endif()

tenon_add_schema(tenon_serving_schema tenon_serving)

# What tenon-server and its clients share. It calls no tn_ function, so plugins and programs link it.
add_library(tenon_serving STATIC address.cpp channel.cpp secrets.cpp)
target_include_directories(tenon_serving PUBLIC ${PROJECT_SOURCE_DIR}/plugins)
target_link_libraries(tenon_serving PUBLIC Tenon::sdk tenon_serving_schema PkgConfig::GRPC)
set_property(SOURCE channel.cpp PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
