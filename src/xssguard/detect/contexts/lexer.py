"""JavaScript's tokens. Whether a slash starts a pattern is for the reader of them to say."""

import re

LINE_ENDS = "\n\r\u2028\u2029"
_SPACES = "\t\v\f \xa0\u1680\u2000-\u200a\u202f\u205f\u3000\ufeff"
# Unicode gains letters every year, so all but its spaces and punctuation count as letters.
_NO_LETTERS = (
    rf"\x00-\x23\x25-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-\xa9{_SPACES}\u2010-\u2029\u3001-\u3004"
    r"\u3008-\u3020\uff01-\uff0f\uff1a-\uff20"
)
_WORD = rf"(?:[^{_NO_LETTERS}]++|\\u(?:[0-9a-fA-F]{{4}}|\{{[0-9a-fA-F]++\}}))++"
_DIGITS = "[0-9][0-9_]*+"
_NUMBER = (
    r"0[xXoObB][0-9a-fA-F_]++n?|0[0-7]++(?![0-9])"
    rf"|(?:{_DIGITS}(?:\.[0-9_]*+)?|\.{_DIGITS})(?:[eE][-+]?{_DIGITS})?n?"
)
_STRING = "|".join(rf"{q}(?:[^{q}\\\n\r]++|\\\r\n|\\.)*+{q}" for q in "\"'")
_REST_OF_LINE = rf"[^{LINE_ENDS}]*+"
_COMMENT_ON_LINE = rf"/\*(?:[^*{LINE_ENDS}]++|\*(?!/))*+\*/|(?://|<!--|\A\#!){_REST_OF_LINE}"
# A comment that is left open ends in the page, or in the sender's next field.
_LINE_BREAK = rf"[{LINE_ENDS}]|/\*(?:[^*]++|\*(?!/))*+(?:\*/|\Z)"
_SPACE_ON_LINE = rf"(?:[{_SPACES}]++|{_COMMENT_ON_LINE})*+"

# The last group that matched names the token's kind. Group 1 matches if a line ends before it.
TOKEN = re.compile(
    rf"""(?:\A{_SPACE_ON_LINE}-->{_REST_OF_LINE})?+{_SPACE_ON_LINE}
    ((?:(?:{_LINE_BREAK}){_SPACE_ON_LINE}(?:-->{_REST_OF_LINE})?+)++)?
    (?: (?P<literal>{_NUMBER}|{_STRING})
      | (?P<word>\#?{_WORD})
      | (?P<opener>[(\[{{]) | (?P<closer>[)\]}}]) | (?P<separator>[,;:])
      | (?P<prefix>\.\.\.|~|!(?!=)) | (?P<dot>\.|\?\.(?![0-9])) | (?P<step>\+\+|--)
      | (?P<slash>/) | (?P<backtick>`)
      | (?P<assignment>(?:[-+%^]|\*\*?|&&?|\|\|?|\?\?|<<|>>>?)=|=(?![=>]))
      | (?P<operator>=>|[=!]==?|[<>]=|<<?|>{{1,3}}|\*\*?|&&?|\|\|?|\?\??|[-+%^])
      | (?P<end>\Z)
    )""",
    re.VERBOSE | re.DOTALL,
)
# These two start after the slash, and after the backtick or a substitution's last brace.
PATTERN_REST = re.compile(
    rf"(?:[^/\\\[{LINE_ENDS}]++|\\.|\[(?:[^\]\\{LINE_ENDS}]++|\\.)*+\])++/[dgimsuvy]*+"
)
TEMPLATE_PIECE = re.compile(r"(?:[^`\\$]++|\\.|\$(?!\{))*+(`|\$\{)", re.DOTALL)

# Reserved words after which a bracket is no call.
OPERATOR_WORDS = frozenset(
    {"case", "default", "delete", "do", "else", "extends", "in", "instanceof", "new", "return"}
    | {"throw", "typeof", "void"}
)
HEADS = frozenset({"catch", "for", "if", "switch", "while", "with"})
# Words that another word or a block may follow. Many are also free to be names.
KEYWORDS = (
    OPERATOR_WORDS
    | HEADS
    | {"accessor", "as", "async", "await", "break", "class", "const", "continue", "defer"}
    | {"export", "finally", "from", "function", "get", "import", "let", "of", "set", "source"}
    | {"static", "try", "using", "var", "yield"}
)
