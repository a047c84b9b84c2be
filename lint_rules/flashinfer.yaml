- package: flashinfer-jit-cache
  exact-pin: [flashinfer-python, flashinfer]
  reason: FlashInfer refuses to import beside a JIT cache of another version.
