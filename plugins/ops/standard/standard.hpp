// The parts of the plugin. <tenon/ops.hpp> defines what each op means.
#pragma once

#include <tenon/ops.hpp>
#include <tenon/plugin/op.hpp>

namespace tenon::standard {

void add_activations(const Registrar& registrar);
void add_attention(const Registrar& registrar);
void add_elementwise(const Registrar& registrar);
void add_indexing(const Registrar& registrar);
void add_losses(const Registrar& registrar);
void add_matmul(const Registrar& registrar);
void add_norms(const Registrar& registrar);
void add_optimizers(const Registrar& registrar);
void add_random(const Registrar& registrar);
void add_reductions(const Registrar& registrar);
void add_selection(const Registrar& registrar);
void add_spatial(const Registrar& registrar);
void add_views(const Registrar& registrar);

void add_arithmetic_rewrites(const Registrar& registrar);
void add_attention_rewrites(const Registrar& registrar);
void add_batch_norm_rewrites(const Registrar& registrar);
void add_gelu_rewrites(const Registrar& registrar);
void add_view_rewrites(const Registrar& registrar);

}  // namespace tenon::standard
