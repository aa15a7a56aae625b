"""Which scripts a page's Content-Security-Policy headers let run."""

from fnmatch import fnmatchcase

from xssguard.inputs.response import Response

_BLOCK_INLINE = ("'nonce-", "'sha", "'strict-dynamic'")


class ScriptPolicy:
    def __init__(self, response: Response) -> None:
        # One list of sources for each policy that has a say. A script must satisfy them all.
        self._lists: list[list[str]] = []
        for policy in response.security_policies():
            directives = {name: sources for name, *sources in reversed(policy)}
            sources = directives.get("script-src", directives.get("default-src"))
            self._lists += [] if sources is None else [sources]

    @property
    def allows_inline(self) -> bool:
        return all(
            "'unsafe-inline'" in sources and not any(s.startswith(_BLOCK_INLINE) for s in sources)
            for sources in self._lists
        )

    def allows_source(self, origin: str) -> bool:
        """`origin` is empty for the page's own. Ports and paths are not compared."""
        return all(
            "'strict-dynamic'" not in sources and any(_matches(s, origin) for s in sources)
            for sources in self._lists
        )


def _matches(source: str, origin: str) -> bool:
    if source.endswith(":") and source not in ("http:", "https:"):
        return origin.lower().startswith(source)
    if source in ("*", "http:", "https:"):
        return not origin.lower().startswith("data:")
    return fnmatchcase(_host(origin), _host(source)) if origin else source == "'self'"


def _host(address: str) -> str:
    return address.lower().rpartition("//")[2].partition("/")[0].partition(":")[0]
