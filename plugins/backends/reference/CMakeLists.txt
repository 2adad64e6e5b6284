tenon_add_bundled_plugin(reference
  SOURCES backend.cpp array.cpp elementwise.cpp movement.cpp node_kernel.cpp reductions.cpp
          selection.cpp spatial.cpp
  PROVIDES backend:reference)
