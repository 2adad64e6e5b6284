#include "setup.hpp"

#include <filesystem>
#include <tenon/surgery.hpp>

#include "flags.hpp"

namespace tenon::launcher {
namespace {

void check_specs(RuntimeRef runtime, const Arguments& arguments) {
  for (const std::string& spec : arguments.all("listener"))
    check(tn_check_spec(runtime.get(), TN_LISTENER_INTERFACE, spec.c_str()));
  if (arguments.has("communicator")) {
    check(tn_check_spec(runtime.get(), TN_COMMUNICATOR_INTERFACE,
                        arguments.text("communicator").c_str()));
  }
  // Making a format touches no file, and lets it refuse a value that only it can judge.
  if (arguments.has("dataset")) {
    runtime.create<tn_dataset_format>(TN_DATASET_INTERFACE, arguments.text("dataset"));
  }
}

/// These are written from the start, so naming an input would lose it.
void check_logs(const Arguments& arguments) {
  std::vector<std::string> read = arguments.all("input");
  read.push_back(arguments.model);
  for (const char* flag : {"data", "labels", "eval-data", "eval-labels", "config"})
    read.push_back(arguments.text(flag));
  for (const char* flag : {"metrics", "profile"}) {
    for (const std::string& path : read) {
      std::error_code absent;
      if (std::filesystem::equivalent(arguments.text(flag), path, absent))
        throw UsageError("--", flag, " would overwrite ", path);
    }
  }
}

Dict settings_of(const Arguments& arguments, std::string_view command) {
  arguments.need("data", command);
  if (arguments.has("eval-labels")) arguments.need("eval-data", "--eval-labels");
  if (arguments.has("eval-data") && arguments.has("eval-split")) {
    throw UsageError("give --eval-data or --eval-split, not both");
  }
  Dict settings;
  for (const FlagGroup* group : {&data_flags, &loss_flags, &training_flags, &rank_flags}) {
    for (const Flag& flag : group->flags) {
      if (!flag.setting || !arguments.has(flag.name)) continue;
      const char* switched = std::string_view(flag.name).starts_with("no-") ? "0" : "1";
      settings.set(flag.setting, flag.value ? arguments.text(flag.name) : switched);
    }
  }
  settings.set("freeze", arguments.all("freeze"), "train_only", arguments.all("train-only"));
  as_usage([&] { check(tn_trainer_check_settings(settings.get())); });
  return settings;
}

/// Only a table has columns, so --target says what the file is.
std::string data_format(const Arguments& arguments) {
  std::string spec = arguments.text("dataset");
  if (!arguments.has("target") || spec_name(spec) == "csv") return spec;
  if (!spec.empty()) throw UsageError("--target names a column of a CSV, not of ", spec_name(spec));
  return "csv";
}

Graph model_for(const Arguments& arguments, RuntimeRef runtime, const Dataset& data) {
  const int64_t classes = arguments.count("classes", 0);
  const Dict sizes = data.sizes();
  Graph model =
      with_open_batch(load_model(runtime, arguments.model, arguments.text("importer"), sizes));
  if (!classes && !arguments.has("head-at")) return model;
  return with_head(model, classes, arguments.text("head-at"), sizes);
}

}  // namespace

Runtime start_runtime(const Arguments& arguments) {
  return as_usage([&] {
    Runtime runtime = runtime_for(arguments, {&data_flags, &training_flags, &checkpoint_flags,
                                              &execution_flags, &runtime_flags, &general_flags});
    check_specs(runtime, arguments);
    check_logs(arguments);
    return runtime;
  });
}

Dict output_settings(const Arguments& arguments) {
  Dict settings;
  const std::string mode = arguments.text("outputs");
  if (mode == "named" || mode == "both") {
    arguments.need("fetch", "--outputs " + mode);
  } else if (mode != "final" && mode != "all" && !mode.empty()) {
    throw UsageError("--outputs takes final, named, both or all, not ", quote(mode));
  } else if (!mode.empty() && arguments.has("fetch")) {
    throw UsageError("--fetch goes with --outputs named or both, not with ", mode);
  }
  if (!mode.empty()) settings.set("outputs", mode);
  if (arguments.has("fetch")) settings.set("fetch", arguments.all("fetch"));
  return settings;
}

std::vector<std::string> listener_specs(const Arguments& arguments) {
  std::vector<std::string> specs = arguments.all("listener");
  if (arguments.has("metrics") && std::ranges::count(specs, "metrics") == 0) {
    specs.emplace_back("metrics");
  }
  // One that is named takes the flags as its defaults.
  for (const auto& [flag, name] :
       {std::pair{"save-best", "save-best"}, {"checkpoint-dir", "checkpoint"}}) {
    if (arguments.has(flag) && std::ranges::count(specs, name, spec_name) == 0)
      specs.emplace_back(name);
  }
  return specs;
}

Graph with_batch_of(const Dict& inputs, const Graph& model) {
  if (model.inputs().empty()) return model;
  const Value first = model.value(model.inputs()[0]);
  const Tensor given = inputs.at(first->name, inputs.at("", Tensor()));
  const bool differs =
      given && given.rank() > 0 && given.rank() == first->rank && given.dim(0) != first.shape()[0];
  return differs ? with_open_batch(model) : model;
}

std::optional<Dataset> open_held_out(const Arguments& arguments, RuntimeRef runtime) {
  if (!arguments.has("eval-data")) return std::nullopt;
  return Dataset(runtime, arguments.text("eval-data"), arguments.text("eval-labels"),
                 arguments.text("dataset"));
}

void with_job(const Arguments& arguments, std::string_view command,
              const std::function<void(const Job&)>& body) {
  const Dict settings = settings_of(arguments, command);
  const std::string format = data_format(arguments);
  const Runtime runtime = start_runtime(arguments);
  const Rank rank(arguments, runtime);
  rank.perform([&] {
    Dataset data(runtime, arguments.text("data"), arguments.text("labels"), format);
    const Graph model = model_for(arguments, runtime, data);
    body({settings, runtime, rank, std::move(data), model});
  });
}

}  // namespace tenon::launcher
