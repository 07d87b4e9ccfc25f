"""HTTP transports that stack, and the clients around them."""

from .layers import Layer, async_client, client
from .record import RecordingTransport, async_recording, recording

__all__ = ["Layer", "RecordingTransport", "async_client", "async_recording", "client", "recording"]
