// tenon convert
#include "commands.hpp"
#include "common/interrupts.hpp"
#include "setup.hpp"

namespace tenon::launcher {

void convert(const Arguments& arguments) {
  Dict settings = output_settings(arguments);
  const Runtime runtime = start_runtime(arguments);
  for (const auto& [flag, setting] :
       {std::pair{"execution", "execution"}, {"stop-at", "stop_at"}}) {
    if (arguments.has(flag)) settings.set(setting, arguments.text(flag));
  }
  const std::string exporter = arguments.text("exporter");
  if (!exporter.empty())
    as_usage([&] { check(tn_check_spec(runtime.get(), TN_EXPORTER_INTERFACE, exporter.c_str())); });

  Graph model = load_model(runtime, arguments.model, arguments.text("importer"));
  if (settings.size() > 0) model = with_settings(model, settings);
  check_save(model, arguments.destination, exporter);
  const InterruptScope saving;
  save_model(model, arguments.destination, exporter);
  runtime.log(TN_LOG_INFO, "saved ", arguments.destination);
}

}  // namespace tenon::launcher
