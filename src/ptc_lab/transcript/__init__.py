"""Transcripts: the format, the readers for other people's formats, and the recorder."""

from .format import Transcript, append, exchange

__all__ = ["Transcript", "append", "exchange"]
