# add_subdirectory(launcher)
