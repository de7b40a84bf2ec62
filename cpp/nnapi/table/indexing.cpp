// Signatures of the operations that look up, sample, or make a tensor from a shape.
#include "nnapi/table/table.h"

namespace nnshim::nnapi::table {
namespace {

Choice as_rank(OperandCode /*data*/) { return {OperandCode::kInt32, {}, kI32}; }

void add_lookups(Table& table) {
  const List same = {same_output()};
  const Spec indices = tensor("indices", as_index);
  const Spec lookups = tensor("lookups", as_index).ranks(1, 1, Phase::kCompiling);
  table.add(Op::kGather, "GATHER", 3, Takes(kFloat | kQuant8 | kI32).beyond(kAny))
      .form({data(), axis(), indices.ranks(1, kMaxRank), integer("batch_dims").defaults_to(0).trailing(kNoLevel)},
            same);
  table.add(Op::kGatherNd, "GATHER_ND", kNoLevel, Takes(kAny)).form({data(), indices}, same);
  table.add(Op::kScatterNd, "SCATTER_ND", kNoLevel, Takes(kAny))
      .form({indices, data("updates"), integers("shape"), flag("replaces").trailing(kNoLevel)}, same);
  for (const auto& [code, name] :
       {std::pair{Op::kSegmentMax, "SEGMENT_MAX"}, std::pair{Op::kSegmentMin, "SEGMENT_MIN"},
        std::pair{Op::kSegmentProd, "SEGMENT_PROD"}, std::pair{Op::kSegmentSum, "SEGMENT_SUM"}}) {
    table.add(code, name, kNoLevel, Takes(kFloat | kInteger))
        .form({data(), tensor("segment_ids", as_index), integer("segments")}, same);
  }
  table.add(Op::kUnique, "UNIQUE", kNoLevel, Takes(kNumber)).form({data()}, {same_output(), indices});
  table.add(Op::kWhere, "WHERE", kNoLevel, Takes(kAny)).form({data()}, {output(one_of<kI32, kI64>)});
  table
      .add(Op::kEmbeddingLookup, "EMBEDDING_LOOKUP", 1,
           Takes(kF32).since(3, {kI32, kU8}).since(4, {kF16, kI8}).beyond(kAny))
      .form({lookups, data("values").ranks(2, kMaxRank, Phase::kCompiling)}, same);
  table.add(Op::kHashtableLookup, "HASHTABLE_LOOKUP", 1, Takes({kF32, kI32, kU8}))
      .form({tensor("lookups", one_of<kI32>), tensor("keys", one_of<kI32>), data("values")},
            {same_output(), tensor("hits", one_of<kU8>)});
}

void add_samplers(Table& table) {
  table.add(Op::kLshProjection, "LSH_PROJECTION", 1, Takes(kFloat))
      .form({data("hash"), tensor("input", one_of<kI32, kF32, kF16, kU8>), tensor("weight").omittable(),
             integer("projection_type")},
            {output(one_of<kI32>)});
  table.add(Op::kRandomMultinomial, "RANDOM_MULTINOMIAL", 3, Takes(kFloat))
      .form({data("logits"), integer("samples"), Spec("seeds", Kind::kIntegers, one_of<kI32>)}, {output(one_of<kI32>)});
}

void add_makers(Table& table) {
  table.add(Op::kFill, "FILL", 4, Takes(kFloat | kI32).beyond(kAny))
      .form({integers("shape"), Spec("value", Kind::kReal, as_element)}, {output().decides_types()});
  table.add(Op::kRange, "RANGE", kNoLevel, Takes(kInteger | kF32))
      .form({data("start"), tensor("limit"), tensor("delta")}, {output()});
  table.add(Op::kRank, "RANK", 4, Takes(kAny | kPerChannel)).form({data()}, {Spec("output", Kind::kInteger, as_rank)});
  table.add(Op::kShape, "SHAPE", kNoLevel, Takes(kAny | kPerChannel)).form({data()}, {output(one_of<kI32, kI64>)});
}

}  // namespace

void add_indexing(Table& table) {
  add_lookups(table);
  add_samplers(table);
  add_makers(table);
}

}  // namespace nnshim::nnapi::table
