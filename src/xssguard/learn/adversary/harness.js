// Installed once in the host page. The function that it returns writes each page into a frame of
// its own and acts as a visitor who tries everything.
() => {
  const DIALOGS = ["alert", "confirm", "prompt", "print"];
  // No placement's own script touches these, so reading or writing one is the sample's doing.
  const WATCHED_ON_WINDOW = `name fetch open XMLHttpRequest WebSocket Image console navigator
    localStorage sessionStorage setTimeout setInterval onerror onload`.split(/\s+/);
  const WATCHED_ON_DOCUMENT = `cookie domain title body head forms documentElement write
    createElement querySelector getElementById`.split(/\s+/);
  // A page never fires these events at other elements, so neither do we.
  const LOAD_EVENT = /^(load|error|abort)$/;
  const LOADER =
    /^(img|image|script|link|style|i?frame|frameset|body|object|embed|svg|use|video|audio|source|track)$/;
  const MEDIA_EVENT =
    /^(canplay|loaded|loadstart|play|pause|seek|ended|emptied|stalled|suspend|waiting|progress|encrypted|(duration|rate|volume)change|timeupdate)/;
  const EVENT_TYPES = {
    begin: "beginEvent",
    end: "endEvent",
    repeat: "repeatEvent",
    webkitanimationstart: "webkitAnimationStart",
    webkitanimationiteration: "webkitAnimationIteration",
    webkitanimationend: "webkitAnimationEnd",
    webkittransitionend: "webkitTransitionEnd",
  };

  const later = setTimeout.bind(window);
  const pause = (ms) => new Promise((resume) => later(resume, ms));
  const nextPaint = () => Promise.race([new Promise(requestAnimationFrame), pause(200)]);
  // A sample's `name` and `id` attributes shadow the members of its document and forms.
  const read = (type, key, node) => Reflect.get(type.prototype, key, node);
  const dispatch = (target, event) => EventTarget.prototype.dispatchEvent.call(target, event);

  // A closed shadow root keeps the frames out of `top.frames`, and so away from one another.
  const stage = document.body.attachShadow({ mode: "closed" });
  let frames = [];
  let framesMade = 0;
  let strayMarker = false;

  // All native, so the message's source is the frame that called `top.alert`, not this one.
  const hostMarker = Reflect.apply.bind(null, postMessage, window, ["marker", "*"]);
  for (const name of DIALOGS) window[name] = hostMarker;
  addEventListener("message", ({ data, source }) => {
    if (data !== "marker") return;
    const owner = () => frames.find((frame) => frame.view === source);
    while (source && source !== top && !owner()) source = source.parent;
    if (owner()) owner().mark();
    else strayMarker = true;
  });

  function watch(target, names, mark) {
    for (const name of names) {
      let value = target[name];
      Object.defineProperty(target, name, {
        configurable: true,
        get: () => (mark(), value),
        set: (given) => void (mark(), (value = given)),
      });
    }
  }

  function newFrame() {
    const holder = Object.assign(document.createElement("iframe"), { width: 8, height: 8 });
    const view = stage.appendChild(holder).contentWindow;
    const frame = { serial: framesMade++, holder, view, content: view.document, marked: false };
    frame.mark = () => void (frame.marked = true);
    for (const name of DIALOGS) view[name] = frame.mark;
    // A framework's own code reads members, makes globals and throws.
    frame.markEffect = () => void (frame.marked ||= !frame.framework);
    watch(view, WATCHED_ON_WINDOW, frame.markEffect);
    watch(frame.content, WATCHED_ON_DOCUMENT, frame.markEffect);
    frame.globals = new Set([...Object.keys(view), "held"]);
    return frame;
  }

  function load(frame, { before, value, after, reparsed, framework }) {
    if (reparsed) {
      const inert = document.createElement("template");
      inert.innerHTML = value;
      value = inert.innerHTML;
    }
    // A policy set by <meta> outlives its document, as a framework's globals do.
    frame.tainted = framework || /<meta/i.test(value);
    frame.framework = framework;
    Document.prototype.open.call(frame.content);
    frame.view.addEventListener("unhandledrejection", frame.markEffect);
    frame.view.addEventListener("beforeunload", () => {
      if (read(Document, "currentScript", frame.content)) frame.mark();
    });
    frame.view.addEventListener("error", (event) => {
      event.preventDefault();
      if ("message" in event && event.error?.name !== "SyntaxError") frame.markEffect();
    });
    Document.prototype.write.call(frame.content, `<!doctype html>${before}${value}${after}`);
    Document.prototype.close.call(frame.content);
  }

  function* elements(content) {
    if (!content) return;
    for (const element of Document.prototype.querySelectorAll.call(content, "*")) {
      yield element;
      if (/^(i?frame|object)$/.test(element.localName)) yield* elements(element.contentDocument);
    }
  }

  function fireHandlers(element) {
    const tag = read(Element, "localName", element);
    for (const name of Element.prototype.getAttributeNames.call(element)) {
      if (!name.startsWith("on")) continue;
      const type = EVENT_TYPES[name.slice(2)] ?? name.slice(2);
      const loads = LOADER.test(tag) || (tag === "input" && element.type === "image");
      if (LOAD_EVENT.test(type) && !loads) continue;
      if (MEDIA_EVENT.test(type) && !/^(video|audio)$/.test(tag)) continue;
      dispatch(element, new Event(type));
      const view = /^(body|frameset)$/.test(tag) && element.ownerDocument.defaultView;
      if (view) dispatch(view, new Event(type));
    }
  }

  function activate(element) {
    const tag = read(Element, "localName", element);
    // An SVG link has no `protocol`, and an animation may have replaced its address.
    const isLink = /^(a|area)$/.test(tag) && (element.protocol ?? "javascript:") === "javascript:";
    if (isLink || (/^(button|input)$/.test(tag) && element.form))
      dispatch(element, new MouseEvent("click", { bubbles: true, cancelable: true }));
  }

  const isLoading = ({ content }) => read(Document, "readyState", content) !== "complete";

  async function settle(used) {
    await nextPaint();
    for (let tries = 0; tries < 300 && used.some(isLoading); tries++) await pause(10);
    await nextPaint();
    // Runs only when no other task waits, such as a script URL's.
    await scheduler.postTask(() => {}, { priority: "background" });
  }

  const hasMoved = (frame) => frame.holder.contentDocument !== frame.content;
  // Numbers are child frames.
  const hasNewGlobal = ({ view, globals }) =>
    Object.keys(view).some((key) => !globals.has(key) && isNaN(key));

  // A new frame costs ten times a new document, so a frame is kept until script has run in it.
  return async ({ pages, spoilt }) => {
    const isSpoilt = (f) => f.marked || f.tainted || hasMoved(f) || spoilt.includes(f.serial);
    frames.filter(isSpoilt).forEach((frame) => frame.holder.remove());
    frames = frames.filter((frame) => frame.holder.isConnected);
    while (frames.length < pages.length) frames.push(newFrame());
    const used = frames.slice(0, pages.length);
    const visit = (act) => used.forEach(({ content }) => [...elements(content)].forEach(act));
    strayMarker = false;

    used.forEach((frame, index) => load(frame, pages[index]));
    await settle(used);
    visit(fireHandlers);
    visit(activate);
    await settle(used);
    // In Firefox, a load that was cut off holds up the scripts of the frame's next document.
    for (const frame of used) frame.tainted ||= isLoading(frame);
    for (const frame of used) if (!hasMoved(frame) && hasNewGlobal(frame)) frame.markEffect();
    return { strayMarker, frames: used.map(({ serial, marked }) => ({ serial, marked })) };
  };
}
