#include <cublasLt.h>
#include <cuda.h>
#include <cudnn.h>
#include <cudnn_frontend_version.h>
#include <nvml.h>
#include <nvrtc.h>
#include <nvtx3/nvToolsExt.h>

__global__ void scale(float* values, float factor) { values[threadIdx.x] *= factor; }

extern "C" size_t run(float* values) {
  scale<<<1, 32>>>(values, 2.0f);
  return cudnnGetVersion() + CUDNN_FRONTEND_VERSION + cuInit(0);
}
