// The cells of the recurrent layers, and the choice among them.
#include <algorithm>

#include "backends/cpu/recurrent/recurrence.h"
#include "backends/cpu/select.h"
#include "backends/shared/integer_lstm.h"
#include "kernels/fixed_point_constants.h"
#include "kernels/float_lstm.h"

namespace nnshim::cpu {
namespace {

using namespace lstm;
using namespace recurrent;
using kernels::Squash;

// The scratch rows: one for each gate, and then this one.
constexpr int kSpareRow = 4;

Squash squash_of(CellActivation activation) {
  const Activation layer = as_layer(activation);
  switch (layer.function) {
    case ActivationFunction::kTanh: return {Squash::Function::kTanh};
    case ActivationFunction::kSigmoid: return {Squash::Function::kSigmoid};
    case ActivationFunction::kRelu: return {.range = {.low = 0}};
    case ActivationFunction::kBoundedRelu: return {.range = {layer.b, layer.a}};
    default: return {};
  }
}

kernels::Range range_of(float clip) { return clip > 0 ? kernels::Range{-clip, clip} : kernels::Range{}; }

class RnnCell final : public Cell {
 public:
  RnnCell(const SequenceRnn& layer, const Site& site)
      : kernels_(site.kernels<kernels::FloatLstmKernels>()),
        squash_(squash_of(layer.activation)),
        units_(site.output().shape[1]) {}

  void step(const Turn& turn) const override {
    kernels_.add_terms({turn.from_input<float>(0), turn.from_state<float>(0)}, squash_,
                       reinterpret_cast<float*>(turn.hidden), units_);
  }

 private:
  const kernels::FloatLstmKernels& kernels_;
  Squash squash_;
  size_t units_;
};

// An LSTM's step, for a cell state and gates of type T. The cell state is kept in its output.
template <class T>
class LstmCell : public Cell {
 public:
  LstmCell(const LstmFeatures& features, const Site& site)
      : features_(features),
        units_(site.input(kCellState).shape[1]),
        cell_elements_(site.input(kCellState).elements()),
        cell_output_(site.output_count() - 2) {}

  void begin(const KernelContext& context) const override {
    std::copy_n(context.input<T>(kCellState), cell_elements_, context.output<T>(cell_output_));
  }

  void step(const Turn& turn) const final {
    T* cell = turn.context.output<T>(cell_output_) + turn.batch * units_;
    const auto gate = [&](Gate which) {
      const T* peephole =
          features_.uses(peephole_weights(which)) ? turn.context.input<T>(peephole_weights(which)) : nullptr;
      open(turn, which, peephole, cell, turn.scratch_row<T>(which));
      return turn.scratch_row<T>(which);
    };
    T* next_cell = turn.scratch_row<T>(kSpareRow);
    update(features_.cifg ? nullptr : gate(kInputGate), gate(kForgetGate), gate(kCellGate), cell, next_cell);
    std::copy_n(next_cell, units_, cell);
    reveal(turn, gate(kOutputGate), cell);
  }

 protected:
  const LstmFeatures& features() const { return features_; }
  size_t units() const { return units_; }

 private:
  // These two may use the spare row.
  virtual void open(const Turn& turn, Gate which, const T* peephole, const T* cell, T* gate) const = 0;
  virtual void reveal(const Turn& turn, const T* gate, const T* cell) const = 0;
  virtual void update(const T* admit, const T* forget, const T* candidate, const T* cell, T* next_cell) const = 0;

  LstmFeatures features_;
  size_t units_;
  size_t cell_elements_;
  size_t cell_output_;
};

class FloatCell final : public LstmCell<float> {
 public:
  FloatCell(const Lstm& layer, const Site& site)
      : LstmCell(layer.features, site),
        kernels_(site.kernels<kernels::FloatLstmKernels>()),
        squash_(squash_of(layer.activation)),
        cell_range_(range_of(layer.cell_clip)),
        output_range_(range_of(layer.projection_clip)),
        scratch_output_elements_(site.layer().as<Lstm>() != nullptr ? site.output().elements() : 0) {}

  void begin(const KernelContext& context) const override {
    LstmCell::begin(context);
    std::fill_n(context.output<float>(), scratch_output_elements_, 0.0F);
  }

  void finish_projection(const void* sums, std::byte* state, size_t count) const override {
    const auto* floats = static_cast<const float*>(sums);
    std::transform(floats, floats + count, reinterpret_cast<float*>(state),
                   [range = output_range_](float sum) { return std::clamp(sum, range.low, range.high); });
  }

 private:
  void open(const Turn& turn, Gate which, const float* peephole, const float* cell, float* gate) const override {
    const kernels::FloatGateTerms terms = {turn.from_input<float>(which), turn.from_state<float>(which), peephole,
                                           cell};
    const Squash squash = which == kCellGate ? squash_ : Squash{Squash::Function::kSigmoid};
    if (!features().layer_norm) return kernels_.add_terms(terms, squash, gate, units());
    auto* sums = turn.scratch_row<float>(kSpareRow);
    kernels_.add_terms(terms, {}, sums, units());
    kernels_.normalize(sums, turn.context.input<float>(norm_weights(which)), turn.context.input<float>(bias(which)),
                       kNormEpsilon, squash, gate, units());
  }

  void update(const float* admit, const float* forget, const float* candidate, const float* cell,
              float* next_cell) const override {
    kernels_.update_cell(admit, forget, candidate, cell, cell_range_, next_cell, units());
  }

  void reveal(const Turn& turn, const float* gate, const float* cell) const override {
    kernels_.reveal(gate, cell, squash_, reinterpret_cast<float*>(turn.hidden), units());
  }

  const kernels::FloatLstmKernels& kernels_;
  Squash squash_;
  kernels::Range cell_range_;
  kernels::Range output_range_;
  size_t scratch_output_elements_;
};

class IntegerCell final : public LstmCell<int16_t> {
 public:
  IntegerCell(const IntegerLstm& lstm, const Site& site)
      : LstmCell(lstm.features, site), kernels_(site.kernels<kernels::IntegerLstmKernels>()), lstm_(lstm) {}

  void finish_projection(const void* sums, std::byte* state, size_t count) const override {
    kernels_.requantize({static_cast<const int32_t*>(sums), lstm_.projection}, lstm_.output_zero_point,
                        {lstm_.output_low, lstm_.output_high}, reinterpret_cast<int8_t*>(state), count);
  }

 private:
  void open(const Turn& turn, Gate which, const int16_t* peephole, const int16_t* cell, int16_t* gate) const override {
    const IntegerLstm::Gate& scales = lstm_.gates[which];
    auto* sums = turn.scratch_row<int16_t>(kSpareRow);
    kernels_.add_terms({{turn.from_input<int32_t>(which), scales.input},
                        {turn.from_state<int32_t>(which), scales.recurrent},
                        peephole,
                        scales.peephole,
                        cell},
                       sums, units());
    if (features().layer_norm) {
      scales.normalize({sums, units()}, turn.context.input<int16_t>(norm_weights(which)),
                       turn.context.input<int32_t>(bias(which)));
    }
    (which == kCellGate ? kernels_.tanh : kernels_.logistic)(sums, kernels::q15::kGateIntegerBits, gate, units());
  }

  void update(const int16_t* admit, const int16_t* forget, const int16_t* candidate, const int16_t* cell,
              int16_t* next_cell) const override {
    kernels_.update_cell(admit, forget, candidate, cell, lstm_.cell_integer_bits, {lstm_.cell_low, lstm_.cell_high},
                         next_cell, units());
  }

  void reveal(const Turn& turn, const int16_t* gate, const int16_t* cell) const override {
    auto* squashed = turn.scratch_row<int16_t>(kSpareRow);
    kernels_.tanh(cell, lstm_.cell_integer_bits, squashed, units());
    kernels_.multiply(gate, squashed, lstm_.hidden, lstm_.hidden_zero_point, reinterpret_cast<int8_t*>(turn.hidden),
                      units());
  }

  const kernels::IntegerLstmKernels& kernels_;
  IntegerLstm lstm_;
};

// The last three outputs of every LSTM here are the output state, the cell state and the output.
Roles lstm_roles(const Site& site, const LstmFeatures& features, bool time_major) {
  const auto place = [&](size_t input) { return site.has_input(input) ? static_cast<int>(input) : kNone; };
  Roles roles = {.time_major = time_major,
                 .projection = {place(kProjectionWeights), place(kProjectionBias)},
                 .state_input = kOutputState,
                 .state_output = site.output_count() - 3,
                 .sequence_output = site.output_count() - 1};
  for (const Gate gate : kGates) {
    // With layer norm, the bias comes after it.
    roles.gates.push_back({{place(input_weights(gate)), features.layer_norm ? kNone : place(bias(gate))},
                           {place(recurrent_weights(gate))}});
  }
  return roles;
}

Choice if_all_floats(const Site& site, Choice choice) {
  for (size_t i = 0; i < site.input_count(); ++i) {
    if (site.has_input(i) && site.input(i).dtype != DType::kFloat32)
      return decline("no kernel for ", site.input(i), " as input ", i);
  }
  for (size_t i = 0; i < site.output_count(); ++i) {
    if (site.output(i).dtype != DType::kFloat32) return decline("no kernel for ", site.output(i), " as output ", i);
  }
  return choice;
}

Choice choose(const UnidirectionalSequenceLstm& layer, const Site& site) {
  return if_all_floats(site, recur(lstm_roles(site, layer.cell.features, layer.time_major),
                                   std::make_shared<FloatCell>(layer.cell, site)));
}

Choice choose(const SequenceQLstm& layer, const Site& site) {
  const std::array dtypes = {site.output(0).dtype, site.output(1).dtype, site.output(2).dtype};
  if (dtypes != std::array{DType::kQInt8, DType::kQSymm16, DType::kQInt8})
    return decline("no kernel for outputs of ", dtypes);
  Roles roles = lstm_roles(site, layer.cell.features, layer.time_major);
  const IntegerLstm lstm = IntegerLstm::of(layer.cell, site);
  roles.hidden_zero_point = lstm.hidden_zero_point;
  return recur(std::move(roles), std::make_shared<IntegerCell>(lstm, site));
}

Choice choose(const Lstm& layer, const Site& site) { return choose(UnidirectionalSequenceLstm{layer}, site); }
Choice choose(const QLstm& layer, const Site& site) { return choose(SequenceQLstm{layer}, site); }

Choice choose(const SequenceRnn& layer, const Site& site) {
  const Roles roles = {.time_major = layer.time_major,
                       .gates = {{{SequenceRnn::kWeights, SequenceRnn::kBias}, {SequenceRnn::kRecurrentWeights}}},
                       .state_input = SequenceRnn::kState,
                       .state_output = 0,
                       .sequence_output = 1};
  return if_all_floats(site, recur(roles, std::make_shared<RnnCell>(layer, site)));
}

}  // namespace

std::optional<Choice> select_recurrent(const Site& site) {
  std::optional<Choice> choice;
  site.layer().visit(Family<Lstm, UnidirectionalSequenceLstm, QLstm, SequenceQLstm, SequenceRnn>{},
                     [&](const auto& layer) { choice = choose(layer, site); });
  return choice;
}

}  // namespace nnshim::cpu
