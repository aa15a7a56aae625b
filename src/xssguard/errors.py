"""Faults of the caller or the operator. Bad traffic gets a verdict, never one of these."""


class XssGuardError(Exception):
    """The message names the cause and the remedy, and never quotes traffic."""


class BundleError(XssGuardError):
    """A model bundle is missing, damaged, untrusted or made by a newer release."""


class ConfigError(XssGuardError):
    """A configuration, rule or intelligence file cannot be used."""


class InputError(XssGuardError):
    """A log, capture or data set cannot be read."""


class TrainingError(XssGuardError):
    """Training cannot start, resume or export."""


class BrowserError(XssGuardError):
    """The browser is missing, or failed one of the oracle's controls."""
