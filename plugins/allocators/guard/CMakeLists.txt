tenon_add_bundled_plugin(allocator_guard SOURCES guard.cpp PROVIDES allocator:guard)
