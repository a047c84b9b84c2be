from pathlib import Path


def get_jit_cache_providers():
    folder = Path(__file__).with_name("flashinfer_jit_cache_provider")
    return [folder] if len(list(folder.glob("*.so"))) == 3 else []
