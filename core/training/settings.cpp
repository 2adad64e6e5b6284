#include "training/settings.hpp"

#include <cmath>
#include <numbers>
#include <tenon/plugin/registrar.hpp>

#include "options/option.hpp"
#include "suggestion.hpp"

namespace tenon::core {
namespace {

using Globs = std::vector<std::string>;

constexpr Option declared[] = {
    {"loss", TN_OPTION_STRING, nullptr, "", 0,
     "cross-entropy|next-token|mse|l1|binary-cross-entropy|output"},
    {"loss_on", TN_OPTION_STRING, nullptr, ""},
    {"optimizer", TN_OPTION_STRING, "adam", "", 0, "sgd|adam|adamw"},
    {"lr", TN_OPTION_FLOAT, "1e-3", "", TN_OPTION_NOT_NEGATIVE},
    {"momentum", TN_OPTION_FLOAT, "0", "", TN_OPTION_NOT_NEGATIVE},
    {"weight_decay", TN_OPTION_FLOAT, nullptr, "", TN_OPTION_NOT_NEGATIVE},
    {"schedule", TN_OPTION_STRING, "constant", "", 0, "constant|cosine|linear"},
    {"warmup", TN_OPTION_INT, "0", "", TN_OPTION_NOT_NEGATIVE},
    {"clip_norm", TN_OPTION_FLOAT, nullptr, "", TN_OPTION_POSITIVE},
    {"batch_norm", TN_OPTION_STRING, "train", "", 0, "train|frozen"},
    {"batch_size", TN_OPTION_INT, "32", "", TN_OPTION_POSITIVE},
    {"accumulate", TN_OPTION_INT, "1", "", TN_OPTION_POSITIVE},
    {"epochs", TN_OPTION_INT, nullptr, "", TN_OPTION_NOT_NEGATIVE},
    {"steps", TN_OPTION_INT, nullptr, "", TN_OPTION_NOT_NEGATIVE},
    {"shuffle", TN_OPTION_BOOL, "1", ""},
    {"drop_last", TN_OPTION_BOOL, "0", ""},
    {"eval_split", TN_OPTION_FLOAT, "0", "", TN_OPTION_NOT_NEGATIVE},
    {"bucket_size", TN_OPTION_SIZE, "8MiB", "", TN_OPTION_POSITIVE},
    {"rank_timeout", TN_OPTION_FLOAT, "600", "", TN_OPTION_POSITIVE},
};

std::string as_text(const Dict& stated, const char* key) {
  switch (stated.find(key)->kind) {
    case TN_ENTRY_INT: return cat(stated.at<int64_t>(key));
    case TN_ENTRY_FLOAT: return cat(stated.at<double>(key));
    default: return stated.at<std::string>(key);
  }
}

Dict checked(const Dict& stated) {
  std::vector<std::string> names;
  Dict values;
  for (const Option& option : declared) {
    names.emplace_back(option.name);
    if (stated.has(option.name)) {
      store_option(values, option.to_c(), as_text(stated, option.name));
    } else if (option.default_value) {
      store_option(values, option.to_c(), option.default_value);
    }
  }
  for (const char* name : {"freeze", "train_only"}) {
    names.emplace_back(name);
    values.set(name, stated.at<Globs>(name, {}));
  }
  for (const std::string& key : stated.keys()) {
    if (!values.has(key.c_str()))
      fail(TN_INVALID, "the trainer has no setting ", quote(key), suggestion(key, names));
  }
  return values;
}

}  // namespace

Settings::Settings(const Dict& stated) {
  const Dict values = checked(stated);
  loss = values.at<std::string>("loss", "");
  loss_on = values.at<std::string>("loss_on", "");
  optimizer = values.at<std::string>("optimizer");
  rate = values.at<double>("lr");
  momentum = values.at<double>("momentum");
  weight_decay = values.at("weight_decay", optimizer == "adamw" ? 0.01 : 0.0);
  schedule = values.at<std::string>("schedule");
  warmup = values.at<int64_t>("warmup");
  clip_norm = values.at("clip_norm", 0.0);
  frozen_batch_norm = values.at<std::string>("batch_norm") == "frozen";
  batch_size = values.at<int64_t>("batch_size");
  accumulate = values.at<int64_t>("accumulate");
  freeze = values.at<Globs>("freeze");
  train_only = values.at<Globs>("train_only");
  if (values.has("epochs")) epochs = values.at<int64_t>("epochs");
  if (values.has("steps")) steps = values.at<int64_t>("steps");
  shuffle = values.at<bool>("shuffle");
  drop_last = values.at<bool>("drop_last");
  eval_split = values.at<double>("eval_split");
  bucket_bytes = values.at<uint64_t>("bucket_size");
  rank_timeout = values.at<double>("rank_timeout");
  for (const Option& option : declared) {
    const std::string_view name = option.name;
    if (name != "lr" && name != "rank_timeout" && values.has(option.name))
      common += cat(name, '=', as_text(values, option.name), ' ');
  }
  require(eval_split < 1, "eval_split is a share of the rows, as in 0.1, not ", eval_split);
  require(momentum == 0 || optimizer == "sgd", "momentum is for the optimizer sgd, not ",
          optimizer);
}

double Settings::rate_factor(int64_t step, int64_t total) const {
  if (step < warmup) return static_cast<double>(step + 1) / static_cast<double>(warmup);
  const double done = static_cast<double>(step - warmup) / static_cast<double>(total - warmup);
  if (schedule == "cosine") return (1 + std::cos(std::numbers::pi * done)) / 2;
  return schedule == "linear" ? 1 - done : 1;
}

}  // namespace tenon::core

tn_error* tn_trainer_check_settings(const tn_dict* settings) {
  return tenon::guard([&] { const tenon::core::Settings parsed{tenon::Dict(settings)}; });
}
