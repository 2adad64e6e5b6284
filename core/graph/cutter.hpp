// A simplifier that can tell a lowering the value of a symbol. It cuts what it has recorded into
// pieces, each of which ends with a value that was asked for.
#pragma once

#include <functional>

#include "graph/simplifier.hpp"

namespace tenon::core {

/// A run keeps its values in a row of slots: first the inputs, then each piece's outputs in turn.
using Slot = size_t;

struct Piece {
  Graph graph;  ///< empty if there is nothing to compute
  /// The graph's inputs are these slots and then these constants. Counters are passed in this way,
  /// so that the turns of a loop have the same graph.
  std::vector<Slot> reads;
  Tensors constants;
  std::vector<Slot> last_reads;  ///< no later piece needs these

  /// The value that decides how to go on, and the node that wants it. The last piece has none.
  std::optional<Slot> asked;
  std::string asker;
};

class Cutter final : public Simplifier {
 public:
  /// What a piece computes: all that is due, so that the pieces together are the whole model; or
  /// only what the value that was asked for needs.
  enum class Extent { all, needed };
  /// Gives the value that a piece asks for.
  using Answer = std::function<Tensor(Piece)>;

  Cutter(const Graph& model, Extent extent, Answer answer);

  Tensor value_of(const Tensor& symbol) override;

  /// Once the outputs are added: from the slots to the outputs and the updates.
  Piece last_piece();

 private:
  class Writer;
  struct Facts {
    const Record* producer = nullptr;  ///< until it is given to a piece
    size_t position = 0;               ///< of the producer
    Tensor variable;                   ///< if the symbol is its first value
    std::optional<Slot> slot;
    uint64_t settled_references = 0;  ///< from records that no later piece will look at
    Tensor value;                     ///< once it has been asked for
  };

  void catch_up();
  std::vector<const Record*> producers_of(std::span<const Tensor> symbols);
  bool is_live(const Tensor& symbol);
  bool narrows_variable(const Record& record);
  Piece cut(const Tensor& asked);

  std::string source_;
  Extent extent_;
  Answer answer_;
  std::unordered_map<const tn_tensor*, Facts> facts_;
  size_t known_records_ = 0;
  size_t known_variables_ = 0;
  size_t settled_records_ = 0;
  Slot slot_count_ = 0;
};

}  // namespace tenon::core
