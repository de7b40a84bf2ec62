// Collects the roles and the dimensions of a memory that the library is to allocate.

#include "capi/compilation.h"
#include "capi/guard.h"
#include "capi/memory.h"

using namespace nnshim;
using namespace nnshim::capi;

struct ANeuralNetworksMemoryDesc {
  Domain domain;  // of its type, only the shape counts until there is a role
  bool finished = false;

  Domain& editable() {
    require_state(!finished, "the description is finished");
    return domain;
  }
};

namespace {

void add_role(ANeuralNetworksMemoryDesc* desc, const ANeuralNetworksCompilation* handle, Side side, uint32_t index,
              float frequency) {
  const Compilation& compilation = *need(handle, "compilation").shared;
  Domain& domain = need(desc, "desc").editable();
  require(compilation.is_ready(), "the compilation is not finished");
  require(frequency > 0 && frequency <= 1, "frequency ", frequency, " is not in (0, 1]");
  nnapi::OperandType type = compilation.type_of(side, index);
  require(domain.roles.empty() || same_elements(type, domain.type), side, " ", index, " is ", type,
          ", but earlier roles are ", domain.type);
  type.shape = merge(domain.type.shape, type.shape);
  require(domain.roles.insert({compilation.id(), side, index}).second, side, " ", index, " is a role already");
  domain.type = type;
}

}  // namespace

int ANeuralNetworksMemoryDesc_create(ANeuralNetworksMemoryDesc** desc) {
  return create(desc, [] { return ANeuralNetworksMemoryDesc(); });
}

void ANeuralNetworksMemoryDesc_free(ANeuralNetworksMemoryDesc* desc) { delete desc; }

int ANeuralNetworksMemoryDesc_addInputRole(ANeuralNetworksMemoryDesc* desc,
                                           const ANeuralNetworksCompilation* compilation, uint32_t index,
                                           float frequency) {
  return guard([&] { add_role(desc, compilation, Side::kInput, index, frequency); });
}

int ANeuralNetworksMemoryDesc_addOutputRole(ANeuralNetworksMemoryDesc* desc,
                                            const ANeuralNetworksCompilation* compilation, uint32_t index,
                                            float frequency) {
  return guard([&] { add_role(desc, compilation, Side::kOutput, index, frequency); });
}

int ANeuralNetworksMemoryDesc_setDimensions(ANeuralNetworksMemoryDesc* desc, uint32_t rank,
                                            const uint32_t* dimensions) {
  return guard([&] {
    need_array(dimensions, rank, "dimensions");
    nnapi::OperandType& type = need(desc, "desc").editable().type;
    type.shape = merge(type.shape, read_shape({dimensions, rank}));
  });
}

int ANeuralNetworksMemoryDesc_finish(ANeuralNetworksMemoryDesc* desc) {
  return guard([&] {
    require(!need(desc, "desc").editable().roles.empty(), "the description has no role");
    desc->finished = true;
  });
}

int ANeuralNetworksMemory_createFromDesc(const ANeuralNetworksMemoryDesc* desc, ANeuralNetworksMemory** memory) {
  return create(memory, [&] {
    require_state(need(desc, "desc").finished, "the description is not finished");
    return ANeuralNetworksMemory{std::make_shared<Memory>(desc->domain)};
  });
}
