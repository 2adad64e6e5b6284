tenon_add_bundled_plugin(listener_metrics
  SOURCES line_file.cpp metrics.cpp
  PROVIDES listener:metrics
  LIBRARIES Threads::Threads)
