// Adds two tensors through NNAPI:  cc add.c $(pkg-config --cflags --libs nnshim)

#include <nnshim/NeuralNetworks.h>
#include <stdio.h>
#include <stdlib.h>

// The library has already logged the reason.
static void check(int result) {
  if (result != ANEURALNETWORKS_NO_ERROR) exit(EXIT_FAILURE);
}

static ANeuralNetworksModel* build_model(void) {
  const uint32_t dimensions[] = {4};
  const ANeuralNetworksOperandType tensor = {
      .type = ANEURALNETWORKS_TENSOR_FLOAT32, .dimensionCount = 1, .dimensions = dimensions};
  const ANeuralNetworksOperandType scalar = {.type = ANEURALNETWORKS_INT32};
  const int32_t relu = ANEURALNETWORKS_FUSED_RELU;
  enum { A, B, ACTIVATION, SUM };

  ANeuralNetworksModel* model = NULL;
  check(ANeuralNetworksModel_create(&model));
  check(ANeuralNetworksModel_addOperand(model, &tensor));
  check(ANeuralNetworksModel_addOperand(model, &tensor));
  check(ANeuralNetworksModel_addOperand(model, &scalar));
  check(ANeuralNetworksModel_addOperand(model, &tensor));
  check(ANeuralNetworksModel_setOperandValue(model, ACTIVATION, &relu, sizeof relu));
  check(ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_ADD, 3, (uint32_t[]){A, B, ACTIVATION}, 1,
                                          (uint32_t[]){SUM}));
  check(ANeuralNetworksModel_identifyInputsAndOutputs(model, 2, (uint32_t[]){A, B}, 1, (uint32_t[]){SUM}));
  check(ANeuralNetworksModel_finish(model));
  return model;
}

int main(void) {
  ANeuralNetworksModel* model = build_model();
  ANeuralNetworksCompilation* compilation = NULL;
  check(ANeuralNetworksCompilation_create(model, &compilation));
  check(ANeuralNetworksCompilation_finish(compilation));

  const float a[] = {1, 2, 3, 4};
  const float b[] = {10, 20, -30, 40};
  float sum[4];
  ANeuralNetworksExecution* execution = NULL;
  check(ANeuralNetworksExecution_create(compilation, &execution));
  check(ANeuralNetworksExecution_setInput(execution, 0, NULL, a, sizeof a));
  check(ANeuralNetworksExecution_setInput(execution, 1, NULL, b, sizeof b));
  check(ANeuralNetworksExecution_setOutput(execution, 0, NULL, sum, sizeof sum));
  check(ANeuralNetworksExecution_compute(execution));
  printf("%g %g %g %g\n", sum[0], sum[1], sum[2], sum[3]);

  ANeuralNetworksExecution_free(execution);
  ANeuralNetworksCompilation_free(compilation);
  ANeuralNetworksModel_free(model);
  return EXIT_SUCCESS;
}
