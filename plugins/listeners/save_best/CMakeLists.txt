tenon_add_bundled_plugin(listener_save_best SOURCES save_best.cpp PROVIDES listener:save-best)
