"""Prints all that conda-build renders for each package, without solving, as one line of JSON for each recipe.

Run it with conda-build's Python. Each line of its input is PLATFORM, PINNING and RECIPE, with tabs between.
Nothing is solved, so conda-build's own `pin_compatible` is told that every pinned package is 1.2.3.4.
"""

import json
import sys

from conda_build import jinja_context
from conda_build.jinja_context import deepfreeze, pin_compatible
from conda_build_render import render


def pinned(metadata, name, *arguments, exact=False, **options):
    if exact:
        return f"{name} ==1.2.3.4"
    bounds = {key: value for key, value in options.items() if key.endswith(("_pin", "_bound"))}
    key = (metadata.name(), deepfreeze(metadata.config.variant))
    jinja_context.cached_env_dependencies[key] = [f"{name} 1.2.3.4 0"]
    return pin_compatible(metadata, str(name), *arguments, **bounds)


def pinned_output(metadata, name, *arguments, **options):
    return pinned(
        metadata, name, **dict(zip(("min_pin", "max_pin", "exact"), arguments, strict=False)), **options
    )


def describe(metadata):
    return {
        "meta": metadata.meta,
        "number": metadata.build_number(),
        "variant": {key: metadata.config.variant[key] for key in metadata.get_used_vars()},
        "merges": metadata.build_is_host,
        "folders": {
            "PREFIX": metadata.config.host_prefix,
            "BUILD_PREFIX": metadata.config.build_prefix,
            "SRC_DIR": metadata.config.work_dir,
        },
    }


if __name__ == "__main__":
    jinja_context.pin_compatible, jinja_context.pin_subpackage = pinned, pinned_output
    for line in sys.stdin:
        platform, pinning, recipe = line.rstrip("\n").split("\t")
        try:
            print(json.dumps(render(recipe, platform, pinning, describe), default=str), flush=True)
        except (Exception, SystemExit) as error:
            print(json.dumps({"error": str(error)}), flush=True)
