tenon_add_bundled_plugin(collector_numeric SOURCES numeric.cpp PROVIDES collector:numeric
                         LIBRARIES tenon_history)
