"""The pages in which the oracle places a value, unescaped."""

import re
from dataclasses import dataclass
from pathlib import Path

from xssguard.verdict import Context

SLOT = "@@"
# Where Debian's libjs-angularjs and libjs-vue put them.
FRAMEWORKS = {
    "angular.js": Path("/usr/share/javascript/angular.js/angular.min.js"),
    "vue.js": Path("/usr/share/javascript/vue/vue.min.js"),
}


@dataclass(frozen=True, slots=True)
class Placement:
    """A value that does not match `way_out` needs no frame: it cannot leave its slot, or it
    would run in a simpler placement of the same context too.

    `has_script` marks a page with a script of its own, whose running proves nothing.
    `reparsed` parses and serialises the value first, as an editor or a sanitiser does.
    A page that loads a `framework` is busy by itself, so only a dialog or a navigation counts.
    """

    name: str
    context: Context
    page: str
    way_out: str
    has_script: bool = False
    reparsed: bool = False
    framework: str = ""

    def fill(self, value: str) -> tuple[str, str, str]:
        before, after = self.page.split(SLOT)
        # Escaping quotes does not make a URL safe, so pages that do it are still open to attack.
        return before, value.replace('"', "&quot;") if self.context is Context.URL else value, after

    def admits(self, value: str) -> bool:
        return re.search(self.way_out, value, re.IGNORECASE) is not None


def _script(name: str, context: Context, code: str, way_out: str) -> Placement:
    return Placement(name, context, f"<script>{code}\n</script>", way_out, has_script=True)


def _strings(quote: str, name: str) -> list[Placement]:
    string = quote + SLOT + quote
    shapes = {
        "string": (f"var held = {string};", f"{quote}|</script"),
        "argument": (f"Boolean({string});", f"(?s)^[^{quote}]*{quote}.*[,)]"),
        "property": (f"Boolean({{held: {string}}});", f"(?s)^[^{quote}]*{quote}.*[:}}]"),
    }
    return [
        _script(f"{name}-{shape}", Context.SCRIPT_STRING, code, way_out)
        for shape, (code, way_out) in shapes.items()
    ]


def _template(framework: str, start: str) -> Placement:
    page = f"<script src=/{framework}></script><div id=app>@@</div><script>{start}</script>"
    way_out = r"""\{\{|[\s/"'](?:(?:data-|x-)?ng[-:_]|v-|[@:#]|is\s*=)"""
    return Placement(framework, Context.CLIENT_TEMPLATE, page, way_out, framework=framework)


FRAMEWORK_PLACEMENTS = (
    _template("angular.js", "angular.bootstrap(document.getElementById('app'))"),
    _template("vue.js", "new Vue({el: '#app'})"),
)
PLACEMENTS = (
    Placement("text", Context.HTML, "<div>@@</div>", "<"),
    Placement("reparsed", Context.HTML, "<div>@@</div>", "<(math|svg|form|nos)", reparsed=True),
    Placement("double-quoted", Context.ATTRIBUTE, '<input value="@@" name="q">', '"'),
    Placement("single-quoted", Context.ATTRIBUTE, "<input value='@@' name='q'>", "'"),
    Placement("unquoted", Context.BARE_ATTRIBUTE, "<input value=@@ name=q>", "[=>]"),
    *(
        Placement(tag, Context.RAW_TEXT, f"<{tag}>@@</{tag}>", f"</{tag}")
        for tag in ("textarea", "title", "noscript", "xmp")
    ),
    Placement("comment", Context.COMMENT, "<!-- @@ -->", "--!?>"),
    *_strings('"', "double-quoted"),
    *_strings("'", "single-quoted"),
    Placement(
        "handler-string",
        Context.SCRIPT_STRING,
        "<button onclick=\"Boolean('@@')\">Go</button>",
        "['\"&]",
        has_script=True,
    ),
    _script("template-literal", Context.TEMPLATE_LITERAL, "var held = `@@`;", r"`|\$\{|</script"),
    _script("script", Context.SCRIPT, "@@", ""),
    Placement("link", Context.URL, '<a href="@@">Go</a>', "[:&]"),
    Placement("frame", Context.URL, '<iframe src="@@"></iframe>', r"(?s)\A[\0- ]*[d&].*[,&]"),
    Placement("style", Context.CSS, "<style>p { color: @@ }</style>", "</style"),
)
