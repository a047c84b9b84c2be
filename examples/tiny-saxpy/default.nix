{
  lib,
  config,
  buildPythonPackage,
  cudaPackages,
  setuptools,
}:

let
  architectures = map cudaPackages.flags.dropDots cudaPackages.flags.cudaCapabilities;
in
buildPythonPackage.override { stdenv = cudaPackages.backendStdenv; } {
  pname = "tiny-saxpy";
  version = "1.0.0";
  pyproject = true;

  src = ./source;

  build-system = [ setuptools ];
  nativeBuildInputs = [ cudaPackages.cuda_nvcc ];
  buildInputs = [ cudaPackages.cuda_cudart ];

  env.SAXPY_ARCHITECTURES = lib.concatStringsSep ";" architectures;

  pythonImportsCheck = [ "tiny_saxpy" ];

  passthru.gpuCheck =
    (cudaPackages.writeGpuTestPython { libraries = ps: [ ps.tiny-saxpy ]; } ''
      from tiny_saxpy import saxpy

      result = saxpy(2, range(1000), [1] * 1000)
      assert result == [2 * x + 1 for x in range(1000)], result[:4]
      print("saxpy is right:", result[:4])
    '').gpuCheck;

  meta = {
    description = "One CUDA kernel, as a Python extension";
    homepage = "https://example.org/tiny-saxpy";
    license = lib.licenses.mit;
    platforms = lib.platforms.linux;
    broken = !config.cudaSupport;
  };
}
