// What the shaders that only move elements share. Elements travel as bits, unless the result stores them otherwise.
#include "tensors.glsl"

OPTION(0, kMovesQuads);  // each quad of the result is a quad of a source
OPTION(1, kConverts);    // a bit for each slot

#define AS_RESULT(s, lanes) ((kConverts >> s & 1) != 0 ? encode(reals##s(words_of(kFormat##s, lanes))) : (lanes))
// The result's lanes for the source's quad that starts at an element, or four times that element.
#define FETCH(s, index) \
  AS_RESULT(s, kMovesQuads != 0 ? lanes_of(kFormat##s, words##s((index) >> 2)) : uvec4(element##s(index)))
