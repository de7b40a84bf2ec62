// The calls that name a vendor extension. nnshim has none, so each checks its arguments and then refuses.

#include "capi/compilation.h"
#include "capi/execution.h"
#include "capi/guard.h"
#include "capi/model.h"
#include "capi/sl_functions.h"

using namespace nnshim;
using namespace nnshim::capi;

namespace {

[[noreturn]] void no_such_extension(const auto& extension) {
  fail(ErrorKind::kInvalid, "there is no vendor extension ", extension);
}

int get_extension_type(const ANeuralNetworksModel* model, const char* extension, const int32_t* type,
                       const char* function = __builtin_FUNCTION()) {
  return guard(
      [&] {
        need(model, "model");
        need(type, "type");
        no_such_extension(&need(extension, "extension"));
      },
      function);
}

// `owner` is a compilation's or an execution's handle.
int add_attribute(const auto* owner, const char* extension, const void* data, size_t length,
                  const char* function = __builtin_FUNCTION()) {
  return guard(
      [&] {
        need(extension, "extension");
        need_array(data, length, "data");
        need(owner, "the handle").shared->require_unstarted();
        no_such_extension(extension);
      },
      function);
}

}  // namespace

int ANeuralNetworksModel_getExtensionOperandType(ANeuralNetworksModel* model, const char* extension, uint16_t /*code*/,
                                                 int32_t* type) {
  return get_extension_type(model, extension, type);
}

int ANeuralNetworksModel_getExtensionOperationType(ANeuralNetworksModel* model, const char* extension,
                                                   uint16_t /*code*/, ANeuralNetworksOperationType* type) {
  return get_extension_type(model, extension, type);
}

int ANeuralNetworksModel_setOperandExtensionData(ANeuralNetworksModel* model, int32_t index, const void* data,
                                                 size_t length) {
  return guard([&] {
    need_array(data, length, "data");
    need(model, "model").editable();
    fail(ErrorKind::kInvalid, "operand ", index, " is not of an extension's type");
  });
}

int ANeuralNetworksCompilation_addExtensionAttribute(ANeuralNetworksCompilation* compilation, const char* extension,
                                                     uint16_t /*code*/, const void* data, size_t length) {
  return add_attribute(compilation, extension, data, length);
}

int ANeuralNetworksExecution_addExtensionAttribute(ANeuralNetworksExecution* execution, const char* extension,
                                                   uint16_t /*code*/, const void* data, size_t length) {
  return add_attribute(execution, extension, data, length);
}

int SL_ANeuralNetworksDevice_getVendorExtensionName(const ANeuralNetworksDevice* device, uint32_t index,
                                                    const char** name) {
  return guard([&] {
    need(name, "name") = nullptr;
    need(device, "device");
    no_such_extension(index);
  });
}

int SL_ANeuralNetworksDevice_forEachVendorExtensionOperandTypeInformation(const ANeuralNetworksDevice* device,
                                                                          uint32_t index, void* /*context*/,
                                                                          void (*callback)(ExtensionOperandType,
                                                                                           void*)) {
  return guard([&] {
    need(device, "device");
    need(callback, "callback");
    no_such_extension(index);
  });
}
