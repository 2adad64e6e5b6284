tenon_add_bundled_plugin(standard
  SOURCES plugin.cpp checks.cpp formulas.cpp
          activations.cpp attention.cpp elementwise.cpp indexing.cpp losses.cpp matmul.cpp norms.cpp
          optimizers.cpp random.cpp reductions.cpp selection.cpp spatial.cpp views.cpp
          rewrites/arithmetic.cpp rewrites/attention.cpp rewrites/batch_norm.cpp
          rewrites/gelu.cpp rewrites/patterns.cpp rewrites/views.cpp
  PROVIDES op:tenon)
