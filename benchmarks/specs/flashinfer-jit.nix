# FlashInfer with no kernel compiled ahead of time, so one package serves every card.
{
  lib,
  buildPythonPackage,
  fetchPypi,
  cudaPackages,
  ninja,
  numpy,
  setuptools,
  torch,
}:

buildPythonPackage rec {
  pname = "flashinfer-python";
  version = "0.2.5";
  pyproject = true;

  src = fetchPypi {
    pname = "flashinfer_python";
    inherit version;
    sha256 = "990aa090ef781783e76b836696ece4efd23956f72b5696d622fc619a61162aef";
  };

  build-system = [ setuptools ];
  dependencies = [
    cudaPackages.cuda_nvcc
    ninja
    numpy
    torch
  ];

  # conda's ninja is the program alone.
  pythonRemoveDeps = [ "ninja" ];

  pythonImportsCheck = [ "flashinfer" ];

  meta = {
    description = "Kernels for serving large language models";
    homepage = "https://flashinfer.ai/";
    license = lib.licenses.asl20;
  };
}
