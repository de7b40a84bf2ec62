// A task is a line of quads, which a team walks together.
#include "epilogue.glsl"
#include "team.glsl"

PARAMETERS(LinesInfo);
OPTION(1, kAlongRow);

#define EACH_QUAD(i) for (int i = team_member(); i < own.quads; i += kTeamSize)

int quad_at(int i) { return (team_task() / own.inner * own.quads + i) * own.inner + team_task() % own.inner; }

// Adds the terms of the line's quad `i` to a member's share, but for those in spare lanes.
void gather(int how, inout vec4 share, int i, vec4 terms) {
  if (kAlongRow != 0) terms = mix(vec4(identity(how)), terms, lessThan(4 * i + kLanes, ivec4(own.width)));
  share = fold(how, share, terms);
}

vec4 total(int how, vec4 share) {
  vec4 all = team_fold(how, share);
  if (kAlongRow == 0) return all;
  all = fold(how, all, all.zwxy);
  return fold(how, all, all.yxwz).xxxx;
}

// Sets `result` to the fold of `terms` over the line, where `terms` is in the quad's index i, or its elements X.
#define X load1(quad_at(i))
#define FOLD_LINE(result, how, terms)          \
  {                                            \
    vec4 share = vec4(identity(how));          \
    EACH_QUAD(i) gather(how, share, i, terms); \
    result = total(how, share);                \
  }
