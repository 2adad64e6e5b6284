// tenon evaluate
#include "audience.hpp"
#include "commands.hpp"
#include "common/interrupts.hpp"
#include "json.hpp"
#include "setup.hpp"
#include "summary.hpp"

namespace tenon::launcher {

void evaluate(const Arguments& arguments) {
  const Job job(arguments, "evaluate");
  const Trainer trainer(job.model, job.settings);
  const Audience audience(job.runtime, arguments);

  const InterruptScope evaluating([&] { trainer.cancel(); });
  const Dict figures = trainer.evaluate(job.data);
  audience.tell(TN_ON_EVALUATION, figures);
  audience.tell_end();
  if (arguments.has("json")) {
    print_json(figures);
  } else {
    print_figures(figures);
  }
}

}  // namespace tenon::launcher
