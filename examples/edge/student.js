// An xssguard bundle's network in a browser or a WebView.
import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";

const FORMAT_VERSION = 1;
const NETWORK = "model.onnx";
const LOGIT_TOLERANCE = 2e-3;

// Threads need cross-origin isolation, which a WebView seldom has.
ort.env.wasm.numThreads = 1;

async function fetchChecked(folder, manifest, name) {
  const bytes = await (await fetch(`${folder}/${name}`)).arrayBuffer();
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  const hex = Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
  if (hex !== manifest.files[name]) throw new Error(`${name} does not match its checksum.`);
  return new Uint8Array(bytes);
}

// Throws unless the network reproduces the bundle's reference vectors.
export async function loadStudent(folder) {
  const manifest = await (await fetch(`${folder}/manifest.json`)).json();
  if (manifest.format_version !== FORMAT_VERSION) throw new Error("The bundle's format is newer.");
  const [network, reference] = await Promise.all(
    [NETWORK, "reference.json"].map((name) => fetchChecked(folder, manifest, name)),
  );
  const session = await ort.InferenceSession.create(network);
  const signInputs = session.inputMetadata.find(({ name }) => name === "signs").shape[1];

  // A window is `tokens`, and `signs` with one bit for each kind of parser evidence.
  async function logits(windows) {
    const tokens = BigInt64Array.from(windows.flatMap((window) => window.tokens), BigInt);
    const signs = Float32Array.from(
      windows.flatMap((window) => Array.from({ length: signInputs }, (_, n) => (window.signs >> n) & 1)),
    );
    const output = await session.run({
      tokens: new ort.Tensor("int64", tokens, [windows.length, windows[0].tokens.length]),
      signs: new ort.Tensor("float32", signs, [windows.length, signInputs]),
    });
    return Array.from(output.logits.data);
  }

  const vectors = JSON.parse(new TextDecoder().decode(reference));
  const errors = (await logits(vectors)).map((logit, n) => Math.abs(logit - vectors[n].logits[NETWORK]));
  const largestError = Math.max(...errors);
  if (!(largestError <= LOGIT_TOLERANCE)) {
    throw new Error(`The reference vectors are missed by up to ${largestError}.`);
  }
  const scores = async (windows) => (await logits(windows)).map((logit) => 1 / (1 + Math.exp(-logit)));
  return { scores, threshold: manifest.threshold, vectors, largestError, bytes: network.length };
}
