"""The stand-in's limits. PTC Lab chose those that have no grade, because the real API's are not known."""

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

SOCKET_SECONDS = 60 * 60
"""How long a socket may stay open (documented)."""

SOCKET_NAMED_LANES = 32
"""How many different values of `stream_id` a socket may use (documented)."""

SOCKET_RESPONSES_IN_FLIGHT = 16
"""How many responses a socket makes at once (documented). Other requests wait."""

SOCKET_MESSAGE_BYTES = 16 * MEGABYTE
"""A message of this size closes the socket (reported)."""
