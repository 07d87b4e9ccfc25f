"""HTTP transports that stack, and the clients around them."""

from .record import RecordingTransport, async_recording, recording
from .transports import Layer, async_client, client

__all__ = ["Layer", "RecordingTransport", "async_client", "async_recording", "client", "recording"]
