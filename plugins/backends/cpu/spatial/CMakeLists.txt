target_sources(cpu PRIVATE spatial.cpp)
