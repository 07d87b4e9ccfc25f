"""The two ways in which a probe can end without a result. Each error's message is shown to the user as the reason."""


class InconclusiveError(Exception):
    """What happened neither confirms nor contradicts the assumption. The verdict is "could not tell"."""


class NotApplicableError(Exception):
    """This mistake cannot be made on this endpoint, which never sends the field. The verdict is "does not apply"."""
