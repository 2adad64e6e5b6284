tenon_add_bundled_plugin(allocator_system SOURCES system.cpp PROVIDES allocator:system)
