# Holds PAGE against what PROGRAM prints, or with WRITE replaces it.
execute_process(COMMAND ${PROGRAM} OUTPUT_VARIABLE current COMMAND_ERROR_IS_FATAL ANY)
if(WRITE)
  file(WRITE ${PAGE} "${current}")
endif()
file(READ ${PAGE} written)
if(NOT written STREQUAL current)
  message(FATAL_ERROR "${PAGE} is stale. Regenerate it with\n"
                      "  cmake --build ${BUILD} --target operators_page")
endif()
