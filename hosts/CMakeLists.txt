if(TARGET Tenon::tenon)
  add_subdirectory(launcher)
endif()
