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

  meta = {
    description = "One CUDA kernel, as a Python extension";
    homepage = "https://example.org/tiny-saxpy";
    license = lib.licenses.mit;
    platforms = lib.platforms.linux;
    broken = !config.cudaSupport;
  };
}
