"""The browsers that the oracle can ask. Commands name them without loading a driver."""

from enum import StrEnum


class Engine(StrEnum):
    CHROMIUM = "chromium"
    FIREFOX = "firefox"
