import pytest
from hypothesis import given
from hypothesis import strategies as st

from xssguard.terminal import Terminal, safe


def test_controls_are_spelled_out_and_letters_are_kept():
    assert safe("a\x1b[2J\r\n\x9b\u202e\u200b\udcff é東") == (
        r"a\x1b[2J\r\n\x9b\u202e\u200b\udcff é東"
    )


@given(st.text(st.characters()))
def test_safe_text_is_printable(text):
    assert safe(text).isprintable()


def test_colour_can_be_forced_into_a_pipe(capsys, monkeypatch):
    Terminal().line(("a", "bold"))
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    Terminal().line(("b", "bold"))
    assert capsys.readouterr().out == "a\n\x1b[1mb\x1b[0m\n"


@pytest.mark.parametrize("through_rich", [False, True])
def test_markup_and_emoji_codes_stay_text(capsys, monkeypatch, through_rich):
    if through_rich:
        monkeypatch.setenv("TTY_COMPATIBLE", "1")
    Terminal().line("[link=https://a.example]a[/link] [/] :smile:")
    assert capsys.readouterr().out == "[link=https://a.example]a[/link] [/] :smile:\n"


def test_carets_stand_under_the_match_after_wide_and_escaped_characters(capsys):
    Terminal().marked("東\t", "<b>", "c", indent=1)
    assert capsys.readouterr().out == " | 東\\t<b>c\n |     ^^^\n"
