// Lets a team of neighbouring invocations share one task that is too long, or one of too few, for an invocation alone.
layout(constant_id = kTeamSizeId) const int kTeamSize = 1;

shared uvec4 shares[gl_WorkGroupSize.x];

int team_member() { return int(gl_LocalInvocationID.x) % kTeamSize; }
// Invocations past the last task repeat it, since all must reach the barriers.
int team_task() { return min(invocation() / kTeamSize, given.tasks - 1); }
bool team_is_spare() { return invocation() / kTeamSize >= given.tasks; }

// Gives every member the fold of all their bits, which stand for floats or, in a sum, perhaps for integers.
uvec4 team_fold_bits(int how, bool are_integers, uvec4 mine) {
  if (kTeamSize == 1) return mine;
  const int self = int(gl_LocalInvocationID.x);
  for (int distance = 1; distance < kTeamSize; distance *= 2) {
    barrier();
    shares[self] = mine;
    barrier();
    const uvec4 other = shares[self ^ distance];
    mine = are_integers ? mine + other : floatBitsToUint(fold(how, uintBitsToFloat(mine), uintBitsToFloat(other)));
  }
  return mine;
}

vec4 team_fold(int how, vec4 mine) { return uintBitsToFloat(team_fold_bits(how, false, floatBitsToUint(mine))); }
vec4 team_sum(vec4 mine) { return team_fold(kFoldSum, mine); }
ivec4 team_sum(ivec4 mine) { return ivec4(team_fold_bits(kFoldSum, true, uvec4(mine))); }
