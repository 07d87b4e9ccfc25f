"""The stand-in's limits. All are PTC Lab's own: the real API's are not known."""

SECONDS = 2.0
MEMORY = 256 * 2**20
CALLS = 20_000
OUTPUT = 4 * 2**20
BODY = 32 * 2**20
STORED_RESPONSES = 2_000
STORED_BYTES = 256 * 2**20
WORKERS = 8
