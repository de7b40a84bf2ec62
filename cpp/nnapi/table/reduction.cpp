// Signatures of the operations that reduce, rank or normalize along axes.
#include "nnapi/table/table.h"

namespace nnshim::nnapi::table {
namespace {

template <int... kFirstRanks>
void check_early_rank(Judge& judge) {
  const Placed input = judge.input(0);
  if (!input.rank() || *input.rank() > 4 || ((input.rank() == kFirstRanks) || ...)) return;
  judge.note("early-rank", 3, [&] {
    return finding(input, str("rank ", *input.rank()),
                   str("before feature level 3, ", judge.name(), " takes rank ", either({str(kFirstRanks)...})),
                   "add dimensions of size 1");
  });
}

// NNAPI gives shape [1] where TFLite gives a scalar, so TFLite's delegate keeps such an operator for itself.
Spec reduced(const Spec& result) { return result.ranks(1, kMaxRank); }

// TFLite also gives 16-bit probabilities for 8-bit logits.
Choice as_probability(OperandCode data) { return {data, {}, kQuant8.has(data) ? CodeSet{kSymm16, kU16} : CodeSet{}}; }

void add_reducers(Table& table) {
  const List inputs = {data4(), integers("axes"), flag("keep_dims")};
  const List result = {reduced(same_output())};
  const Takes ordered = Takes(kFloat | kQuant8).beyond(kNumber);
  const Takes floats = Takes(kFloat).beyond(kNumber);
  const Spec integer_flag = Spec("keep_dims", Kind::kFlag, one_of<OperandCode::kInt32>).defaults_to(0);
  table.add(Op::kMean, "MEAN", 2, ordered).form({data4(), integers("axes"), integer_flag}, result);
  table.add(Op::kReduceMax, "REDUCE_MAX", 3, ordered).form(inputs, result);
  table.add(Op::kReduceMin, "REDUCE_MIN", 3, ordered).form(inputs, result);
  table.add(Op::kReduceSum, "REDUCE_SUM", 3, floats).form(inputs, {reduced(output())});
  table.add(Op::kReduceProd, "REDUCE_PROD", 3, floats).form(inputs, {reduced(output())});
  table.add(Op::kReduceAll, "REDUCE_ALL", 3, Takes(kBool8)).form(inputs, result);
  table.add(Op::kReduceAny, "REDUCE_ANY", 3, Takes(kBool8)).form(inputs, result);
}

void add_rankers(Table& table) {
  const Takes ordered = Takes(kFloat | kQuant8 | kI32).beyond(kAny);
  table.add(Op::kArgmax, "ARGMAX", 3, ordered).form({data(), axis()}, {output(as_index)});
  table.add(Op::kArgmin, "ARGMIN", 3, ordered).form({data(), axis()}, {output(as_index)});
  table.add(Op::kCumsum, "CUMSUM", kNoLevel, Takes(kFloat | kInteger))
      .form({data(), axis(), flag("exclusive"), flag("reverse")}, {output()});
  table.add(Op::kTopkV2, "TOPK_V2", 3, ordered.beyond(kNumber))
      .form({data(), integer("k"), flag("stable").trailing(kNoLevel).breaks_ties()},
            {tensor("values").quantized(Quantization::kAsData), tensor("indices", as_index)});
}

void add_normalizers(Table& table) {
  const Takes floats = Takes(kFloat).beyond(kReal);
  const Spec last_axis = axis().defaults_to(-1);
  const Spec beta = real("beta").defaults_to(1);
  table.add(Op::kSoftmax, "SOFTMAX", 1, Takes(kFloat | kQuant8).beyond(kReal))
      .form({data4(), beta, last_axis.trailing(3)}, {output(as_probability).quantized(Quantization::kZeroToOne)})
      .rule(check_early_rank<2, 4>);
  table.add(Op::kLogSoftmax, "LOG_SOFTMAX", 3, floats).form({data(), beta, last_axis}, {output()});
  table.add(Op::kL2Normalization, "L2_NORMALIZATION", 1, Takes(kFloat | kI8).since(3, kU8).beyond(kReal))
      .form({data4(), last_axis.trailing(3)}, {output().quantized(Quantization::kMinusOneToOne)})
      .rule(check_early_rank<4>);
  table.add(Op::kLocalResponseNormalization, "LOCAL_RESPONSE_NORMALIZATION", 1, floats)
      .form({data4(), integer("radius"), real("bias"), real("alpha"), real("beta"), last_axis.trailing(3)}, {output()})
      .rule(check_early_rank<4>);
  table.add(Op::kInstanceNormalization, "INSTANCE_NORMALIZATION", 3, floats)
      .form({image(), real("gamma").defaults_to(1), real("beta").defaults_to(0), real("epsilon"), nchw()}, {output()});
}

}  // namespace

void add_reduction(Table& table) {
  add_reducers(table);
  add_rankers(table);
  add_normalizers(table);
}

}  // namespace nnshim::nnapi::table
