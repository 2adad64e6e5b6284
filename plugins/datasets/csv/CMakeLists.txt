find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

tenon_add_bundled_plugin(dataset_csv
  SOURCES encoding.cpp numbers.cpp options.cpp plugin.cpp records.cpp schema.cpp sheet.cpp
          survey.cpp table.cpp text_file.cpp writer.cpp
  PROVIDES dataset:csv
  LIBRARIES tenon_data ${UTF8PROC_LIBRARY})
target_include_directories(dataset_csv SYSTEM PRIVATE ${UTF8PROC_INCLUDE_DIR})
