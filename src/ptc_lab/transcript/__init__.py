"""Transcripts: the format, and the readers for other people's formats."""

from .format import Exchange, Source, Transcript, append, exchange

__all__ = ["Exchange", "Source", "Transcript", "append", "exchange"]
