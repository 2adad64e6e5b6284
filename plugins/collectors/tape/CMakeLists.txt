tenon_add_bundled_plugin(collector_tape SOURCES tape.cpp PROVIDES collector:tape
                         LIBRARIES tenon_history)
