"""Errors that a user can act on."""


class SkipwiseError(Exception):
    """A fault in the input, the settings or the surroundings. The message is one line and says what to do."""


class BadRecord(SkipwiseError):
    """A record that breaks its topic's format."""


class UnknownFormat(SkipwiseError):
    """Stored state in a format version that this release cannot read."""
