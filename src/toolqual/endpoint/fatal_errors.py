"""Errors that every further request would get too, until the user changes a setting."""

import re

from toolqual.endpoint.apis import DEFAULT_TOKEN_CAP
from toolqual.endpoint.base import has_api_version
from toolqual.endpoint.credentials import has_key_header
from toolqual.endpoint.errors import EndpointErrorKind, requires_responses_api
from toolqual.endpoint.settings import ENDPOINT_CLASSES, EndpointSettings
from toolqual.errors import InputError, ToolqualError
from toolqual.redaction import strip_url_credentials

API_NOT_FOUND_KINDS = (EndpointErrorKind.NOT_FOUND, EndpointErrorKind.REDIRECTED, EndpointErrorKind.WEB_PAGE)
_AZURE_PATH = "/openai/deployments/"
_PARAMETERS = ("api", "api_key", "base_url", "headers", "query")
_CAP_REFUSED = re.compile(r"max_\w*tokens|(for|in) the completion|output tokens")


def raise_if_fatal(
    kind: EndpointErrorKind, error_message: str, settings: EndpointSettings, *, has_succeeded: bool, next_step: str
) -> None:
    """`next_step` ends the advice, and says what to do after the fix."""
    if kind is EndpointErrorKind.UNAUTHORISED:
        message = f"The endpoint refused access ({error_message}). {_suggest_key_fix(settings)}, {next_step}"
        raise InputError(message, parameters=_PARAMETERS)
    if kind is EndpointErrorKind.UNKNOWN_MODEL:
        message = f"The endpoint has no model {settings.model!r} ({error_message}). Check `model`."
        raise InputError(message, parameters=["model"])
    if kind is EndpointErrorKind.NO_QUOTA:
        raise ToolqualError(f"The account's quota is exhausted ({error_message}). Raise it, {next_step}")
    if kind in API_NOT_FOUND_KINDS and not has_succeeded:
        api = settings.resolved_api
        url = strip_url_credentials(ENDPOINT_CLASSES[api].build_url(settings.base_url, {}))
        fix = f"Check `base_url`, which usually ends in /v1, and that the server supports `api` {api}."
        if _AZURE_PATH in url:
            fix = "Check the deployment's name, and pass a version that Azure supports: `query` api-version=VERSION."
        elif not has_api_version(url):
            fix = f"The URL usually ends in /v1: try `base_url` {strip_url_credentials(settings.base_url)}/v1."
        if kind is not EndpointErrorKind.NOT_FOUND:
            fix += f" The response may be a login page. {_suggest_key_fix(settings)}."
        raise InputError(f"The endpoint was not found at {url} ({error_message}). {fix}", parameters=_PARAMETERS)


def create_bad_request_error(error_message: str, case_count: int) -> InputError:
    """For an HTTP 400 that `case_count` cases received before any reply."""
    if requires_responses_api(error_message):
        fix = "Use `api` responses."
    elif _CAP_REFUSED.search(error_message):
        fix = f"Set a token cap that fits with `request` max_tokens=N. The default is {DEFAULT_TOKEN_CAP}."
    else:
        fix = "Correct the suite, or override a field with `request` KEY=VALUE, where null removes it."
    message = f"The endpoint refused the first {case_count} cases with the same error ({error_message}). {fix}"
    return InputError(message, parameters=["api", "request"])


def _suggest_key_fix(settings: EndpointSettings) -> str:
    if has_key_header(settings.headers):
        return "Check the key in the custom header, and pass any other key that the server needs with `api_key`"
    if _AZURE_PATH in strip_url_credentials(settings.base_url):
        return "Pass Azure's key in the header api-key with `headers`, or check the token that was sent"
    if settings.api_key:
        return "Check the key"
    variable = settings.key_variable
    return f"Check the key in {variable}" if settings.resolved_api_key else f"Set {variable} or `api_key`"
