"""The code in an attack. It calls nothing but a marker: a dialog, or a name that nobody defines.

`hostile_*` code is an attack even in a bare script: it probes, hides names, evaluates strings or
reads secrets. The rest is an attack only because of where it is put.
"""

from xssguard.learn.adversary import programs, words
from xssguard.learn.adversary.choices import Choices
from xssguard.learn.adversary.encodings import escapes, percent, to_base64

DIALOGS = ("alert", "confirm", "prompt", "print")
GLOBALS = ("window", "self", "top", "parent", "frames", "globalThis", "this")

_SECRETS = (
    "document.cookie",
    "document.cookie",
    "document['cookie']",
    "btoa(document.cookie)",
    "escape(document.cookie)",
    "encodeURIComponent(document.cookie)",
    "JSON.stringify(localStorage)",
    "localStorage.getItem('token')",
    "sessionStorage.token",
    "document.forms[0]?.password.value",
    "document.documentElement.outerHTML",
)
_PROBED = ("1", "0", "document.domain", "document.cookie", "origin", "'XSS'", '"xss"', "/xss/")
_CALLS = (
    *("{f}({a})",) * 8,
    "{f}()",
    "{f}`{n}`",
    "({f})({a})",
    "{f}?.({a})",
    "{f}.call(null,{a})",
    "{f}.apply(0,[{a}])",
    "{f}.bind()({a})",
    "[{a}].map({f})",
    "[{a}].find({f})",
    "(0,{f})({a})",
    "{g}.{f}({a})",
    "{g}['{f}']({a})",
    "Reflect.apply({f},null,[{a}])",
    "({v}={f},{v}({a}))",
    "(()=>{f}({a}))()",
    "{f}.call`{n}`",
    "`${{{f}({a})}}`",
    "({{valueOf:{f}}}+1)",
    "'{n}'.replace(/./,{f})",
    "Promise.resolve({a}).then({f})",
)
_EVALUATIONS = (
    "eval({s})",
    "eval({s})",
    "(0,eval)({s})",
    "{g}.eval({s})",
    "Function({s})()",
    "new Function({s})()",
    "setTimeout({s})",
    "setTimeout({s},{n})",
    "setInterval({s},9e5)",
    "[].constructor.constructor({s})()",
    "[]['filter']['constructor']({s})()",
    "[{s}].map(eval)",
    "eval.call`${{{s}}}`",
    "Set.constructor`a${{{s}}}```",
)
_SENDERS_STRINGS = (
    "name",
    "window.name",
    "location.hash.slice(1)",
    "atob(location.hash.substr(1))",
)
_TARGETS = ("name", "document.title", "window.{v}", "self.{v}", "{v}", "{v}.src", "{v}.innerHTML")
_STATEMENTS = (
    "{e}",
    "{e};",
    "throw {e}",
    "var {v}={e}",
    "{v}={e};",
    "if({n}+1){e}",
    "void {e}",
    "!{e}",
    "{e}//",
    "{v}={n};{e}",
    "{e};{v}={n}",
    "{{{e}}}",
    "for({v} of[{n}]){e}",
)
_WITHOUT_BRACKETS = (
    "onerror={f};throw {a}",
    "{{onerror={f}}}throw {a}",
    "throw onerror={f},{a}",
    "window.onerror=eval;throw'={f}\\x28{n}\\x29'",
    "valueOf={f};window+''",
    "toString={f},window+{n}",
    "location='javascript:{f}%28{n}%29'",
    "'{f}\\x28{n}\\x29'instanceof{{[Symbol.hasInstance]:eval}}",
)
# Each letter comes from the spelling of a built-in value, indexed by a sum of `true`s.
_SPELLINGS = {"false": "(![]+[])", "true": "(!![]+[])", "undefined": "([][[]]+[])"}


def marker(c: Choices) -> str:
    return c.pick("dialog", DIALOGS) if c.pick("marker", (1, 0, 0)) else words.identifier(c)


def quoted(text: str, c: Choices) -> str:
    quote = c.choice("''\"\"`" if "${" not in text else "'\"")
    return quote + text.replace("\\", "\\\\").replace(quote, "\\" + quote) + quote


def _argument(c: Choices) -> str:
    plain = (words.number(c), quoted(words.word(c), c), quoted(words.token(c), c))
    return c.pick("argument", (*plain, *plain, c.choice(_PROBED), c.choice(_SECRETS), "this"))


def _fill(template: str, c: Choices, **given: str) -> str:
    holes = {"g": c.choice(GLOBALS), "n": words.number(c), "v": words.identifier(c)}
    return template.format_map(holes | given)


def call(c: Choices) -> str:
    return _fill(c.pick("call", _CALLS), c, f=marker(c), a=_argument(c))


def _probe(c: Choices) -> str:
    # `print(1)` and `confirm("Delete?")` are ordinary code, so neither is made here.
    argument = c.choice((*_PROBED, words.number(c)))
    form = c.pick("probe", [form for form in _CALLS if form != "{f}()"])
    return _fill(form, c, f=c.choice(DIALOGS[:3]), a=argument)


def hidden_string(text: str, c: Choices) -> str:
    """An expression whose value is `text`, and which does not spell it."""
    cut = c.randint(1, max(1, len(text) - 1))
    head, tail = quoted(text[:cut], c), quoted(text[cut:], c)
    options = [
        f"{head}+{tail}",
        f"{head}.concat({tail})",
        f"[{head},{tail}].join('')",
        f"atob('{to_base64(text)}')",
        f"String.fromCharCode({','.join(str(ord(char)) for char in text)})",
        f"[...{quoted(text[::-1], c)}].reverse().join``",
        "'" + escapes(text, c, "\\'" + text[0]) + "'",
        "unescape('" + percent(text, c, "%\\'" + text[0]) + "')",
    ]
    if text.isalpha() and len(text) > 1:
        options.append(f"/{text[:cut]}/.source+/{text[cut:]}/.source")
    return c.choice(options)


def _hidden_name(c: Choices) -> str:
    name = hidden_string(marker(c).ljust(3, "x"), c)
    return f"{c.pick('global', GLOBALS)}[{name}]({_argument(c)})"


def _evaluation(c: Choices) -> str:
    if c.chance(0.15):
        source = c.choice(_SENDERS_STRINGS)
    else:
        code = f"{marker(c)}({_argument(c)})"
        source = c.choice((quoted, hidden_string))(code, c)
    return _fill(c.pick("evaluation", _EVALUATIONS), c, s=source)


def _secret_reading(c: Choices) -> str:
    address = quoted(words.url(c, f"?{words.token(c, 1, 3)}="), c)
    form = c.pick(
        "reading", ("{f}({u}+{s})", "{f}({u},{{body:{s}}})", "({v}={u}+{s})", "({v}.src={u}+{s})")
    )
    return _fill(form, c, f=marker(c), u=address, s=c.pick("secret", _SECRETS))


def _in_symbols(name: str) -> str:
    def letter(char: str) -> str:
        spelling = next(spelling for spelling in _SPELLINGS if char in spelling)
        return f"{_SPELLINGS[spelling]}[{'+!![]' * spelling.index(char) or '+[]'}]"

    return "+".join(map(letter, name))


def _symbols_only(c: Choices) -> str:
    name = _in_symbols(c.choice(("alert", "start", "render", "result", "trail", "sender", "tell")))
    return c.pick("symbols", (f"{c.choice(GLOBALS)}[{name}](+!![])", f"[][{name}](+[])"))


def _assignment(c: Choices) -> str:
    value = c.choice((_argument(c), "name", "location.hash"))
    return f"{_fill(c.pick('target', _TARGETS), c)}={value}"


def hostile_expression(c: Choices) -> str:
    kinds = (_probe, _hidden_name, _evaluation, _secret_reading)
    return c.pick("hostile", (*kinds, *kinds, *kinds, _symbols_only))(c)


def expression(c: Choices) -> str:
    """Binds tightly enough to stand beside any operator."""
    kind = c.pick("expression", (call, call, call, hostile_expression, _assignment))
    return f"({kind(c)})" if kind is _assignment else kind(c)


def operand(c: Choices) -> str:
    """An expression, or a whole program that is called where it stands."""
    return c.pick("operand", (*(expression,) * 5, programs.program_expression))(c)


def hostile_statements(c: Choices) -> str:
    if c.pick("bracketless", range(8)) == 0:
        form = c.pick("without-brackets", _WITHOUT_BRACKETS)
        return _fill(form, c, f=c.choice(DIALOGS[:3]), a=c.choice(_PROBED))
    return _fill(c.pick("statement", ("{e}",) * 12 + _STATEMENTS), c, e=hostile_expression(c))


def statements(c: Choices) -> str:
    kind = c.pick("statements", range(15))
    if kind >= 12:
        return programs.program(c)
    if kind == 0:
        return _fill(c.pick("without-brackets", _WITHOUT_BRACKETS), c, f=marker(c), a=_argument(c))
    if kind <= 2:
        return c.choice((_assignment(c),) * 5 + ("location=name", f"throw {words.number(c)}"))
    return _fill(c.pick("statement", ("{e}",) * 12 + _STATEMENTS), c, e=expression(c))
