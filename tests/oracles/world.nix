# Calls a spec in real Nix, with stand-ins for one world, and gives its attributes as plain data.
{ spec, system, python, capability, withCuda, options }:
with builtins;
let
  package = name: { outPath = "/nix/store/${replaceStrings [ "." "_" ] [ "-" "-" ] name}"; };
  recorded = function: arguments: arguments // package function // { recorded = arguments; };
  builder = arguments: let final = if isFunction arguments then arguments final else arguments; in final;
  concatMapStringsSep = separator: f: list: concatStringsSep separator (map f list);
  lib = {
    inherit concatStringsSep length;
    strings = { inherit concatMapStringsSep; };
    optional = on: item: if on then [ item ] else [ ];
    optionals = on: items: if on then items else [ ];
    optionalString = on: text: if on then text else "";
    subtractLists = unwanted: filter (item: !elem item unwanted);
    versionAtLeast = a: b: compareVersions a b >= 0;
    cmakeFeature = name: value: "-D${name}:STRING=${value}";
    getBin = p: p;
    getLib = p: p;
    getInclude = p: p;
    getExe' = p: name: "${p}/bin/${name}";
  };
  cuda = { cudaSupport = withCuda; cudaCapabilities = [ capability ]; };
  members = [
    "cccl" "cuda_cccl" "cuda_cudart" "cuda_nvcc" "cuda_nvml_dev" "cuda_nvrtc" "cuda_nvtx" "cuda_profiler_api"
    "cudnn-frontend" "libcublas" "libcurand" "libcusolver" "libcusparse" "libnvshmem" "libnvvm" "nccl"
  ];
  known = {
    inherit lib;
    config = cuda;
    torch = package "torch" // cuda // { stdenv = null; };
    stdenv.hostPlatform.system = system;
    python = { pythonVersion = python; sitePackages = "lib/python/site-packages"; };
    buildPythonPackage = { __functor = _: builder; override = _: builder; };
    fetchFromGitHub = recorded "fetchFromGitHub";
    fetchPypi = recorded "fetchPypi";
    fetchpatch = recorded "fetchpatch";
    replaceVars = src: replacements: recorded "replaceVars" { inherit src replacements; };
    addDriverRunpath.driverLink = "/run/opengl-driver";
    jaxlib.version = "0.7.2";
    jax-cuda12-pjrt = package "jax-cuda12-pjrt" // { cudaLibPath = "/libraries"; };
    flashinfer-python = package "flashinfer-python" // {
      version = "0.7.1";
      src = recorded "fetchFromGitHub" { tag = "v0.7.1"; };
      cudaHome = "/toolkit";
    };
    cudaPackages = listToAttrs (map (name: { inherit name; value = package "cudaPackages.${name}"; }) members) // {
      backendStdenv = null;
      flags = cuda // { dropDots = replaceStrings [ "." ] [ "" ]; };
      cudnn = package "cudaPackages.cudnn" // { version = "9.10"; };
      cuda_compat.meta.available = false;
      cuda_tileiras = package "cudaPackages.cuda_tileiras" // { meta.available = true; };
    };
  };
  function = scopedImport { placeholder = output: "/nix/store/placeholder-${output}"; } spec;
  needed = filter (name: !(functionArgs function).${name}) (attrNames (functionArgs function));
  attributes = function (listToAttrs (map (name: { inherit name; value = known.${name} or (package name); }) needed) // options);
  plain = value:
    if typeOf value == "path" then baseNameOf value
    else if isList value then map plain value
    else if value ? recorded then plain value.recorded
    else if value ? outPath then value.outPath
    else if isAttrs value then mapAttrs (_: plain) value
    else value;
  data = plain (removeAttrs attributes [ "passthru" ] // { meta = attributes.meta.broken; });
in
if (tryEval (deepSeq data null)).success then data else "thrown"
