"""Custom headers and query parameters. No error message quotes one, because even a mistyped name may be a secret."""

import re
from collections.abc import Mapping
from urllib.parse import quote, urlsplit

from toolqual.errors import InputError

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_UNESCAPED_IN_QUERY = "/?:@!$'()*,"  # aiohttp removes the percent-encoding of these
# The values of these are dates and words that cases contain too, so they are not redacted.
_PUBLIC_NAME = re.compile(
    r"(?i)(.*[-_])?(version|beta)|accept(-encoding|-language)?|content-type|user-agent|(x|x-openrouter)-title"
)


def validate_headers_and_query(base_url: str, headers: Mapping[str, object], query: Mapping[str, object]) -> None:
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise InputError("A header name is empty, or has a character that HTTP forbids. Write NAME=VALUE.")
        if not (isinstance(value, str) and value.strip() and value.isascii() and value.isprintable()):
            raise InputError("A header value is empty, or is not one line of printable ASCII text.")
        if name.lower() in ("content-length", "transfer-encoding"):
            raise InputError(f"The header {name} is set for each request. Remove it.")
        if name.lower() == "authorization" and "@" in urlsplit(base_url).netloc:
            raise InputError("The base URL has credentials, and there is an Authorization header. Remove one of them.")
    for name, value in query.items():
        if not (name and name.isprintable() and isinstance(value, str) and value.isprintable()):
            raise InputError("A query parameter has no name, or is not one line of text. Write NAME=VALUE.")


def has_key_header(headers: Mapping[str, str]) -> bool:
    return any(name.lower() in ("authorization", "api-key", "x-api-key") for name in headers)


def find_header_and_query_secrets(headers: Mapping[str, str], query: Mapping[str, str]) -> list[str]:
    """Includes each value's last word, because a server that rejects `token abc` may quote only `abc`."""
    header_values, query_values = (
        [value for name, value in fields.items() if value.strip() and not _PUBLIC_NAME.fullmatch(name)]
        for fields in (headers, query)
    )
    forms = [form for value in header_values + query_values for form in (value.strip(), value.split()[-1])]
    return forms + [quote(value, safe=_UNESCAPED_IN_QUERY) for value in query_values]
