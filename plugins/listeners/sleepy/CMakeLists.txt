tenon_add_bundled_plugin(listener_sleepy SOURCES sleepy.cpp PROVIDES listener:sleepy)
