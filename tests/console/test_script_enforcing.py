"""xssguard.js in enforce mode, in both browsers: payloads are stopped and honest pages render."""

from base64 import b64encode, urlsafe_b64encode

import pytest
from browsing import chromium_tab, firefox_tab
from watched_pages import serving

from xssguard.records.traces import read_report

IMAGE = "<img src=x onerror=alert(1)>"
VIEW = "<div id=view></div>"
VUE = "Vue.createApp({data: () => ({t, item: {price: 7.5}})}).mount('#view')"
REACT = "ReactDOM.createRoot(view).render(React.createElement('p', %s))"
POLICY = "trustedTypes.createPolicy('%s', {%s: (text) => %s})"
LOAD = "view.append(Object.assign(document.createElement('script'), {src: %s}))"
PRINT = '<button onclick="window.print()">Print</button>'

# The library, the page's body and script, and a payload that runs there.
FLAWS = {
    "vue": ("vue", '<div id=view><p v-html="t"></p></div>', VUE, IMAGE),
    "vue template": (
        "vue",
        VIEW,
        "Vue.createApp({template: `<p>${t}</p>`}).mount('#view')",
        "{{$emit.constructor('alert(1)')()}}",
    ),
    "react": ("react", VIEW, REACT % "{dangerouslySetInnerHTML: {__html: t}}", IMAGE),
    "alpine": ("alpine", '<div id=view x-data x-html="t"></div>', "", IMAGE),
    "alpine directive": ("alpine", VIEW, "view.innerHTML = t", '<b x-data x-init="alert(1)">'),
    "htmx": ("htmx", VIEW, "htmx.swap(view, t, {swapStyle: 'innerHTML'})", IMAGE),
    "jquery": ("jquery", VIEW, "$(view).html(t)", IMAGE),
    "jquery script": ("jquery", VIEW, "$(view).append(t)", "<script>alert(1)</script>"),
    "a policy's script": (
        None,
        VIEW,
        f"setTimeout({POLICY % ('app', 'createScript', 'text')}.createScript(t))",
        "alert(1)",
    ),
    "a policy's address": (
        None,
        VIEW,
        LOAD % f"{POLICY % ('app', 'createScriptURL', 'text')}.createScriptURL(t)",
        "data:,alert(1)",
    ),
    "the page's default policy": (
        None,
        VIEW,
        f"{POLICY % ('default', 'createHTML', 'text')}; view.innerHTML = t",
        IMAGE,
    ),
    "base64 after a route": (
        None,
        VIEW,
        "view.innerHTML = atob(t.slice(6).replaceAll('-', '+').replaceAll('_', '/'))",
        "/view/" + urlsafe_b64encode(f"{IMAGE}???>>>".encode()).decode(),
    ),
    "escapes in JSON": (
        None,
        VIEW,
        "view.innerHTML = JSON.parse(t.slice(1))",
        'x"' + "".join(f"\\u{ord(each):04x}" for each in IMAGE) + '"',
    ),
    "after a quote in a regex": (None, VIEW, "eval(`'a'.split(/'/); var n = ${t}`)", "alert(1)"),
    "after a quote in a comment": (None, VIEW, "eval(`/* it's */ var n = ${t}`)", "alert(1)"),
    "into svg": (
        None,
        "<svg id=view></svg>",
        "view.innerHTML = `<text>${t}</text>`",
        f"<style>{IMAGE}",
    ),
    "references": (None, VIEW, "view.innerHTML = t", "<img src=x onerror=al&#101;rt&#40;1&#41;>"),
    "no call": (
        None,
        VIEW,
        "view.innerHTML = t",
        "<img src=x onerror='top.onerror=alert;throw 1'>",
    ),
    "srcdoc": (
        None,
        VIEW,
        "view.innerHTML = t",
        "<iframe srcdoc='&lt;script>top.alert(1)&lt;/script>'>",
    ),
    "a frame's address": (
        None,
        VIEW,
        "view.innerHTML = t",
        "<iframe src=javascript:top.alert%281%29>",
    ),
    "a whole handler": (None, VIEW, 'view.innerHTML = `<img src=x onerror="${t}">`', "alert(1)"),
    "echoed by the server too": (
        None,
        f"{VIEW}<p>&lt;img src=x onerror=alert(1)&gt;</p><script>var q = '{IMAGE}'</script>",
        "view.innerHTML = escaped(t) + t",
        IMAGE,
    ),
    "code echoed by the server": (
        None,
        f"{VIEW}<input value='alert(1)'><script>var q = 'alert(1)'</script>",
        "setTimeout(q)",
        "alert(1)",
    ),
}
# The library, the page's body and script, the query, and what the page must then show.
HONEST = {
    "vue": ("vue", "<div id=view>{{item.price}}</div>", VUE, "item.price", "7.5"),
    "vue call": ("vue", "<div id=view>{{item.price.toFixed(2)}}</div>", VUE, "toFixed(2)", "7.50"),
    "vue text": ("vue", "<div id=view>{{t}}</div>", VUE, IMAGE, IMAGE),
    "vue markup": ("vue", '<div id=view><p v-html="t"></p></div>', VUE, "<b>green</b>", "green"),
    "alpine": (
        "alpine",
        """<div id=view x-data="{user: {name: 'Ada'}}" x-text="user.name"></div>""",
        "",
        "user.name",
        "Ada",
    ),
    "alpine call": (
        "alpine",
        """<div id=view x-data="{name: 'Ada'}" x-text="name.toUpperCase()"></div>""",
        "",
        "toUpperCase()",
        "ADA",
    ),
    "vue's own words": ("vue", "<div id=view>{{t}}</div>", VUE, "render(props)", "render(props)"),
    "alpine's own words": (
        "alpine",
        '<div id=view x-data="{q: t}" x-text="q"></div>',
        "",
        "tea with (sugar), result = 5",
        "tea with (sugar), result = 5",
    ),
    "react": ("react", VIEW, REACT % "null, t", IMAGE, IMAGE),
    "jquery": ("jquery", VIEW, f"$(view).html('{PRINT}')", "window.print()", "Print"),
    "a search for a handler": (
        None,
        VIEW,
        f"view.innerHTML = escaped(t) + '{PRINT}'; view.innerHTML = 'Later {PRINT}'",
        "window.print()",
        "Later Print",
    ),
    "an inline script's handler": (
        None,
        f"{VIEW}<script>view.innerHTML = '{PRINT}'</script>",
        "",
        "window.print()",
        "Print",
    ),
    "its own handlers after a payload": (
        None,
        VIEW,
        "tried(() => { view.innerHTML = t }); traces.length--;"
        'view.innerHTML = `<img src=x onerror="this.onerror=null; this.remove()">Later`',
        IMAGE,
        "Later",
    ),
    "its own frame after a payload": (
        None,
        VIEW,
        "view.innerHTML = '<iframe src=\"/map\"></iframe>Map'",
        '<iframe src="//other.example/">',
        "Map",
    ),
    "dompurify": (
        "dompurify",
        VIEW,
        "view.innerHTML = DOMPurify.sanitize(t)",
        f"<b>green</b>{IMAGE}",
        "green",
    ),
    "a policy that escapes": (
        None,
        VIEW,
        f"view.innerHTML = {POLICY % ('app', 'createHTML', 'escaped(text)')}.createHTML(t)",
        IMAGE,
        IMAGE,
    ),
    "a default policy that escapes": (
        None,
        VIEW,
        f"{POLICY % ('default', 'createHTML', 'escaped(text)')}; view.innerHTML = t",
        IMAGE,
        IMAGE,
    ),
}


@pytest.fixture(scope="module", params=[chromium_tab, firefox_tab], ids=["chromium", "firefox"])
def visit(request):
    with request.param() as open_page:
        if not open_page("about:blank", "'trustedTypes' in window"):
            pytest.skip("this browser has no Trusted Types")
        yield lambda url, until: open_page(url, f"outcome(() => {until})")


@pytest.fixture(scope="module")
def site():
    with serving() as site:
        yield site


def assert_shows(visit, url, text):
    seen = visit(url, f"traces.length || view.textContent === {text!r}")
    assert seen == {"ran": False, "traces": [], "isOver": True}


def assert_refused(visit, url):
    seen = visit(url, "ran || traces.length")
    assert not seen["ran"]
    assert read_report(seen["traces"][0]).refused


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_payload_that_would_run_is_stopped(visit, site, flaw):
    library, body, script, payload = FLAWS[flaw]
    url = site.page(body, script, library=library, fragment=payload, mode="monitor")
    watched = visit(url, "ran")
    assert watched["ran"]
    assert watched["traces"][0]["outcome"] == "reported"
    url = site.page(body, script, library=library, fragment=payload)
    assert_refused(visit, url)


@pytest.mark.parametrize("case", HONEST)
def test_an_honest_page_renders(visit, site, case):
    library, body, script, query, text = HONEST[case]
    assert_shows(visit, site.page(body, script, library=library, query=query), text)


@pytest.mark.parametrize(
    "markup",
    [
        "<script>let alert</script>",
        "<embed code=//other.example/a>",
        "<object><param name=url value=//other.example/a></object>",
        "<base href=javascript://>",
        "<script src=//other.example/a></script>",
    ],
)
def test_an_element_that_a_source_brings_whole_is_refused(visit, site, markup):
    script = "document.createElement('template').innerHTML = t"
    assert_refused(visit, site.page(VIEW, script, fragment=markup))


def test_a_handler_that_was_written_earlier_is_the_pages_own(visit, site):
    # The handler stands in no script, as when it comes from the server.
    script = f"""
        const markup = atob('{b64encode(PRINT.encode()).decode()}');
        view.innerHTML = markup;
        history.replaceState(null, '', '?q=window.print()');
        view.innerHTML = 'Later ' + markup"""
    assert_shows(visit, site.page(VIEW, script), "Later Print")


def test_htmx_swaps_in_the_servers_own_handlers_but_not_an_echoed_payload(visit, site):
    def page(answer, query):
        body = f"<div id=view hx-get={site.add(answer, '.html')} hx-trigger=load></div>"
        return site.page(body, library="htmx", query=query)

    assert_shows(visit, page(f"window.print() {PRINT}", "window.print()"), "window.print() Print")
    assert_refused(visit, page(f"Results for {IMAGE}", IMAGE))


def test_a_scripts_origin_is_blamed_only_if_the_page_does_not_name_it(visit, site):
    with serving() as other:
        path = other.add("view.textContent = 'Loaded'", ".js")
        own = LOAD % repr(other.url + path)
        joined = f"const cdn = '{other.url}'; " + LOAD % f"cdn + '{path}'"
        for query in (other.url, f"{other.url}/account"):
            assert_shows(visit, site.page(VIEW, own, query=query), "Loaded")
        assert_shows(visit, site.page(VIEW, joined, query=other.url), "Loaded")
        assert_shows(visit, site.page(f"{VIEW}<script>{own}</script>", query=other.url), "Loaded")

        link = f"{VIEW}<a href='{other.url}'>Back</a>"
        assert_refused(visit, site.page(link, LOAD % f"t + '{path}'", query=other.url))
        by_host = site.page(VIEW, LOAD % f"'//' + t + '{path}'", query=other.url[len("http://") :])
        assert_refused(visit, by_host)
        foreign = other.url + other.add("alert(1)", ".js")
        assert_refused(visit, site.page(VIEW, f"// {other.url}/\n{LOAD % 't'}", query=foreign))
