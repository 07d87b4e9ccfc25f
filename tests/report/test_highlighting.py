"""Where highlighted code may wrap."""

from markupsafe import Markup

from ptc_lab.report.markup import code, inline_json


def test_a_long_run_may_wrap_between_its_names_and_keeps_its_text():
    source = 'client.responses.create(model=MODEL, n=1.5, text="<b>")'
    html = code(source).html
    assert "client.<wbr>responses.<wbr>create(<wbr>model=<wbr>MODEL" in html
    assert "1.5" in html
    assert Markup(html).striptags() == source


def test_a_line_of_short_words_is_left_alone():
    assert "<wbr>" not in code("items.append(call)").html


def test_json_inside_a_string_may_wrap_between_its_fields():
    assert "12,<wbr>" in inline_json('{"sku":"bolt","units":12,"notes":""}')
