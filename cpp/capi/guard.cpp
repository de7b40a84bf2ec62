#include "capi/guard.h"

#include <cerrno>
#include <new>
#include <system_error>

#include "base/memory_budget.h"
#include "capi/log.h"

namespace nnshim::capi {
namespace {

// Never RESOURCE_EXHAUSTED_* or DEAD_OBJECT: Android's shim aborts on those.
ResultCode code_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kInvalid:
    case ErrorKind::kUnsupported:
    case ErrorKind::kLimit: return ANEURALNETWORKS_BAD_DATA;
    case ErrorKind::kState: return ANEURALNETWORKS_BAD_STATE;
    case ErrorKind::kDeadline: return ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT;
    case ErrorKind::kSystem: break;
  }
  return ANEURALNETWORKS_OP_FAILED;
}

int report(const char* function, ResultCode code, const char* reason) noexcept {
  try {
    log(LogLevel::kError, function, ": ", reason);
  } catch (const std::bad_alloc&) {
    return ANEURALNETWORKS_OUT_OF_MEMORY;
  }
  return code;
}

}  // namespace

std::string last_system_error() { return std::generic_category().message(errno); }

int report_exception(const char* function) noexcept {
  try {
    throw;
  } catch (const Refused& refused) {
    return report(function, refused.code(), refused.what());
  } catch (const Error& error) {
    return report(function, code_of(error.kind()), error.what());
  } catch (const OverBudget& refusal) {
    return report(function, ANEURALNETWORKS_OUT_OF_MEMORY, refusal.what());
  } catch (const std::bad_alloc&) {
    return report(function, ANEURALNETWORKS_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& exception) {
    return report(function, ANEURALNETWORKS_OP_FAILED, exception.what());
  } catch (...) {
    return report(function, ANEURALNETWORKS_OP_FAILED, "a callback threw");
  }
}

}  // namespace nnshim::capi
