"""The certificates and proxies of `.condarc`, in the terms of each client that reaches a channel."""

import hashlib
import os
import ssl
from pathlib import Path
from typing import Any

from filelock import FileLock
from requests.utils import DEFAULT_CA_BUNDLE_PATH

from feedstock_tool.diagnostics import ToolError
from feedstock_tool.files import write_files
from feedstock_tool.upstream.cache import cache_folder
from feedstock_tool.upstream.condarc import general_proxies, proxies, ssl_verify

_WORDS_FOR_NO = ("false", "no", "n", "off", "none", "0")
_WORDS_FOR_YES = ("", "true", "yes", "y", "on", "1")
_BUNDLE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE")


def verifies_certificates() -> bool:
    return ssl_verify().lower() not in _WORDS_FOR_NO


def certificate_bundle() -> Path | None:
    """One file with the certificates that `ssl_verify` names, and those that were trusted anyway.

    The setting may name a folder, and most clients take only a file. None if it names neither.
    """
    if (setting := ssl_verify()).lower() in (*_WORDS_FOR_NO, *_WORDS_FOR_YES):
        return None
    system = ssl.get_default_verify_paths()
    of_system = system.cafile or system.capath or DEFAULT_CA_BUNDLE_PATH
    named = Path(of_system if setting == "truststore" else setting).expanduser()
    if not named.exists():
        raise ToolError(f"`ssl_verify` names {named}, which does not exist", help="mend it in .condarc")
    usual = [
        system.cafile,
        DEFAULT_CA_BUNDLE_PATH,
        *map(os.getenv, _BUNDLE_VARIABLES),
    ]
    paths = [*(sorted(named.iterdir()) if named.is_dir() else [named]), *map(Path, filter(None, usual))]
    begin, end = b"-----BEGIN CERTIFICATE-----", b"-----END CERTIFICATE-----"
    # Only the certificates are copied, since a private key may lie beside them.
    blocks = (part for path in paths if path.is_file() for part in path.read_bytes().split(begin)[1:])
    content = b"".join(sorted({begin + block.partition(end)[0] + end + b"\n" for block in blocks}))
    bundle = cache_folder("certificates") / f"{hashlib.sha256(content).hexdigest()[:16]}.pem"
    with FileLock(cache_folder("locks") / "certificates"):
        if not bundle.exists():
            write_files(bundle.parent, {bundle.name: content})
    return bundle


def requests_options() -> dict[str, Any]:
    """The arguments `verify` and `proxies` of requests, where `.condarc` has something to say."""
    options: dict[str, Any] = {"proxies": servers} if (servers := proxies()) else {}
    if bundle := certificate_bundle():
        return options | {"verify": str(bundle)}
    return options if verifies_certificates() else options | {"verify": False}


def connection_variables() -> dict[str, str]:
    """The same for conda-build and rattler-build, which would not find every `.condarc` by themselves."""
    variables = {f"{scheme}_proxy": address for scheme, address in general_proxies().items()}
    variables |= {name.upper(): address for name, address in variables.items()}
    if bundle := certificate_bundle():
        return variables | dict.fromkeys([*_BUNDLE_VARIABLES, "CONDA_SSL_VERIFY"], str(bundle))
    return variables if verifies_certificates() else variables | {"CONDA_SSL_VERIFY": "false"}
