#include "common/cuda/libraries.hpp"

#include <dlfcn.h>

#include <tenon/error.hpp>

namespace tenon::cuda {

void* find_function(const char* library, const char* name) {
  void* loaded = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  // Last, where the toolkit was when this was built.
  if (!loaded &&
      !(loaded = dlopen(cat(TENON_CUDA_LIBRARY_DIR "/", library).c_str(), RTLD_NOW | RTLD_LOCAL)))
    fail(TN_DEVICE, library, " cannot be loaded; put its folder in LD_LIBRARY_PATH (", dlerror(),
         ')');
  void* function = dlsym(loaded, name);
  if (!function) fail(TN_DEVICE, library, " lacks ", name);
  return function;
}

}  // namespace tenon::cuda
