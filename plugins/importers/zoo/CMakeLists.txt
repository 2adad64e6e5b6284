tenon_add_bundled_plugin(importer_zoo
  SOURCES
    cnn.cpp
    gpt.cpp
    mlp.cpp
    plugin.cpp
    request.cpp
    resnet.cpp
    task.cpp
  PROVIDES importer:zoo)
