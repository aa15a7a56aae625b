// xssguard: reports, and can refuse, text from the URL, window.name or a message that becomes code.
//
//   <script src="/xssguard.js" data-reports="URL" data-mode="monitor|enforce"></script>
//
// Put it first in <head>. See docs/guides/browser.md for the header that monitor mode needs.
(() => {
  "use strict";
  const { reports, mode = "monitor", scriptOrigins = "" } = document.currentScript.dataset;
  const ownAddress = document.currentScript.src;
  const warn = (problem) => console.warn(`xssguard is not watching this page: ${problem}`);
  if (!window.trustedTypes) return warn("the browser has no Trusted Types.");
  if (!["monitor", "enforce"].includes(mode)) return warn("data-mode is monitor or enforce.");

  // Pages cut and join what they read, so text is traced by every piece of this length.
  const PIECE = 6;
  const MOST_REMEMBERED = 16;
  const MOST_TYPED = 256;
  const MOST_REPORTS = 20;
  const LONGEST_VALUE = 2048;
  const MOST_WRITTEN = 1 << 20;
  const MOST_SCRIPTS = 32;
  const LOADER = /^(script|iframe|frame|object|param|embed|base|meta|animate|set)$/;
  const LOADED = /^(href|xlink:href|src|data|code(base)?|content|attributename|to|from|values?)$/i;
  const ADDRESS = /^(href|xlink:href|src|action|formaction|data)$/;
  // Names and dots do nothing. Code must call or assign, and markup must have a tag.
  const ACTS = /[(`]|(?<!^|\bon[a-z]{1,32})=|.=.{3}|\b(throw|new|instanceof|import)\b/i;
  const PLAIN_CALL = /^[\w.]+\(-?\d*\);?$/;
  const MARKS_UP = /[<&]/;
  const NAMES_PLACE = /^(?:[a-z]*:)?\/*(?:www\.)?(.*)/is;
  // Where markup, a template or a script writes out code: what introduces it, then the code.
  const CODE_PLACES = [
    /(?:\b(on[a-z]{1,32})|\s((?:[@:]|(?:x|v|hx|ng)-)[\w:.-]{1,64}))\s?=\s?\\?(?<quote>["'])(?<code>[^]{0,2048}?)\k<quote>/gi,
    /\s(on[a-z]{1,32})=(?<code>[^\s>"'`]{1,2048})/gi,
    /\b(eval|setTimeout|setInterval|Function|on[a-z]{1,32})(?:\(|["'],)\s?(?<quote>["'`])(?<code>.{0,2048}?)\k<quote>/g,
    /(javascript:)(?<code>[^"\n]{1,2048})/gi,
    /(\{\{)(?<code>[^]{0,512}?)\}\}/g,
  ];
  // These policies mark a sanitiser's input, which it only parses, and its output.
  const SANITISER = /^(dompurify(#|$)|angular$)/;
  // Comments and regular expressions count too, since a quote in one starts no string.
  const LITERAL = new RegExp([
    /"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|`(?:[^`\\$]|\\.|\$(?!\{))*`|\b\d[\w.]*/,
    /\/\*.*?(?:\*\/|$)|\/\/[^\n\r\u2028\u2029]*/,
    /\/(?<=(?:[(,=:[!&|?{;]|\breturn)\s?\/)(?:[^/\\\n[]|\\.|\[(?:[^\]\\\n]|\\.){0,256}\]){1,256}\//,
  ].map(({ source }) => source).join("|"), "gs");
  const trustedOrigins = [location.origin, ...scriptOrigins.split(/\s+/)];

  const sources = { fragment: [], query: [], path: [], name: [], message: [] };
  const typed = new Map();
  const typedEarlier = new Set();
  // A form on the site's previous page may have put a person's words into this address.
  const arrival = document.referrer.startsWith(`${location.origin}/`)
    ? [location.pathname, location.search, location.hash]
    : [];
  const sent = new Set();
  // What the page has anyway: the nodes that it was served with, its writes and its script files.
  const served = [];
  const written = new Set();
  const scriptFiles = new Map();
  let writtenSize = 0;
  let isWriting = false;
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

  function withoutEntities(text) {
    if (!/&(#|\w+;)/.test(text)) return text;
    const template = document.createElement("template");
    template.innerHTML = inert.createHTML(`<a title="${text.replaceAll('"', "&quot;")}">`);
    return template.content.firstChild.title;
  }

  function readingsOf(data) {
    const readings = stringsIn(data).flatMap((text) => {
      const once = unescaped(text);
      const packed = once.match(/[\w+/-]{12,}/g) ?? [];
      // A route may stand before the token, and both alphabets are in use.
      const tails = packed.flatMap((run) =>
        run.split("/", 8).map((_, at) => run.split("/").slice(at).join("/")));
      const unpacked = tails.map((run) =>
        attempt(() => atob(run.replaceAll("-", "+").replaceAll("_", "/")), ""));
      const unquoted = once.replace(/\\u([\da-f]{4})/gi, (_, hex) => unescape(`%u${hex}`));
      const spaced = unescaped(text.replaceAll("+", " "));
      return [text, once, unescaped(once), spaced, unquoted, withoutEntities(once), ...unpacked];
    });
    return [...new Set(readings.map(lower))];
  }

  function piecesOf(data) {
    const pieces = new Set();
    for (const reading of readingsOf(data)) {
      for (let at = 0; at + PIECE <= reading.length; at++) pieces.add(reading.substr(at, PIECE));
    }
    return pieces;
  }

  const isInSource = (text) =>
    Object.values(sources).flat().some((entry) =>
      (entry.readings ??= readingsOf(entry.data)).some((reading) => reading.includes(lower(text))));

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

  const codeOf = (script) => script.replace(LITERAL, "0");

  function keepServed(records) {
    if (isWriting) return;
    for (const { addedNodes } of records) for (const node of addedNodes) served.push(node);
  }

  // What a script writes while the page loads was not served with it.
  function skipWrittenNodes() {
    if (isWriting || document.readyState !== "loading") return;
    keepServed(parsing.takeRecords());
    isWriting = true;
    queueMicrotask(() => {
      parsing.takeRecords();
      isWriting = false;
    });
  }

  function keepWritten(markup) {
    if (written.has(markup) || markup.length > MOST_WRITTEN) return;
    written.add(markup);
    writtenSize += markup.length;
    for (const oldest of written) {
      if (writtenSize <= MOST_WRITTEN) break;
      written.delete(oldest);
      writtenSize -= oldest.length;
    }
  }

  function servedText(node) {
    if (!(node instanceof Element)) return node.nodeValue ?? "";
    const attributes = [...Reflect.get(Element.prototype, "attributes", node)];
    const pairs = attributes.map(({ name, value }) => ` ${name}="${value.replaceAll('"', "'")}"`);
    return pairs.join("") + (node instanceof HTMLTemplateElement ? node.innerHTML : "");
  }

  // A policy must answer at once. This runs only before a write is blamed, and once for each file.
  function readScriptFiles() {
    const stack = new Error().stack ?? "";
    const resources = performance.getEntriesByType("resource");
    const loaded = resources.filter(({ initiatorType }) => initiatorType === "script");
    const elements = [...Document.prototype.querySelectorAll.call(document, "script[src]")];
    for (const address of [...elements.map(({ src }) => src), ...loaded.map(({ name }) => name)]) {
      if (address === ownAddress || scriptFiles.has(address)) continue;
      const isTrusted = trustedOrigins.some((origin) => address.startsWith(`${origin}/`));
      if (scriptFiles.size >= MOST_SCRIPTS || !(isTrusted || stack.includes(address))) continue;
      const request = new XMLHttpRequest();
      attempt(() => (request.open("GET", address, false), request.send()));
      scriptFiles.set(address, { text: request.status === 200 ? request.responseText : "" });
    }
    return [...scriptFiles.values()];
  }

  const squeezed = (code) => lower(code).replace(/[\s\\]/g, "").replaceAll('"', "'");

  const codePlacesIn = (text) =>
    CODE_PLACES.flatMap((pattern) => [...text.matchAll(pattern)]).map((match) => ({
      opener: match[1] ?? match[2],
      code: squeezed(match.groups.code),
    }));

  // The server may have echoed the source. So the page's markup does not vouch for text that can
  // end a string, nor by a place whose opener the source has too. Script files do not vary.
  function isOwnCode(text) {
    const holds = ({ code }) => code.includes(squeezed(text));
    const markup = /["'`]/.test(text) ? [] : [...served.map(servedText), ...written];
    const isEcho = ({ opener }) => isInSource(opener);
    return (
      markup.some((own) => codePlacesIn(own).some((place) => holds(place) && !isEcho(place))) ||
      readScriptFiles().some((file) => (file.places ??= codePlacesIn(file.text)).some(holds))
    );
  }

  // The page's scripts name the address, or its origin where a source has no more than that.
  function isOwnAddress(address, origin, run) {
    const isOriginOnly = run.end < Math.min(address.length, origin.length + PIECE);
    const wanted = isOriginOnly ? [...`/"'\``].map((end) => origin + end) : [address];
    const names = (text) => wanted.some((one) => text.includes(one));
    const isScript = (node) => node instanceof HTMLScriptElement && !/json/.test(node.type);
    return (
      (isOriginOnly && served.some((node) => isScript(node) && names(node.src + node.text))) ||
      readScriptFiles().some((file) => names(file.text))
    );
  }

  function runChoosingOrigin(address, runs) {
    const url = attempt(() => new URL(address, document.baseURI));
    if (!url || trustedOrigins.includes(url.origin)) return undefined;
    const [start, scheme] = /^(\s*(?:[a-z]+:)?[/\\]*)[^/\\?#,]*/i.exec(address);
    const run = runs.find((run) => run.start <= scheme.length && run.end >= start.length);
    return run && !isOwnAddress(address, start, run) ? run : undefined;
  }

  const bringsCode = ({ text }) => ACTS.test(text) && !isOwnCode(text);
  const bringsUrlCode = ({ text }) =>
    bringsCode({ text: unescaped(text).replace(/^javascript:/i, "") });
  const bringsMarkup = ({ text }) => MARKS_UP.test(text);
  const bringsPlace = ({ text }, whole) => text === whole || NAMES_PLACE.exec(text)[1].length > 3;

  // What would run or load if `markup` were written into a page. Each parse is inert. A part has
  // a `shape`, the `content` that it runs or loads, a test of whether a run supplies that, and
  // for code the `carrier` that introduces it.
  function* activeParts(markup) {
    const template = document.createElement("template");
    template.innerHTML = inert.createHTML(markup);
    // A template drops <body onload>, and a document drops <td onclick>.
    const page = new DOMParser().parseFromString(inert.createHTML(markup), "text/html");
    const roots = [template.content, page];
    if (/<(style|title|textarea|xmp|iframe|no[a-z]+|plaintext)\b/i.test(markup)) {
      // Written into an SVG element, the content of <style> and its like is markup too.
      const drawing = document.createElement("template");
      drawing.innerHTML = inert.createHTML(`<svg>${markup}`);
      roots.push(drawing.content);
    }
    const part = (shape, content, brings, carrier) => ({ shape, content, brings, carrier });
    for (const root of roots) {
      // Named elements can stand in for the properties of their document or their form.
      const { querySelectorAll } = (root === page ? Document : DocumentFragment).prototype;
      for (const element of querySelectorAll.call(root, "*")) {
        const own = (property) => Reflect.get(Element.prototype, property, element);
        const tag = own("localName");
        if (element instanceof HTMLTemplateElement) roots.push(element.content);
        if (tag === "noscript") yield part(tag, element.innerHTML, bringsMarkup);
        const script = tag === "script" && element.textContent;
        if (script) yield part(`${tag} ${codeOf(script)}`, script, bringsCode, "<script");
        for (const { name, value } of own("attributes")) {
          const address = value.replace(/[\t\r\n]|^[\0- ]+/g, "");
          if (name.startsWith("on")) yield part(`${name} ${codeOf(value)}`, value, bringsCode, name);
          else if (name === "srcdoc") yield* activeParts(value);
          else if (tag !== "base" && ADDRESS.test(name) && /^javascript:/i.test(address)) {
            yield part(`url ${codeOf(unescaped(address))}`, value, bringsUrlCode);
          } else if (LOADER.test(tag) && LOADED.test(name)) {
            const isChosen = tag === "script" && runChoosingOrigin(value, tracedRuns(value));
            yield part(`${tag} ${name} ${Boolean(isChosen)}`, value, bringsPlace);
          }
        }
      }
    }
  }

  // The parts that the value would not have with plain words in place of `runs`.
  function partsAdded(value, runs, partsOf) {
    const parts = [...partsOf(value)];
    const surplus = new Map();
    const count = ({ shape }, step) => surplus.set(shape, (surplus.get(shape) ?? 0) + step);
    for (const part of parts) count(part, 1);
    if (parts.length) for (const part of partsOf(withoutSyntax(value, runs))) count(part, -1);
    return parts.filter(({ shape }) => surplus.get(shape) > 0);
  }

  // Sharing `<img onerror=` with a source proves nothing: what runs must come from there too.
  function isBrought({ content, brings, carrier }, markup) {
    // References or comments stand between its letters, so it cannot be traced.
    if (!markup.includes(content) && !markup.replaceAll("&amp;", "&").includes(content)) {
      return brings !== bringsCode || bringsCode({ text: content });
    }
    const isWhole = content !== "" && isInSource(content);
    if (isWhole && carrier) {
      if (isInSource(carrier)) return !isOwnCode(content);
      // A search for one of the page's handlers, which the page shows as text.
      const isShown = () => markup.replace(/<[^<>]*>/g, "").includes(content);
      if (carrier.startsWith("on") && PLAIN_CALL.test(content) && isShown()) return false;
    }
    const runs = isWhole ? [{ text: content }] : tracedRuns(content);
    return runs.some((run) => brings(run, content));
  }

  function likeliest(runs, offends) {
    const longest = runs.sort((a, b) => b.text.length - a.text.length).slice(0, 8);
    return longest.find((run) => offends([run])) ?? longest[0];
  }

  function runAddingMarkup(markup, runs) {
    const offends = (suspects) =>
      partsAdded(markup, suspects, activeParts).some((part) => isBrought(part, markup));
    return offends(runs) ? likeliest(runs, offends) : undefined;
  }

  function runAddingCode(script, runs) {
    const offends = (suspects) => codeOf(withoutSyntax(script, suspects)) !== codeOf(script);
    // A search for "tea with (cold) milk" shares `with (` with a framework's code, and no more.
    const complete = ({ text, end }) =>
      /[\w$({[!]/.test(script[end] ?? "") ? text.replace(/[(=]\s?\w{0,3}$/, "") : text;
    const acting = runs.filter((run) => ACTS.test(complete(run)));
    const foreign = offends(acting) ? acting.filter(bringsCode) : [];
    return offends(foreign) ? likeliest(foreign, offends) : undefined;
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

  const CHECKS = {
    createHTML: ["html", runAddingMarkup],
    createScript: ["script", runAddingCode],
    createScriptURL: ["url", runChoosingOrigin],
  };

  // Returns the value, or null, at which the browser refuses the write with a TypeError.
  function watch(method, value, sink) {
    const [context, blame] = CHECKS[method];
    const inspect = () => {
      rememberLocation();
      if (context === "html") skipWrittenNodes();
      const runs = tracedRuns(value);
      if (context === "html" && !runs.some(({ text }) => ACTS.test(text))) keepWritten(value);
      return runs.length && blame(value, runs);
    };
    // A failure here refuses the write, which monitor mode must never do.
    const run = mode === "enforce" ? inspect() : attempt(inspect);
    if (!run) return value;
    const isInTag = context === "html" && /<[^>]*$/.test(value.slice(0, run.start).slice(-1024));
    report(run, sink ?? "unknown", isInTag ? "attribute" : context);
    return mode === "enforce" ? null : value;
  }

  const eachMethod = (make) =>
    Object.fromEntries(Object.keys(CHECKS).map((method) => [method, make(method)]));

  // Another policy's results never reach the default one, so they are checked as they are made.
  const watchedRules = (name, rules) =>
    eachMethod((method) => rules?.[method] && ((...input) => {
      const value = rules[method](...input);
      if (value == null) return value;
      const checked = watch(method, String(value), `policy ${name} ${method}`);
      if (checked === null) throw new TypeError(`xssguard refused ${method} in policy ${name}.`);
      return checked;
    }));

  let inert;
  let pagesDefault;
  try {
    inert = trustedTypes.createPolicy("xssguard", { createHTML: (markup) => markup });
    trustedTypes.createPolicy("default", eachMethod((method) => (given, type, sink) => {
      isCalled = true;
      const value = pagesDefault ? pagesDefault[method]?.(given, type, sink) : given;
      return value == null ? null : watch(method, String(value), sink);
    }));
  } catch {
    return warn('it needs the Trusted Types policies "default" and "xssguard".');
  }

  const { createPolicy } = TrustedTypePolicyFactory.prototype;
  TrustedTypePolicyFactory.prototype.createPolicy = function (name, rules) {
    if (name !== "default" || pagesDefault || this !== trustedTypes) {
      const applied = SANITISER.test(name) ? rules : watchedRules(name, rules);
      return createPolicy.call(this, name, applied);
    }
    // There can be only one default policy, so ours applies the page's rules first.
    pagesDefault = rules ?? {};
    return trustedTypes.defaultPolicy;
  };

  const parsing = new MutationObserver(keepServed);
  parsing.observe(document, { childList: true, subtree: true });
  document.addEventListener("readystatechange", () => {
    keepServed(parsing.takeRecords());
    parsing.disconnect();
  }, { once: true });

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
