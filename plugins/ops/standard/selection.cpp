// Ops that put elements in order, and choose among them.
#include "checks.hpp"
#include "standard.hpp"

namespace tenon::standard {
namespace {

Results argsort_shape(const Call& call) {
  check_signature(call, 1, {"axis", "descending"});
  axis_attr(call, call[0].rank());
  call.attr<bool>("descending");
  return Tensor::placeholder(call.runtime(), DType::int64, call[0].shape());
}

Results suppression_shape(const Call& call) {
  check_signature(call, 2, {"limit", "overlap_threshold", "score_threshold"});
  check_types(Types::floating, call.inputs());
  const Tensor& scores = call[1];
  require(scores.rank() == 3, "the scores must be [batch,classes,boxes], not ", scores.extents());
  check_shape("the boxes", call[0], Shape{scores.dim(0), scores.dim(2), 4});
  number_attr(call, "overlap_threshold", 0, 1);
  call.attr<double>("score_threshold");
  const auto limit = call.attr<int64_t>("limit");
  require(limit >= 0, "the limit must not be negative, but is ", limit);
  return Tensor::placeholder(call.runtime(), DType::int64, {scores.dim(0), scores.dim(1), limit});
}

}  // namespace

void add_selection(const Registrar& registrar) {
  add_op(registrar, {.name = "argsort",
                     .description = "The places that put each line along an axis in order",
                     .flags = TN_OP_STOPS_GRADIENT,
                     .shape = argsort_shape});
  add_op(registrar, {.name = "non_max_suppression",
                     .description = "The best boxes that do not overlap a better one",
                     .flags = TN_OP_STOPS_GRADIENT,
                     .shape = suppression_shape});
}

}  // namespace tenon::standard
