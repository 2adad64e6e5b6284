#include "recipe.hpp"

#include <cmath>

namespace tenon {
namespace {

constexpr std::string_view key_prefix = "tenon.preparation.";

std::vector<double> parse_numbers(std::string_view name, std::string_view text) {
  std::vector<double> numbers;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const std::string_view item = text.substr(start, text.find('/', start) - start);
    const auto [end, error] = std::from_chars(item.begin(), item.end(), numbers.emplace_back());
    require(error == std::errc() && end == item.end() && std::isfinite(numbers.back()), name,
            " takes numbers, as in 0.5 or 0.485/0.456/0.406, not ", quote(text));
    start += item.size() + 1;
  }
  return numbers;
}

/// The parts that options and metadata both hold as text.
Recipe read_text_parts(const Dict& dict, std::string_view prefix) {
  const auto text = [&](const char* name) {
    return dict.at<std::string>(cat(prefix, name).c_str(), "");
  };
  Recipe recipe{.mean = parse_numbers("mean", text("mean")),
                .deviation = parse_numbers("std", text("std")),
                .layout = text("layout"),
                .made_for = text("dtype")};
  require(std::ranges::count(recipe.deviation, 0.0) == 0, "std must not be 0");
  return recipe;
}

std::vector<std::pair<std::string_view, std::string>> parts_of(const Recipe& recipe) {
  return {{"scale", recipe.scale ? cat(*recipe.scale) : ""},
          {"mean", join(recipe.mean, "/")},
          {"std", join(recipe.deviation, "/")},
          {"layout", recipe.layout}};
}

double for_channel(const std::vector<double>& values, int64_t channel, double unsaid) {
  return values.empty() ? unsaid : values[values.size() == 1 ? 0 : channel];
}

}  // namespace

Recipe Recipe::from_options(const Dict& options) {
  Recipe recipe = read_text_parts(options, "");
  if (options.has("scale")) recipe.scale = options.at<double>("scale");
  return recipe;
}

Recipe Recipe::saved_in(const Graph& model) {
  return in_context(cat(model.source(), ": its saved preparation"), [&] {
    const Dict metadata = model.metadata();
    Recipe recipe = read_text_parts(metadata, key_prefix);
    const auto scale =
        parse_numbers("scale", metadata.at<std::string>(cat(key_prefix, "scale").c_str(), ""));
    require(scale.size() <= 1, "scale takes one number");
    if (!scale.empty()) recipe.scale = scale[0];
    return recipe;
  });
}

void Recipe::save_in(const Graph& model) const {
  Dict metadata = model.metadata();
  auto parts = parts_of(*this);
  parts.emplace_back("dtype", made_for);
  for (const auto& [name, text] : parts) {
    const std::string key = cat(key_prefix, name);
    if (!text.empty() || metadata.has(key.c_str())) metadata.set(key.c_str(), text);
  }
}

void Recipe::complete_from(const Recipe& other) {
  if (!scale) scale = other.scale;
  if (mean.empty()) mean = other.mean;
  if (deviation.empty()) deviation = other.deviation;
  if (layout.empty()) layout = other.layout;
}

double Recipe::mean_of(int64_t channel) const { return for_channel(mean, channel, 0); }
double Recipe::deviation_of(int64_t channel) const { return for_channel(deviation, channel, 1); }

std::string Recipe::description() const {
  Recipe rest = *this;
  if (scale == byte_scale) rest.scale.reset();
  return cat(scale == byte_scale ? ", scaled from 0..255 to 0..1" : "",
             rest.empty() ? "" : ", with ", rest);
}

std::string to_string(const Recipe& recipe) {
  std::vector<std::string> said;
  for (const auto& [name, text] : parts_of(recipe)) {
    if (!text.empty()) said.push_back(cat(name, '=', text));
  }
  return join(said, ",");
}

ValueId prepared_input(const Graph& model) {
  for (const ValueId id : model.inputs()) {
    if (is_floating(model.value(id).dtype())) return id;
  }
  return TN_NONE;
}

}  // namespace tenon
