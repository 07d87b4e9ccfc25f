"""The syntax of server-sent events."""

import pytest

from ptc_lab.wire import sse


def split_in_chunks(stream, size):
    splitter = sse.FrameSplitter()
    frames = []
    for start in range(0, len(stream), size):
        frames += splitter.split(stream[start : start + size])
    return frames, splitter.unfinished


@pytest.mark.parametrize("size", [1, 2, 3, 7, 1000])
@pytest.mark.parametrize(
    ("line_end", "blank_line"),
    [(b"\n", b"\n"), (b"\r\n", b"\r\n"), (b"\r", b"\r"), (b"\n", b"\r\n"), (b"\r\n", b"\n"), (b"\n", b"\r")],
)
def test_frames_keep_their_bytes_however_the_stream_is_cut(line_end, blank_line, size):
    first = b"event: a" + line_end + b"data: 1" + line_end + blank_line
    second = b"data: 2" + line_end + blank_line
    assert split_in_chunks(first + second + b"data: 3", size) == ([first, second], b"data: 3")


def test_a_frame_is_returned_as_soon_as_its_last_byte_arrives():
    splitter = sse.FrameSplitter()
    assert splitter.split(b"data: 1\r\n\r") == []
    assert splitter.split(b"\n") == [b"data: 1\r\n\r\n"]


@pytest.mark.parametrize(
    ("frame", "name", "data"),
    [
        (b"event: a\ndata: {}\n\n", b"a", b"{}"),
        (b"data:{}\r\nevent:a\r\n\r\n", b"a", b"{}"),
        (b"data: one: 1\ndata\ndata:  two\n\n", b"", b"one: 1\n\n two"),
        (b": a comment\nunknown: field\ndata: 1\n\n", b"", b"1"),
        (b"\xef\xbb\xbfdata: 1\n\n", b"", b"1"),
        ("data: a\u2028b\x85c\n\n".encode(), b"", "a\u2028b\x85c".encode()),
        (b"id: 7\nretry: 5\n\n", b"", b""),
    ],
)
def test_a_frame_gives_its_name_and_data(frame, name, data):
    assert sse.parse_frame(frame) == sse.Event(name, data)


@pytest.mark.parametrize("frame", [b"", b"\n\n", b": waiting\n\n", b"<html>\n\n"])
def test_a_frame_without_a_field_has_no_event(frame):
    assert sse.parse_frame(frame) is None


def test_a_frame_is_written_with_or_without_a_name():
    assert sse.make_frame(b"{}", name="response.created") == b"event: response.created\ndata: {}\n\n"
    assert sse.make_frame(b"[DONE]") == b"data: [DONE]\n\n"


@pytest.mark.parametrize(("text", "length"), [(b"", 0), (b"data", 0), (b"a\nb", 2), (b"a\nb\rc", 4), (b"a\r\n", 3)])
def test_whole_lines_end_at_the_last_line_end(text, length):
    assert sse.length_of_whole_lines(text) == length
    assert sse.has_line_end(text) == (length > 0)


def test_blank_lines_and_comments_are_filler():
    assert sse.is_filler(b"\r\n") and sse.is_filler(b"\n: waiting\n\n")
    assert not sse.is_filler(b"data: 1\n\n")


def test_a_stream_is_known_by_its_first_line():
    assert sse.looks_like_stream("\ufeff\nevent: a") and sse.looks_like_stream(": waiting")
    assert not sse.looks_like_stream('{"data": 1}')


def test_leading_comments_are_removed_only_before_plain_json():
    assert sse.without_leading_comments(": waiting\n\n: waiting\n{}") == "{}"
    assert sse.without_leading_comments(": waiting\n\ndata: {}") == ": waiting\n\ndata: {}"
