// In place of plugins/common/cuda/libraries.cpp: the doubles are linked in.
#include "common/cuda/libraries.hpp"

#include <dlfcn.h>

#include <stdexcept>
#include <string>

[[gnu::visibility("default")]] void* tenon::cuda::find_function(const char* library,
                                                                const char* name) {
  void* function = dlsym(RTLD_DEFAULT, name);
  if (!function)
    throw std::runtime_error(std::string("the double of ") + library + " lacks " + name);
  return function;
}
