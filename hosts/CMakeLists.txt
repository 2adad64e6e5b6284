add_subdirectory(launcher)
