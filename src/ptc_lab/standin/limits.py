"""The stand-in's limits. PTC Lab chose them all, because the limits of the real API are not known."""

MEGABYTE = 2**20

PROGRAM_SECONDS = 2.0
"""How long a program may run between two pauses, or when it is run again from its start."""

MEMORY_BYTES = 256 * MEGABYTE
"""How much memory a program may use."""

PROGRAM_CALLS = 20_000
"""How many tool calls a program may make."""

PROGRAM_OUTPUT_CHARACTERS = 4 * 2**20
"""How many characters a program may produce, counting both the arguments of its calls and its result."""

WORKERS = 8
"""How many programs may run at once. Others wait."""

BODY_BYTES = 32 * MEGABYTE
"""How large the body of a request may be."""

STORED_RESPONSES = 2_000
"""How many responses a store keeps."""

STORED_BYTES = 256 * MEGABYTE
"""How large the responses in a store may be, in total."""
