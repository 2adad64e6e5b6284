tenon_add_bundled_plugin(importer_tnn
  SOURCES container.cpp model_reader.cpp plugin.cpp
  PROVIDES importer:tnn
  LIBRARIES tenon_tnn)
