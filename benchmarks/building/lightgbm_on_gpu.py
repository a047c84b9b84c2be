"""Checks a built lightgbm on a GPU: its CUDA trainer must learn a known function, as its CPU trainer does."""

import lightgbm
import numpy

random = numpy.random.default_rng(0)
features = random.uniform(-1, 1, (220_000, 10))
target = 3 * features[:, 0] + numpy.sin(3 * features[:, 1]) + features[:, 2] * features[:, 3]
train, held_out = slice(200_000), slice(200_000, None)

predicted = {}
for device in ("cuda", "cpu"):
    settings = {"objective": "regression", "device_type": device, "verbose": -1}
    model = lightgbm.train(settings, lightgbm.Dataset(features[train], target[train]), 200)
    predicted[device] = model.predict(features[held_out])
    explained = 1 - numpy.mean((predicted[device] - target[held_out]) ** 2) / target[held_out].var()
    print(f"{device}: R² {explained:.5f} on the rows that were held out")
    assert explained > 0.99
# The two sum in another order, so near ties split differently and the trees are not the same.
difference = numpy.std(predicted["cuda"] - predicted["cpu"])
error = numpy.std(predicted["cpu"] - target[held_out])
print(f"the two differ by {difference:.2g}, and the CPU model's own error is {error:.2g}")
assert difference < error
