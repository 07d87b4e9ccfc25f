"""HTTP clients that record or repair an agent's traffic, and the proxy that does the same as a server.

Recording and repair are each an httpx2 transport that wraps another transport, so they can be stacked. `transports.py`
has their base class. The names exported here let you add a transport of your own; docs/recording.md shows how.
"""

from .record import RecordingTransport, async_recording, recording
from .transports import Layer, async_client, client

__all__ = ["Layer", "RecordingTransport", "async_client", "async_recording", "client", "recording"]
