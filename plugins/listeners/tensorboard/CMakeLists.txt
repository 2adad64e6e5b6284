find_package(Boost 1.74 REQUIRED)

tenon_add_schema(tenon_events_schema tenon_events)
tenon_add_bundled_plugin(listener_tensorboard
  SOURCES event_file.cpp tensorboard.cpp
  PROVIDES listener:tensorboard
  LIBRARIES tenon_events_schema Boost::headers)
