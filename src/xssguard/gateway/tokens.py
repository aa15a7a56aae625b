"""The token that the decision service can demand of those who ask it."""

import os
import re
from hmac import compare_digest

from xssguard.alerts.notices import notice
from xssguard.errors import ConfigError
from xssguard.inputs.request import Header

# `Authorization` is not free: a proxy passes its client's on.
_HEADER = b"x-xssguard-token"
# What every proxy's configuration can hold without quoting.
_FORM = re.compile(r"[\w.~+/=-]{16,256}", re.ASCII)
WRONG_TOKEN = "The decision service was asked without its token."


class Token:
    def __init__(self, variable: str | None) -> None:
        secret = os.environ.get(variable, "").strip() if variable else ""
        if variable and not _FORM.fullmatch(secret):
            raise ConfigError(
                f"server.token_env: set the variable {variable} to a token of 16 to 256 letters "
                "and digits, such as `openssl rand -hex 16` prints."
            )
        self._secret = secret.encode()

    def accepts(self, *offers: bytes) -> bool:
        if not self._secret or any(compare_digest(offer, self._secret) for offer in offers):
            return True
        notice(f"{WRONG_TOKEN} Give the proxy the value of the variable in server.token_env.")
        return False

    def admit(self, headers: list[Header]) -> list[Header] | None:
        """None if the token is missing. Any other value is the client's own, to be inspected."""
        if not self._secret:
            return headers
        if not self.accepts(*(value for name, value in headers if name == _HEADER)):
            return None
        return [
            (name, value)
            for name, value in headers
            if name != _HEADER or not compare_digest(value, self._secret)
        ]
