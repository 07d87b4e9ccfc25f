"""The errors that a build of the site can raise."""

from ..wire.errors import PTCError


class BuildError(PTCError):
    """The site could not be built. The output folder is as it was before."""


class PythonUnavailableError(PTCError):
    """The Python for the pages could not be downloaded or packed. The rest of the site can still be built."""
