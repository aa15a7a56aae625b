from hypothesis import given
from hypothesis import strategies as st

from xssguard.cli.terminal import Terminal, safe


def test_controls_are_spelled_out_and_letters_are_kept():
    assert safe("a\x1b[2J\r\n\x9b\u202e\u200b\udcff é東") == (
        r"a\x1b[2J\r\n\x9b\u202e\u200b\udcff é東"
    )


@given(st.text(st.characters()))
def test_safe_text_is_printable(text):
    assert safe(text).isprintable()


def test_markup_and_emoji_codes_stay_text(capsys):
    Terminal().line("[link=https://a.example]a[/link] [/] :smile:")
    assert capsys.readouterr().out == "[link=https://a.example]a[/link] [/] :smile:\n"


def test_carets_stand_under_the_match_after_wide_and_escaped_characters(capsys):
    Terminal().marked("東\t", "<b>", "c", indent=1)
    assert capsys.readouterr().out == " | 東\\t<b>c\n |     ^^^\n"
