// xssguard: reports, and can refuse, text from the URL, window.name or a message that becomes code.
//
//   <script src="/xssguard.js" data-reports="URL" data-mode="monitor|enforce"></script>
//
// Put it first in <head>. See docs/guides/browser.md for the header that monitor mode needs.
(() => {
  "use strict";
  const { reports, mode = "monitor", scriptOrigins = "" } = document.currentScript.dataset;
  const warn = (problem) => console.warn(`xssguard is not watching this page: ${problem}`);
  if (!window.trustedTypes) return warn("the browser has no Trusted Types.");
  if (!["monitor", "enforce"].includes(mode)) return warn("data-mode is monitor or enforce.");

  // Pages cut and join what they read, so text is traced by every piece of this length.
  const PIECE = 6;
  const MOST_REMEMBERED = 16;
  const MOST_TYPED = 256;
  const MOST_REPORTS = 20;
  const LONGEST_VALUE = 2048;
  const ACTIVE = /^(script|iframe|frame|object|embed|base|meta|noscript|animate|set)$/;
  const ADDRESS = /^(href|xlink:href|src|action|formaction|data)$/;
  const LITERAL = /"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|`(?:[^`\\$]|\\.|\$(?!\{))*`|\b\d[\w.]*/gs;
  const trustedOrigins = [location.origin, ...scriptOrigins.split(/\s+/)];

  const sources = { fragment: [], query: [], path: [], name: [], message: [] };
  const typed = new Map();
  const typedEarlier = new Set();
  // A form on the site's previous page may have put a person's words into this address.
  const arrival = document.referrer.startsWith(`${location.origin}/`)
    ? [location.pathname, location.search, location.hash]
    : [];
  const sent = new Set();
  let isCalled = false;

  const lower = (text) => text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());

  function attempt(action, otherwise) {
    try {
      return action();
    } catch {
      return otherwise;
    }
  }

  const unescaped = (text) =>
    text.replace(/(%[\da-f]{2})+/gi, (run) => attempt(() => decodeURIComponent(run), unescape(run)));

  // The strings inside a message, or inside JSON. The page's own quotes are then never blamed.
  function stringsIn(data) {
    const strings = [];
    const waiting = new Set([data]);
    for (const item of waiting) {
      if (typeof item === "string") {
        const isJson = /^\s*[[{]/.test(item) && attempt(() => JSON.parse(item));
        if (!isJson) strings.push(item);
        // Not the parsed value: it lacks all but the last of a duplicate key.
        for (const literal of (isJson && item.match(/"(?:[^"\\]|\\.)*"/g)) || []) {
          strings.push(literal.slice(1, -1));
          waiting.add(JSON.parse(literal));
        }
      } else if (item instanceof Map || item instanceof Set) {
        for (const entry of item) waiting.add(entry);
      } else if (item && typeof item === "object" && !ArrayBuffer.isView(item)) {
        for (const entry of Object.entries(item).flat()) waiting.add(entry);
      }
    }
    return strings;
  }

  function piecesOf(data) {
    const pieces = new Set();
    for (const text of stringsIn(data)) {
      const once = unescaped(text);
      const packed = once.match(/[\w+/-]{12,}/g) ?? [];
      const unpacked = packed.map((run) => attempt(() => atob(run), ""));
      const readings = [text, once, unescaped(once), unescaped(text.replaceAll("+", " "))];
      for (const reading of new Set([...readings, ...unpacked].map(lower))) {
        for (let at = 0; at + PIECE <= reading.length; at++) pieces.add(reading.substr(at, PIECE));
      }
    }
    return pieces;
  }

  // Going back brings up an address whose words have since left their field.
  function keepTyped() {
    for (const text of typed.values()) typedEarlier.add(text);
    for (const text of typedEarlier) if (typedEarlier.size > MOST_TYPED) typedEarlier.delete(text);
  }

  // A page may tidy its address before it uses what was there.
  function remember(source, data) {
    const known = sources[source];
    if (!data || known.some((entry) => entry.data === data)) return;
    if (known.push({ data }) > MOST_REMEMBERED) known.shift();
    keepTyped();
  }

  function rememberLocation() {
    remember("fragment", location.hash);
    remember("query", location.search);
    remember("path", location.pathname);
    remember("name", window.name);
  }

  // The stretches of `value` that also stand in a source, and that hold more than words.
  function tracedRuns(value) {
    const folded = lower(value);
    const runs = [];
    for (const [source, entries] of Object.entries(sources)) {
      const sets = entries.map((entry) => (entry.pieces ??= piecesOf(entry.data)));
      let run = null;
      for (let at = 0; sets.length && at + PIECE <= folded.length; at++) {
        const piece = folded.substr(at, PIECE);
        if (!sets.some((pieces) => pieces.has(piece))) continue;
        if (run && at <= run.end) run.end = at + PIECE;
        else runs.push((run = { source, start: at, end: at + PIECE }));
      }
    }
    for (const run of runs) run.text = value.slice(run.start, run.end);
    return runs.filter((run) => /\W/.test(run.text));
  }

  function withoutSyntax(value, runs) {
    const characters = value.split("");
    for (const { start, end } of runs) {
      for (let at = start; at < end; at++) if (/\W/.test(value[at])) characters[at] = "_";
    }
    return characters.join("");
  }

  const codeOf = (script) => script.replace(LITERAL, "0").replace(/[\w$]+/g, "0");

  function runChoosingOrigin(address, runs) {
    const url = attempt(() => new URL(address, document.baseURI));
    if (!url || trustedOrigins.includes(url.origin)) return undefined;
    const start = /^\s*(?:[a-z]+:)?[/\\]*[^/\\?#,]*/i.exec(address)[0];
    return runs.find((run) => run.start === 0 && run.end >= start.length);
  }

  // What would run or load if `markup` were written into a page. Both parses are inert.
  function* activeParts(markup) {
    const template = document.createElement("template");
    template.innerHTML = inert.createHTML(markup);
    // A template drops <body onload>, and a document drops <td onclick>.
    const page = new DOMParser().parseFromString(inert.createHTML(markup), "text/html");
    const roots = [template.content, page];
    for (const root of roots) {
      // Named elements can stand in for the properties of their document or their form.
      const { querySelectorAll } = (root === page ? Document : DocumentFragment).prototype;
      for (const element of querySelectorAll.call(root, "*")) {
        const own = (property) => Reflect.get(Element.prototype, property, element);
        const tag = own("localName");
        if (element instanceof HTMLTemplateElement) roots.push(element.content);
        if (ACTIVE.test(tag)) yield tag;
        if (tag === "script") yield `script ${codeOf(element.textContent)}`;
        for (const { name, value } of own("attributes")) {
          const address = value.replace(/[\t\r\n]|^[\0- ]+/g, "");
          if (name.startsWith("on")) yield `${name} ${codeOf(value)}`;
          else if (name === "srcdoc") yield* activeParts(value);
          else if (!ADDRESS.test(name)) continue;
          else if (/^javascript:/i.test(address)) yield `url ${codeOf(unescaped(address))}`;
          else if (tag === "script" && runChoosingOrigin(value, tracedRuns(value))) yield "origin";
        }
      }
    }
  }

  // The run to blame, if the value does something that it would not do with plain words there.
  function offendingRun(value, runs, partsOf) {
    const parts = [...partsOf(value)];
    const addsParts = (suspects) => {
      const left = new Map();
      for (const part of partsOf(withoutSyntax(value, suspects))) {
        left.set(part, (left.get(part) ?? 0) + 1);
      }
      return parts.some((part) => left.set(part, (left.get(part) ?? 0) - 1).get(part) < 0);
    };
    if (!parts.length || !addsParts(runs)) return undefined;
    const longest = runs.sort((a, b) => b.text.length - a.text.length).slice(0, 8);
    return longest.find((run) => addsParts([run])) ?? longest[0];
  }

  // By pieces, because a page may cut, encode or change the case of what was typed.
  function holdsAny(text, others) {
    const [folded, pieces] = [lower(unescaped(text)), piecesOf(others)];
    const isWhole = (other) => other.length > 3 && folded.includes(lower(other));
    return others.some(isWhole) || [...piecesOf(text)].some((piece) => pieces.has(piece));
  }

  function report(run, sink, context) {
    if (!reports || sent.size >= MOST_REPORTS) return;
    const words = [...typed.values(), ...typedEarlier];
    const [text, path] = [run.text, location.pathname].map((all) => all.slice(0, LONGEST_VALUE));
    const value = holdsAny(text, [...words, ...arrival]) ? "" : text;
    const isPathTyped = holdsAny(path, value ? words : [...words, text]);
    if (sent.has(sink + value)) return;
    sent.add(sink + value);
    const body = JSON.stringify({
      format: "xssguard-trace/1",
      page: location.origin + (isPathTyped ? "" : path),
      source: run.source,
      event: window.event?.type ?? "",
      sink,
      context,
      value,
      outcome: mode === "enforce" ? "refused" : "reported",
    });
    const anonymous = { mode: "no-cors", credentials: "omit", referrerPolicy: "no-referrer" };
    fetch(reports, { method: "POST", body, keepalive: true, ...anonymous }).catch(() => {});
  }

  const watch = (context, blame) => (value, _type, sink) => {
    isCalled = true;
    rememberLocation();
    const inspect = () => {
      const runs = tracedRuns(value);
      return runs.length && blame(value, runs);
    };
    // A failure here refuses the write, which monitor mode must never do.
    const run = mode === "enforce" ? inspect() : attempt(inspect);
    if (!run) return value;
    const isInTag = context === "html" && /<[^>]*$/.test(value.slice(0, run.start).slice(-1024));
    report(run, sink ?? "unknown", isInTag ? "attribute" : context);
    // Given null, the browser refuses the write with a TypeError.
    return mode === "enforce" ? null : value;
  };

  let inert;
  try {
    inert = trustedTypes.createPolicy("xssguard", { createHTML: (markup) => markup });
    trustedTypes.createPolicy("default", {
      createHTML: watch("html", (value, runs) => offendingRun(value, runs, activeParts)),
      createScript: watch("script", (value, runs) => offendingRun(value, runs, (s) => [codeOf(s)])),
      createScriptURL: watch("url", runChoosingOrigin),
    });
  } catch {
    return warn('it needs the Trusted Types policies "default" and "xssguard".');
  }

  if (mode === "enforce") {
    const policy = document.createElement("meta");
    policy.httpEquiv = "Content-Security-Policy";
    policy.content = "require-trusted-types-for 'script'";
    document.head.append(policy);
  }
  document.createElement("template").innerHTML = "";
  if (!isCalled) {
    warn("send Content-Security-Policy-Report-Only: require-trusted-types-for 'script'");
  }

  rememberLocation();
  addEventListener("hashchange", rememberLocation, true);
  addEventListener("popstate", rememberLocation, true);
  addEventListener("message", (event) => {
    if (event.origin !== location.origin) remember("message", event.data);
  }, true);
  addEventListener("change", keepTyped, true);
  addEventListener("input", (event) => {
    const [field] = event.composedPath();
    if (event.isTrusted) typed.set(field, String(field.value ?? field.textContent));
    if (typed.size > MOST_TYPED) typed.delete(typed.keys().next().value);
  }, true);
})();
