#include "base/error.h"

namespace nnshim {

Error Error::within(const std::string& context) const {
  Error error(kind_, str(context, ": ", what()));
  error.context_size_ = context.size();
  return error;
}

void throw_error(ErrorKind kind, std::initializer_list<Piece> message) { throw Error(kind, concatenate(message)); }

}  // namespace nnshim
