// Lets a team of neighbouring invocations share one task that is too long, or one of too few, for an invocation alone.
layout(constant_id = kTeamSizeId) const int kTeamSize = 1;

shared vec4 shares[gl_WorkGroupSize.x];

int team_member() { return int(gl_LocalInvocationID.x) % kTeamSize; }
// Invocations past the last task repeat it, since all must reach the barriers.
int team_task() { return min(invocation() / kTeamSize, given.tasks - 1); }
bool team_is_spare() { return invocation() / kTeamSize >= given.tasks; }

// Gives every member the fold of all their values.
vec4 team_fold(int how, vec4 mine) {
  const int self = int(gl_LocalInvocationID.x);
  // Each round joins up to eight members, all in one order, so that they agree to the bit.
  UNROLLED(round, 3) {
    const int distance = 1 << 3 * round, joined = min(8, kTeamSize / distance);
    if (joined > 1) {
      barrier();
      shares[self] = mine;
      barrier();
      const int first = self & ~((joined - 1) * distance);
      mine = shares[first];
      UNROLLED(i, 7) {
        if (i + 1 < joined) mine = fold(how, mine, shares[first + (i + 1) * distance]);
      }
    }
  }
  return mine;
}

vec4 team_sum(vec4 mine) { return team_fold(kFoldSum, mine); }
