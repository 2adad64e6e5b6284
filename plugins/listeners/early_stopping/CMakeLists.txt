tenon_add_bundled_plugin(listener_early_stopping
  SOURCES early_stopping.cpp
  PROVIDES listener:early-stopping)
