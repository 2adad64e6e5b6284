#include "einsum.hpp"

#include <cctype>

#include "shapes.hpp"

namespace tenon::lowering {

namespace {

/// A letter stands for itself. The axes under "..." count back from -1, so that they line up.
using Labels = Shape;

struct Term {
  Tensor tensor;
  Labels labels;
};

bool has(const Labels& labels, int64_t label) { return std::ranges::count(labels, label) > 0; }

int64_t place_of(const Labels& labels, int64_t label) {
  return std::ranges::find(labels, label) - labels.begin();
}

Labels operator+(Labels first, const Labels& second) { return joined(std::move(first), second); }

Labels parse(std::string_view text, int64_t unnamed) {
  const size_t dots = text.find("...");
  Labels labels;
  for (size_t place = 0; place < text.size(); ++place) {
    if (place == dots) {
      labels = labels + axis_range(-unnamed, 0);
      place += 2;
    } else {
      require(std::isalpha(static_cast<unsigned char>(text[place])), quote(text),
              " may hold only letters and one \"...\"");
      labels.push_back(text[place]);
    }
  }
  return labels;
}

Tensor arranged(const Term& term, const Labels& order) {
  Shape axes;
  for (const int64_t label : order) axes.push_back(place_of(term.labels, label));
  return axes == all_axes(term.tensor) ? term.tensor : permute(term.tensor, axes);
}

/// With two axes of one label last and merged, every (n + 1)th element is on the diagonal.
Term without_repeats(Term term) {
  for (int64_t second = term.tensor.rank(); second-- > 1;) {
    const int64_t label = term.labels[second];
    const int64_t first = place_of(term.labels, label);
    if (first == second) continue;
    const int64_t extent = term.tensor.dim(first);
    require(term.tensor.dim(second) == extent, "axes ", first, " and ", second, " of ",
            term.tensor.extents(), " have one label, but differ");
    Shape axes = all_axes(term.tensor);
    std::erase(axes, first);
    std::erase(axes, second);
    Labels labels;
    for (const int64_t axis : axes) labels.push_back(term.labels[axis]);
    const Tensor merged = reshape(permute(term.tensor, axes + Shape{first, second}),
                                  {extent * extent}, std::ssize(axes));
    return without_repeats(
        {slice(merged, {-1}, {0}, {extent}, {extent + 1}), labels + Labels{label}});
  }
  return term;
}

Term summed_to(const Term& term, const Labels& kept) {
  Shape axes;
  Labels labels;
  for (int64_t axis = 0; axis < term.tensor.rank(); ++axis) {
    if (has(kept, term.labels[axis])) {
      labels.push_back(term.labels[axis]);
    } else {
      axes.push_back(axis);
    }
  }
  return {axes.empty() ? term.tensor : sum(term.tensor, axes), labels};
}

/// The product, summed over all labels but `kept`.
Term contract(Term a, Term b, const Labels& kept) {
  a = summed_to(a, kept + b.labels);
  b = summed_to(b, kept + a.labels);
  Labels batch, rows, inner, columns;
  for (const int64_t label : a.labels)
    (!has(b.labels, label) ? rows : has(kept, label) ? batch : inner).push_back(label);
  for (const int64_t label : b.labels) {
    if (!has(a.labels, label)) columns.push_back(label);
  }
  const auto sizes = [](const Term& term, const Labels& labels) {
    Shape shape;
    for (const int64_t label : labels)
      shape.push_back(term.tensor.dim(place_of(term.labels, label)));
    return shape;
  };
  const Shape depth = broadcast_shapes(sizes(a, inner), sizes(b, inner));
  // [batch..., own, inner], or with those two exchanged where the operand has them so already.
  const auto matrices = [&](const Term& term, const Labels& own, bool inner_first) {
    const Shape first = inner_first ? depth : sizes(term, own);
    const Shape second = inner_first ? sizes(term, own) : depth;
    const Tensor ordered = arranged(term, batch + (inner_first ? inner + own : own + inner));
    return with_shape(expand(ordered, sizes(term, batch) + first + second),
                      sizes(term, batch) + Shape{element_count(first), element_count(second)});
  };
  const bool b_transposed = !b.labels.empty() && has(inner, b.labels.back());
  const Tensor product =
      matmul(matrices(a, rows, false), matrices(b, columns, !b_transposed), false, b_transposed);
  return {with_shape(product,
                     extents(product, 0, std::ssize(batch)) + sizes(a, rows) + sizes(b, columns)),
          batch + rows + columns};
}

}  // namespace

Tensor einsum(std::string_view equation, std::span<const Tensor> operands) {
  std::string text(equation);
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::string inputs = text.substr(0, arrow);
  require(std::ranges::count(inputs, ',') + 1 == std::ssize(operands), "the equation ",
          quote(equation), " is not for ", operands.size(), " operands");

  std::vector<Term> terms;
  Labels all;
  int64_t unnamed = 0;
  for (size_t start = 0; const Tensor& operand : operands) {
    const std::string part = inputs.substr(start, inputs.find(',', start) - start);
    start += part.size() + 1;
    const int64_t own = operand.rank() - std::ssize(parse(part, 0));
    const Labels labels = parse(part, own);
    require(std::ssize(labels) == operand.rank(), quote(part), " does not fit ", operand.extents());
    unnamed = std::max(unnamed, own);
    all = all + labels;
    terms.push_back(without_repeats({operand, labels}));
  }

  Labels wanted = parse(arrow == std::string::npos ? "..." : text.substr(arrow + 2), unnamed);
  for (int64_t letter = 'A'; arrow == std::string::npos && letter <= 'z'; ++letter) {
    if (std::ranges::count(all, letter) == 1) wanted.push_back(letter);
  }
  for (const int64_t label : wanted) {
    require(has(all, label) && std::ranges::count(wanted, label) == 1, "the result of ",
            quote(equation), " has a label twice, or one that no operand has");
  }

  Term result = terms[0];
  for (size_t next = 1; next < terms.size(); ++next) {
    Labels kept = wanted;
    for (size_t later = next + 1; later < terms.size(); ++later) kept = kept + terms[later].labels;
    result = contract(result, terms[next], kept);
  }
  return arranged(summed_to(result, wanted), wanted);
}

}  // namespace tenon::lowering
