#include "graph/cutter.hpp"

#include <map>

#include "arguments.hpp"
#include "tensor/tensor.hpp"

namespace tenon::core {

/// Turns some of the records into a piece.
class Cutter::Writer {
 public:
  Writer(Cutter& cutter, std::span<const Record* const> records, std::span<const Tensor> results)
      : cutter_(cutter) {
    piece_.graph = Graph(cutter.runtime());
    piece_.graph.metadata().set("source", cutter.source_);
    for (const Record* record : records) {
      for (const Tensor& input : record->inputs) read_slot(input);
    }
    for (const Tensor& result : results) read_slot(result);
    for (const Record* record : records) add_node(*record);
  }

  void add_output(const Tensor& tensor) {
    piece_.graph.add_output(cat(piece_.graph.outputs().size()), id_of(tensor));
  }
  void add_update(const Variable& entry) {
    const ValueId variable = id_of(entry.initial);
    piece_.graph.add_update(variable, id_of(entry.latest));
  }

  Piece finish() {
    for (const Tensor* symbol : read_) {
      if (!cutter_.is_live(*symbol)) piece_.last_reads.push_back(*facts(*symbol).slot);
    }
    return std::move(piece_);
  }

 private:
  static ValueType type_of(const Tensor& tensor) { return {tensor.dtype(), true, tensor.shape()}; }
  Facts& facts(const Tensor& symbol) const { return cutter_.facts_[symbol.get()]; }

  void read_slot(const Tensor& tensor) {
    if (!tensor || tensor.is_data() || !facts(tensor).slot || ids_.contains(tensor.get())) return;
    ids_[tensor.get()] = piece_.graph.add_input("", type_of(tensor));
    piece_.reads.push_back(*facts(tensor).slot);
    read_.push_back(&tensor);
  }

  ValueId id_of(const Tensor& tensor) {
    if (!tensor) return TN_NONE;
    const auto [place, is_new] = ids_.try_emplace(tensor.get());
    if (!is_new) return place->second;
    if (tensor.is_data()) return place->second = piece_.graph.add_constant("", tensor);
    auto value = sized<tn_value>();
    value.kind = TN_VALUE_VARIABLE;
    value.tensor = facts(tensor).variable.get();
    check(tn_graph_add_value(piece_.graph.get(), &value, &place->second));
    return place->second;
  }

  // Another plugin's op may have a lowering that reads its constants.
  ValueId operand(const Record& record, const Tensor& tensor) {
    if (!tensor || !tensor.is_data() || tensor.size() != 1 || !is_integer(tensor.dtype()) ||
        std::string_view(record.op->domain) != TN_STANDARD_DOMAIN)
      return id_of(tensor);
    piece_.constants.push_back(lasting(tensor));
    return piece_.graph.add_input("", type_of(tensor));
  }

  void add_node(const Record& record) {
    NodeSpec node{.domain = record.op->domain,
                  .op = record.op->name,
                  .version = Call(&record.call).version(),
                  .name = record.label,
                  .attrs = record.attrs};
    for (const Tensor& input : record.inputs) node.inputs.push_back(operand(record, input));
    for (const Tensor& output : record.outputs)
      node.outputs.push_back(ids_[output.get()] = piece_.graph.add_result("", type_of(output)));
    piece_.graph.add_node(node);
  }

  Cutter& cutter_;
  Piece piece_;
  std::unordered_map<const tn_tensor*, ValueId> ids_;
  std::vector<const Tensor*> read_;  ///< not handles, which would count as uses
};

Cutter::Cutter(const Graph& model, Extent extent, Answer answer)
    : Simplifier(model.runtime(), Rewriting::on),
      source_(model.source()),
      extent_(extent),
      answer_(std::move(answer)) {}

void Cutter::catch_up() {
  for (; slot_count_ < inputs().size(); ++slot_count_)
    facts_[inputs()[slot_count_].tensor.get()].slot = slot_count_;
  for (; known_variables_ < variables().size(); ++known_variables_) {
    const Variable& entry = variables()[known_variables_];
    facts_[entry.initial.get()].variable = entry.variable;
  }
  for (; known_records_ < records().size(); ++known_records_) {
    const Record& record = records()[known_records_];
    for (const Tensor& output : record.outputs) {
      facts_[output.get()].producer = &record;
      facts_[output.get()].position = known_records_;
    }
  }
}

/// The records that these need and that no piece has yet, in their order.
std::vector<const Recorder::Record*> Cutter::producers_of(std::span<const Tensor> symbols) {
  std::map<size_t, const Record*> found;
  for (std::vector pending{symbols}; !pending.empty();) {
    const std::span tensors = pending.back();
    pending.pop_back();
    for (const Tensor& tensor : tensors) {
      if (!tensor || tensor.is_data()) continue;
      const Facts& facts = facts_[tensor.get()];
      if (facts.producer && found.emplace(facts.position, facts.producer).second)
        pending.emplace_back(facts.producer->inputs);
    }
  }
  std::vector<const Record*> ordered;
  ordered.reserve(found.size());
  for (const auto& [position, record] : found) ordered.push_back(record);
  return ordered;
}

// What comes next is not known yet, but it can use only symbols that somebody still holds.
bool Cutter::is_live(const Tensor& symbol) {
  return symbol.get()->references() > facts_[symbol.get()].settled_references;
}

// A 16-bit weight is a cast of a variable, which lowerings look through. Were it handed from piece
// to piece, each run would copy it, and it and its gradient would be rounded.
bool Cutter::narrows_variable(const Record& record) {
  return Call(&record.call).is("cast") && size_of(record.outputs[0].dtype()) == 2 &&
         facts_[record.inputs[0].get()].variable;
}

Piece Cutter::cut(const Tensor& asked) {
  std::vector<const Record*> settled;
  if (extent_ == Extent::needed) {
    settled = producers_of({&asked, 1});
  } else {
    while (settled_records_ < records().size()) settled.push_back(&records()[settled_records_++]);
  }
  std::erase_if(settled, [&](const Record* record) { return narrows_variable(*record); });
  forget_calls();
  for (const Record* record : settled) {
    for (const Tensors* operands : {&record->inputs, &record->outputs}) {
      for (const Tensor& tensor : *operands) {
        if (tensor && !tensor.is_data()) ++facts_[tensor.get()].settled_references;
      }
    }
  }

  Tensors results{asked};
  for (const Record* record : settled) {
    for (const Tensor& output : record->outputs) {
      if (!output.is(asked) && is_live(output)) results.push_back(output);
    }
  }
  Writer writer(*this, producers_of(results), results);
  for (const Tensor& result : results) {
    writer.add_output(result);
    facts_[result.get()].slot = slot_count_++;
  }
  for (const Record* record : settled) {
    for (const Tensor& output : record->outputs) {
      facts_[output.get()].producer = nullptr;
      output.get()->symbol.origin = nullptr;  // a rewrite must not reach back into the piece
    }
  }
  return writer.finish();
}

Tensor Cutter::value_of(const Tensor& symbol) {
  catch_up();
  Facts& facts = facts_[symbol.get()];
  if (facts.value) return facts.value;
  Piece piece = facts.slot ? Piece() : cut(symbol);
  piece.asked = facts.slot;
  piece.asker = or_empty(current_mode(runtime()).label);
  const BuildersAside aside(runtime());
  return facts.value = answer_(std::move(piece));
}

Piece Cutter::last_piece() {
  catch_up();
  Tensors results;
  for (const Port& output : outputs()) results.push_back(output.tensor);
  std::vector<const Variable*> updated;
  for (const Variable& entry : variables()) {
    if (entry.latest.is(entry.initial)) continue;
    updated.push_back(&entry);
    results.push_back(entry.latest);
  }
  Writer writer(*this, producers_of(results), results);
  for (const Port& output : outputs()) writer.add_output(output.tensor);
  for (const Variable* entry : updated) writer.add_update(*entry);
  return writer.finish();
}

}  // namespace tenon::core
