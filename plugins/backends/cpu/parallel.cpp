#include "parallel.hpp"

#include <exception>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace tenon::cpu {
namespace {

#if defined(__x86_64__)
constexpr uint64_t flush_bits = 0x8040;  // of results and of operands
uint64_t float_mode() { return _mm_getcsr(); }
void set_float_mode(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
constexpr uint64_t flush_bits = 1U << 24;
uint64_t float_mode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
constexpr uint64_t flush_bits = 0;
uint64_t float_mode() { return 0; }
void set_float_mode(uint64_t /*mode*/) {}
#endif

// A denormal operand can cost a hundred cycles. The threads are shared with the host program, so
// they get their own mode back.
class FlushDenormals {
 public:
  FlushDenormals() { set_float_mode(saved_ | flush_bits); }
  ~FlushDenormals() { set_float_mode(saved_); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  uint64_t saved_ = float_mode();
};

}  // namespace

void detail::run_workers(int workers, void (*call)(const void* body, int worker),
                         const void* body) {
  if (workers <= 1) {
    const FlushDenormals flush;
    call(body, 0);
    return;
  }
  // libgomp ends the threads that a smaller team leaves out, and would start them again for the
  // next kernel. So the team never shrinks, and its spare members only pass the barrier.
  static thread_local int team = 0;
  team = std::max(team, workers);
  std::exception_ptr failure;
  int failed = workers;
#pragma omp parallel for num_threads(team) schedule(static, 1)
  for (int worker = 0; worker < workers; ++worker) {
    try {
      const FlushDenormals flush;
      call(body, worker);
    } catch (...) {
#pragma omp critical(tenon_cpu_failure)
      if (worker < failed) {
        failed = worker;
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace tenon::cpu
