# Each header of the C ABI compiles by itself as C99, in a program and in a plugin, and no struct
# has implicit padding.
set(include ${PROJECT_SOURCE_DIR}/sdk/include)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${include} ${include}/tenon/c/*.h)
set(sources)
foreach(header IN LISTS headers)
  string(MAKE_C_IDENTIFIER ${header} name)
  file(CONFIGURE OUTPUT ${name}.c CONTENT "#include <${header}>\ntypedef int not_empty;\n")
  list(APPEND sources ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
endforeach()
foreach(side program plugin)
  add_library(abi_headers_${side} OBJECT ${sources})
  target_include_directories(abi_headers_${side} PRIVATE ${include})
  target_compile_options(abi_headers_${side} PRIVATE -std=c99 -pedantic-errors -Werror=padded)
  set_property(TARGET abi_headers_${side} PROPERTY UNITY_BUILD OFF)
endforeach()
target_compile_definitions(abi_headers_plugin PRIVATE TN_PLUGIN)

add_test(NAME Abi.SymbolsAreThoseOfTheOneList
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:tenon> -DHEADERS=${include}/tenon/c
          -DPLUGINS=${TENON_BUNDLED_PLUGIN_DIRECTORY} -P ${CMAKE_CURRENT_SOURCE_DIR}/symbols.cmake)
