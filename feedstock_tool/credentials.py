"""The passwords and tokens in addresses, and how they are kept out of what is shown or stored."""

import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

_LOGIN = re.compile(r"(?<=://)([^/\s@:]*)(?::([^/\s]*|(?!\d+/)\S*?))?@")  # even with a stray `/`
_TOKEN = re.compile(r"(https?://[^/\s]+(?:/[^/\s]+)*?)/t/([^/\s\"']+)")
# A query that signs an address, as for S3, or that holds a token, as for GitLab.
_SIGNATURE = re.compile(r"(?i)\?[^\s)]*(X-Amz-|(token|signature|\bsig|secret|password|api_?key)=)[^\s)]*")
_SHORTEST_HIDDEN = 6  # a shorter secret is hidden in addresses only, or it would blank out ordinary words


def without_credentials(text: str) -> str:
    """The text, with each address in it stripped of its login, conda token (`/t/TOKEN`) and signature."""
    return _SIGNATURE.sub("", _TOKEN.sub(r"\1", without_login(text))) if "://" in text else text


def without_login(text: str) -> str:
    return _LOGIN.sub("", text)


def login_in(address: str) -> tuple[str, str] | None:
    found = _LOGIN.search(address)
    return (unquote(found[1]), unquote(found[2] or "")) if found else None


def token_in(address: str) -> str | None:
    found = _TOKEN.match(address)
    return found[2] if found else None


class Secrets:
    """Hides some addresses' credentials and the `stored` ones anywhere, and those of any other address."""

    def __init__(self, addresses: Iterable[str], stored: Iterable[str] = ()) -> None:
        values = set(stored)
        for address in addresses:
            user, password = login_in(address) or ("", "")
            values |= {password or user, token_in(address) or ""}
        spellings = {form for value in values for form in (value, quote(value, safe=""))}
        self._in_addresses = [form for v in spellings if v for form in (f"{v}@", f"/t/{v}/")]
        self._values = sorted((v for v in spellings if len(v) >= _SHORTEST_HIDDEN), key=len, reverse=True)

    def hidden(self, text: str) -> str:
        text = without_credentials(text)
        for value in self._values:
            text = text.replace(value, "********")
        return text

    def are_in(self, text: str) -> bool:
        """Whether the text holds an address with one of these credentials."""
        addresses = re.findall(r"://[^\s'\"]+", text)
        return any(form in f"{address}/" for address in addresses for form in self._in_addresses)
