#include "base/error.h"

namespace nnshim {

void throw_error(ErrorKind kind, std::initializer_list<Piece> message) { throw Error(kind, concatenate(message)); }

}  // namespace nnshim
