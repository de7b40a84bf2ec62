// Signatures of the recurrent operations.
#include "nnapi/table/table.h"

namespace nnshim::nnapi::table {
namespace {

// The weights of an LSTM cell, in NNAPI's order.
using CellNames = std::array<std::string_view, 17>;
// One for each gate: input, forget, cell, output.
using GateNames = std::array<std::string_view, 4>;

#define NNSHIM_GATES(before, after) \
  before "input" after, before "forget" after, before "cell" after, before "output" after
#define NNSHIM_CELL(prefix)                                                                             \
  NNSHIM_GATES(prefix "input_to_", "_weights"), NNSHIM_GATES(prefix "recurrent_to_", "_weights"),       \
      prefix "cell_to_input_weights", prefix "cell_to_forget_weights", prefix "cell_to_output_weights", \
      NNSHIM_GATES(prefix, "_gate_bias"), prefix "projection_weights", prefix "projection_bias"
constexpr CellNames kCell = {NNSHIM_CELL("")};
constexpr CellNames kForwardCell = {NNSHIM_CELL("fw_")};
constexpr CellNames kBackwardCell = {NNSHIM_CELL("bw_")};
constexpr GateNames kNorms = {NNSHIM_GATES("", "_norm_weights")};
constexpr GateNames kForwardNorms = {NNSHIM_GATES("fw_", "_norm_weights")};
constexpr GateNames kBackwardNorms = {NNSHIM_GATES("bw_", "_norm_weights")};
constexpr GateNames kForwardAux = {NNSHIM_GATES("fw_aux_to_", "_weights")};
constexpr GateNames kBackwardAux = {NNSHIM_GATES("bw_aux_to_", "_weights")};
#undef NNSHIM_CELL
#undef NNSHIM_GATES

// A list of the four gates' tensors from `names`. Without the input gate's, it is coupled to the forget gate.
List gates(const std::string_view* names, Typing typing, bool may_couple = true) {
  const Spec first = tensor(names[0], typing);
  return {may_couple ? first.omittable() : first, tensor(names[1], typing), tensor(names[2], typing),
          tensor(names[3], typing)};
}

List omittable_gates(const GateNames& names, Typing typing = as_data) {
  const auto gate = [&](size_t index) { return tensor(names[index], typing).omittable(); };
  return {gate(0), gate(1), gate(2), gate(3)};
}

List cell(const CellNames& names, Typing matrix = as_data, Typing peephole = as_data, Typing bias = as_data) {
  const auto extra = [&](size_t index, Typing typing) { return tensor(names[index], typing).omittable(); };
  return gates(&names[0], matrix) + gates(&names[4], matrix) +
         List{extra(8, peephole), extra(9, peephole), extra(10, peephole)} + gates(&names[11], bias) +
         List{extra(15, matrix), extra(16, bias)};
}

// TFLite's int8 weights are symmetric, but do not say so in their type.
Choice as_symmetric(OperandCode /*data*/) { return {kSymm8, {}, kI8}; }

void add_float_lstms(Table& table) {
  const List states = {tensor("output_state"), tensor("cell_state")};
  const List options = {activation().defaults_to(4), real("cell_clip").defaults_to(0),
                        real("projection_clip").defaults_to(0)};
  const List step = List{data()} + cell(kCell) + states + options;
  const auto norm = [](size_t gate) { return tensor(kNorms[gate]).omittable(); };
  table.add(Op::kLstm, "LSTM", 1, Takes(kFloat))
      .form(step + List{norm(0).trailing(3), norm(1), norm(2), norm(3)},
            List{tensor("scratch")} + states + List{output()});
  table.add(Op::kUnidirectionalSequenceLstm, "UNIDIRECTIONAL_SEQUENCE_LSTM", 3, Takes(kFloat))
      .form(step + List{flag("time_major")} + omittable_gates(kNorms),
            {output(), tensor("output_state").trailing(4), tensor("cell_state")});

  const Spec first_state = tensor("fw_output_state");
  const List other_states = {tensor("fw_cell_state"), tensor("bw_output_state"), tensor("bw_cell_state")};
  const List inputs = List{data()} + cell(kForwardCell) + cell(kBackwardCell) + List{first_state} + other_states +
                      List{tensor("aux_input").omittable()} + omittable_gates(kForwardAux) +
                      omittable_gates(kBackwardAux) + options + List{flag("merge_outputs"), flag("time_major")} +
                      omittable_gates(kForwardNorms) + omittable_gates(kBackwardNorms);
  const List last_states = List{first_state.trailing(4)} + other_states;
  table.add(Op::kBidirectionalSequenceLstm, "BIDIRECTIONAL_SEQUENCE_LSTM", 3, Takes(kFloat))
      .form("separate outputs", inputs, List{tensor("fw_output"), tensor("bw_output")} + last_states)
      .form("merged outputs", inputs, List{output()} + last_states);
}

void add_quantized_lstms(Table& table) {
  const Spec cell_state = tensor("cell_state", one_of<kSymm16>);
  table.add(Op::kQuantized16bitLstm, "QUANTIZED_16BIT_LSTM", 3, Takes(kU8))
      .form(List{data()} + gates(&kCell[0], as_data, false) + gates(&kCell[4], as_data, false) +
                gates(&kCell[11], one_of<kI32>, false) + List{cell_state, tensor("output_state")},
            {cell_state, output()});

  const List states = {tensor("output_state"), cell_state};
  const List inputs = List{data()} + cell(kCell, as_symmetric, one_of<kSymm16>, one_of<kI32>) + states +
                      omittable_gates(kNorms, one_of<kSymm16>) +
                      List{real("cell_clip").defaults_to(0), real("projection_clip").defaults_to(0),
                           real("input_intermediate_scale"), real("forget_intermediate_scale"),
                           real("cell_intermediate_scale"),  real("output_intermediate_scale"),
                           integer("hidden_zero_point"),     real("hidden_scale")};
  table.add(Op::kQuantizedLstm, "QUANTIZED_LSTM", 4, Takes(kI8)).form(inputs, states + List{output()});
  table.add(Op::kQuantizedSequenceLstm, "QUANTIZED_SEQUENCE_LSTM", kNoLevel, Takes(kI8))
      .form(inputs + List{flag("time_major")}, states + List{output()});
}

void add_rnns(Table& table) {
  const Spec state = tensor("hidden_state");
  const List step = {data(), tensor("weights"), tensor("recurrent_weights"), tensor("bias"), state, activation()};
  table.add(Op::kRnn, "RNN", 1, Takes(kFloat)).form(step, {state, output()});
  table.add(Op::kUnidirectionalSequenceRnn, "UNIDIRECTIONAL_SEQUENCE_RNN", 3, Takes(kFloat))
      .form(step + List{Spec("time_major", Kind::kFlag, one_of<OperandCode::kInt32>).defaults_to(0)},
            {output(), state.trailing(4)});

  const Spec forward_state = tensor("fw_hidden_state");
  const Spec backward_state = tensor("bw_hidden_state");
  const List inputs =
      List{data(), tensor("fw_weights"), tensor("fw_recurrent_weights"), tensor("fw_bias"), forward_state} +
      List{tensor("bw_weights"), tensor("bw_recurrent_weights"), tensor("bw_bias"), backward_state} +
      List{tensor("aux_input").omittable(), tensor("fw_aux_weights").omittable(),
           tensor("bw_aux_weights").omittable()} +
      List{activation(), flag("time_major"), flag("merge_outputs")};
  table.add(Op::kBidirectionalSequenceRnn, "BIDIRECTIONAL_SEQUENCE_RNN", 3, Takes(kFloat))
      .form("separate outputs", inputs,
            {tensor("fw_output"), tensor("bw_output"), forward_state.trailing(4), backward_state})
      .form("merged outputs", inputs, {output(), forward_state.trailing(4), backward_state});

  table.add(Op::kSvdf, "SVDF", 1, Takes(kFloat))
      .form({data(), tensor("feature_weights"), tensor("time_weights"), tensor("bias").omittable(), tensor("state"),
             integer("rank"), activation()},
            {tensor("state"), output()});
}

}  // namespace

void add_recurrent(Table& table) {
  add_float_lstms(table);
  add_quantized_lstms(table);
  add_rnns(table);
}

}  // namespace nnshim::nnapi::table
