// Element-wise layers with nothing before them to join: an epilogue alone.
#version 450
#include "epilogue.glsl"

void main() {
  if (invocation() >= given.tasks) return;
  finish(invocation() / given.tensors[0].quads, invocation() % given.tensors[0].quads, vec4(0));
}
