"""Compares pycudwt's wavelet coefficients with PyWavelets', on a machine with a card.

Usage: PYTHONPATH=PACKAGE/lib/python3.12/site-packages python benchmarks/building/pycudwt_on_gpu.py
"""

import numpy
import pycudwt
import pywt

image = numpy.random.default_rng(0).random((512, 512), dtype=numpy.float32)
errors = []
for wavelet in ("haar", "db2", "sym4"):
    transform = pycudwt.Wavelets(image, wavelet, 3)
    transform.forward()
    approximation, *details = transform.coeffs
    expected, *expected_details = pywt.wavedec2(image, wavelet, mode="periodization", level=3)
    pairs = [(approximation, expected), *zip(details, reversed(expected_details), strict=True)]
    errors.append(max(numpy.abs(numpy.array(ours) - numpy.array(theirs)).max() for ours, theirs in pairs))
    print(
        f"{wavelet}: largest coefficient {numpy.abs(approximation).max():.3f}, largest error {errors[-1]:.1e}"
    )
raise SystemExit(int(max(errors) > 1e-4))
