#include "settings.hpp"

namespace tenon::eager {

Settings::Settings(RuntimeRef runtime)
    : async_level(runtime.option("async_level").as_int),
      catches_failures(runtime.option("catch_worker_exception").as_int),
      host_compute(runtime.option("enable_host_compute").as_int),
      drops(runtime.option("enable_drop").as_int),
      samples(runtime.option("enable_dtr_sqrt_sampling").as_int),
      budget(runtime.option("memory_budget").as_int),
      evicts(budget || runtime.option("enable_dtr_auto_drop").as_int),
      records(drops || evicts || runtime.option("record_computing_path").as_int),
      threshold(evicts ? runtime.option("dtr_eviction_threshold").as_int : 0),
      least_evicted(runtime.option("dtr_evictee_minimum_size").as_int),
      most_recomputations(runtime.option("max_recompute_time").as_int) {}

}  // namespace tenon::eager
