tenon_add_bundled_plugin(exporter_tnn
  SOURCES description.cpp plugin.cpp
  PROVIDES exporter:tnn
  LIBRARIES tenon_tnn)
