"""Copy a proxy's recipe out of the package."""

from enum import StrEnum
from pathlib import Path

from xssguard.errors import ConfigError

_RECIPES = Path(__file__).with_name("recipes")


class Recipe(StrEnum):
    NGINX = "nginx"
    HAPROXY = "haproxy"
    TRAEFIK = "traefik"
    ENVOY = "envoy"
    TRAEFIK_FORWARD_AUTH = "traefik-forward-auth"
    NGINX_AUTH_REQUEST = "nginx-auth-request"
    CADDY = "caddy"


def write_recipe(recipe: Recipe, folder: Path) -> list[Path]:
    source = _RECIPES / recipe
    copies = {
        folder / path.relative_to(source): path for path in source.rglob("*") if path.is_file()
    }
    copies[folder / "xssguard.toml"] = _RECIPES / "xssguard.toml"
    if taken := [copy for copy in copies if copy.exists()]:
        raise ConfigError(f"{taken[0]} exists already. Choose another folder with --out.")
    for copy, original in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(original.read_bytes())
    return sorted(copies)
