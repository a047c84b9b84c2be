"""Prints what conda-build renders, without solving, as one line of JSON for each recipe.

Run it with conda-build's Python: PLATFORM PINNING RECIPE..., where PINNING is a file or empty.
A file of .ci_support is passed as conda-smithy passes it.
"""

import contextlib
import json
import sys
import tempfile

from conda_build import api


def describe(metadata):
    requirements = metadata.meta.get("requirements", {})
    return {
        "name": metadata.name(),
        "version": metadata.version(),
        "build_number": metadata.build_number(),
        "sources": metadata.get_section("source"),
        "file": metadata.dist(),
        "variant": {key: metadata.config.variant[key] for key in metadata.get_used_vars()},
        "requirements": {section: requirements.get(section) or [] for section in ("build", "host", "run")},
    }


def render(recipe, platform, pinning, describe=describe):
    system, _, arch = platform.partition("-")
    with contextlib.redirect_stdout(sys.stderr), tempfile.TemporaryDirectory() as scratch:
        option = "variant_config_files" if ".ci_support" in pinning else "exclusive_config_files"
        rendered = api.render(
            recipe,
            platform=system,
            arch=arch,
            croot=scratch,
            **{option: [pinning] if pinning else []},
            finalize=False,
            bypass_env_check=True,
            no_download_source=True,
            verbose=False,
        )
        return [describe(metadata) for metadata, _, _ in rendered if not metadata.skip()]


if __name__ == "__main__":
    platform, pinning, *recipes = sys.argv[1:]
    for recipe in recipes:
        try:
            print(json.dumps(render(recipe, platform, pinning)), flush=True)
        except (Exception, SystemExit) as error:
            print(json.dumps({"error": str(error)}), flush=True)
