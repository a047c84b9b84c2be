"""What a fetcher's arguments say: where it fetches from, and the hash that it expects."""

from feedstock_tool.convert.facts import Checksum
from feedstock_tool.convert.spec import hashes
from feedstock_tool.convert.spec.standins.values import Fetched
from feedstock_tool.files import read_table
from feedstock_tool.nix.operators import interpolated
from feedstock_tool.nix.source import NixError, Unknowable
from feedstock_tool.nix.strings import Str
from feedstock_tool.nix.values import Attrs, as_list, as_text, force, position_of, required

_TAGS = "refs/tags/"


def is_git(fetched: Fetched) -> bool:
    return fetched.function in (*read_table("fetchers")["forges"], "fetchgit", "fetchGit", "fetchFromGitiles")


def revision(fetched: Fetched) -> tuple[Str, bool]:
    """The tag or commit, and whether the spec says that it is a tag."""
    if force(fetched.attrs.get("tag")):
        return interpolated(fetched.attrs["tag"]), True
    name = interpolated(required(fetched.attrs, "rev"))
    return (name.cut(len(_TAGS), len(name.text)), True) if name.text.startswith(_TAGS) else (name, False)


def repository(fetched: Fetched) -> str:
    attrs = fetched.attrs
    if (forge := read_table("fetchers")["forges"].get(fetched.function)) is None:
        return as_text(required(attrs, "url"))
    host = attrs.get("domain") or attrs.get("githubBase") or Str.of(forge["host"])
    parts = (host, attrs.get("group"), required(attrs, "owner"), required(attrs, "repo"))
    return (
        "https://"
        + "/".join(as_text(part) for part in parts if force(part))
        + str(forge.get("suffix", ".git"))
    )


def archive_address(fetched: Fetched, name: Str, is_tag: bool) -> Str | None:
    if (forge := read_table("fetchers")["forges"].get(fetched.function)) is None:
        return None
    pattern = forge.get("tag", forge["archive"]) if is_tag else forge["archive"]
    path = Str.join(map(Str.of, pattern.split("{}")), name)
    return Str.join([Str.of(repository(fetched).removesuffix(".git")), path])


def address(attrs: Attrs) -> Str:
    """A fetcher's first URL, with `mirror://` resolved. A URL on PyPI is left without its host."""
    urls = as_list(attrs["urls"]) if "urls" in attrs else []
    url = interpolated(urls[0] if urls else required(attrs, "url"))
    if not url.text.startswith("mirror://"):
        return url
    name = url.text.split("/")[2]
    if name not in read_table("fetchers")["mirrors"]:
        raise Unknowable(f"nixpkgs' `mirror://{name}` is unknown", help="write the address here")
    return Str.join(
        [Str.of(read_table("fetchers")["mirrors"][name]), url.cut(len(f"mirror://{name}"), len(url.text))]
    )


def checksum_of(attrs: Attrs) -> Checksum | None:
    """A fetcher's hash, or None if the spec gives none or a fake one."""
    name = next((name for name in ("hash", "sha256", "sha512", "sha1") if name in attrs), None)
    if name is None or not as_text(attrs[name]):
        return None
    checksum = hashes.to_hex(as_text(attrs[name]), name)
    if checksum is None:
        help = "give it as sha256-<base64>, in hex, or in Nix's base32"
        raise NixError("this is not a valid hash", position_of(attrs[name]), help)
    return checksum if checksum[1].strip("0") else None
