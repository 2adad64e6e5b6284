#include "standard.hpp"

TENON_PLUGIN("standard", "0.1.0", registrar) {
  using namespace tenon::standard;
  add_activations(registrar);
  add_attention(registrar);
  add_elementwise(registrar);
  add_indexing(registrar);
  add_losses(registrar);
  add_matmul(registrar);
  add_norms(registrar);
  add_optimizers(registrar);
  add_random(registrar);
  add_reductions(registrar);
  add_selection(registrar);
  add_spatial(registrar);
  add_views(registrar);

  add_arithmetic_rewrites(registrar);
  add_attention_rewrites(registrar);
  add_batch_norm_rewrites(registrar);
  add_gelu_rewrites(registrar);
  add_view_rewrites(registrar);
}
