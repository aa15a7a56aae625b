"""Code that reads like a page's own, from one line to hundreds. Only its carrier is an attack.

No program holds `%`, a line comment or a missing semicolon, so each also runs as a script URL.
"""

from xssguard.learn.adversary import words
from xssguard.learn.adversary.choices import Choices

# Each of these does something to the page, if only by replacing one of its names.
_EFFECTS = (
    "function {f}({a}) {{ return {a}; }}",
    "function {f}() {{}}",
    "async function {f}({a}) {{\n  {inner}\n}}",
    "function {f}({a}, {b}) {{\n  {inner}\n  return {b};\n}}",
    "var {f} = {value};",
    "var {f} = ({a}) => {a}.{w};",
    "{f} = {value};",
    "window.{f} = function ({a}) {{ {inner} }};",
    "{f}({value});",
    "{f}.{w} = {value};",
    "{f}.{w}({value}).then(({a}) => {a}.json());",
    "new {T}({value});",
    "document.querySelector('.{w}').classList.add('{x}');",
    "document.getElementById('{w}').value = {value};",
    "$('#{w}').on('click', function () {{ {inner} }});",
    "if (!{f}.{w}) {{\n  {inner}\n}}",
    "for (const {a} of {f}) {{\n  {inner}\n}}",
    "import('{url}.js');",
    "{f}.call`${{{value}}}`;",
)
# These only fill a program out. Each has a block of its own, so no name is declared twice.
_FILLERS = (
    "/* {sentence} */",
    "/**\n * {sentence}\n * @param {{string}} {a}\n */",
    "{{ const {f} = {value}; }}",
    "{{ class {T} {{\n  constructor({a}) {{ this.{w} = {a}; }}\n"
    "  get {x}() {{ return {n}; }}\n}} }}",
    "for (let i = 0; i < 3; i++) {{ let {f} = i * {n}; }}",
    "try {{ JSON.parse('{{}}'); }} catch ({a}) {{ {inner} }}",
    "switch ({n}) {{ case -1: {inner} break; default: break; }}",
    "[{n}, 2].filter(({a}) => {a} > 1).map(String);",
)
_INNER = (
    "{b}.push({value});",
    "{b}.{w} += {n};",
    "if ({a} === null) {b}();",
    "{b}.textContent = `{x} ${{{a}}}`;",
    "{b}({a}, {value});",
)
_VALUES = (
    "{n}",
    "true",
    "null",
    "'{w}'",
    '"{w} {x}"',
    "[{n}, '{x}']",
    "{{ {w}: {n}, label: '{x}' }}",
    "'{url}'",
    "Math.max({n}, 1)",
)
_STATEMENTS = (1, 1, 1, 2, 2, 3, 5, 8, 20, 60)
_WRAPPERS = ("(function () {{\n{code}\n{f}();\n}})()", "(() => {{ {code} {f}(); }})()")


def _statement(template: str, c: Choices) -> str:
    first, second = c.sample(words.NOUNS, 2)
    holes = {
        "f": c.choice(words.VERBS) + first.title(),
        "T": second.title() + c.choice(("View", "Store", "List")),
        "a": first,
        "b": second,
        "w": c.choice(words.NOUNS),
        "x": c.choice(words.ADJECTIVES),
        "n": words.number(c),
        "url": words.url(c),
        "sentence": words.sentence(c),
    }
    holes["value"] = c.choice(_VALUES).format_map(holes)
    return template.format(inner=c.choice(_INNER).format_map(holes), **holes)


def program(c: Choices) -> str:
    others = c.choices((*_EFFECTS, *_FILLERS * 2), k=c.pick("program-length", _STATEMENTS) - 1)
    others.insert(c.randint(0, len(others)), c.pick("program-effect", _EFFECTS))
    code = "\n".join(_statement(template, c) for template in others)
    return " ".join(code.split()) if c.pick("one-line", (True, False)) else code


def program_expression(c: Choices) -> str:
    return c.choice(_WRAPPERS).format(code=program(c), f=f"{c.choice(words.VERBS)}Page")
