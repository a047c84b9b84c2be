#include <cuda_runtime.h>

__global__ void saxpy_kernel(size_t count, float a, const float *x, float *y) {
  size_t index = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index < count) y[index] += a * x[index];
}

// Computes y += a * x on the GPU. Returns null, or what went wrong.
extern "C" const char *saxpy(size_t count, float a, const float *x, float *y) {
  const size_t bytes = count * sizeof(float), threads = 256;
  float *device = nullptr;
  cudaError_t status = cudaMalloc(&device, 2 * bytes);
  if (!status) status = cudaMemcpy(device, x, bytes, cudaMemcpyHostToDevice);
  if (!status) status = cudaMemcpy(device + count, y, bytes, cudaMemcpyHostToDevice);
  if (!status) {
    saxpy_kernel<<<count / threads + 1, threads>>>(count, a, device, device + count);
    // Without this check, a card that cannot run the code would hand y back unchanged.
    status = cudaGetLastError();
  }
  if (!status) status = cudaMemcpy(y, device + count, bytes, cudaMemcpyDeviceToHost);
  cudaFree(device);
  return status ? cudaGetErrorString(status) : nullptr;
}
