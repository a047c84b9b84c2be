"""Convert Nix specs into conda feedstocks, lint them, and build them once per CUDA capability."""
