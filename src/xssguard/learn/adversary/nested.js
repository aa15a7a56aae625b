// Runs first in every document, where no debugger reports scripts. A sample's own nested documents
// tell the host page of their effects. The harness watches the frames that it made itself.
() => {
  if (parent === top && location.protocol !== "data:") return;
  const mark = () => top.postMessage("marker", "*");
  for (const name of ["alert", "confirm", "prompt", "print"]) window[name] = mark;
  addEventListener("unhandledrejection", mark);
  addEventListener("error", ({ error }) => error?.name === "SyntaxError" || mark());
}
