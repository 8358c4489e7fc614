// The connection to the server, which holds all of the window's state.

const TAKEN_OVER = 4000;
const ENDED = 4001;
const LONGEST_MESSAGE = 16 << 20;
const TILES_EACH_DRAW = 16;
const CURSORS = ["default", "text", "move", "ns-resize", "ew-resize", "nesw-resize", "nwse-resize", "pointer"];

const canvas = document.querySelector("canvas");
const notice = document.querySelector("#notice");

// A click on it calls `then`.
function say(text, then = null) {
  Object.assign(notice, { textContent: text, hidden: !text, onclick: then });
}

// As Packet::sealed made it.
async function unpack(packed) {
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  let at = 4 + new DataView(bytes.buffer).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(bytes.subarray(4, at)));
  return { header, parts: header.parts.map((part) => [part, bytes.subarray(at, (at += part.length))]) };
}

function download({ name }, bytes) {
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function copy(text) {
  navigator.clipboard.writeText(text).catch(() => {
    say("Click to copy it to the clipboard.", () => navigator.clipboard.writeText(text).finally(() => say("")));
  });
}

class Link {
  #socket = null;
  #gestures = new Gestures();
  #lastEvent = 0;
  #tilesOwed = 0;
  #failures = 0;
  #isDrawDue = false;

  constructor(painter) {
    this.painter = painter;
  }

  connect() {
    const socket = new WebSocket(`ws://${location.host}/${location.search}`);
    socket.binaryType = "arraybuffer";
    let received = 0;
    let receipt = null;
    let inOrder = Promise.resolve();
    socket.onopen = () => {
      [this.#socket, this.#lastEvent, this.#failures, this.#gestures] = [socket, 0, 0, new Gestures()];
      this.painter.forget();
      say("");
      this.send(sizeEvent());
    };
    socket.onmessage = ({ data }) => {
      const unpacking = unpack(data);
      inOrder = inOrder.then(async () => {
        const packet = await unpacking;
        if (socket !== this.#socket) return;
        this.#take(packet);
        received += data.byteLength;
        receipt ??= setTimeout(() => {
          receipt = null;
          if (socket === this.#socket) socket.send(JSON.stringify({ received }));
        }, 2);
      }).catch((error) => say(`The page has failed: ${error.message}. Click to reload it.`, () => location.reload()));
    };
    socket.onclose = ({ code }) => {
      this.#socket = null;
      document.body.dataset.state = "away";
      if (code === ENDED) return say("The window has closed.");
      if (code === TAKEN_OVER) {
        return say("The window is open in another page. Click to bring it here.", () => {
          say("Connecting…");
          this.connect();
        });
      }
      say("The connection is lost, but your edits are kept on the server. Trying again…");
      setTimeout(() => this.connect(), Math.min(250 * 2 ** this.#failures++, 4000));
    };
  }

  send(event) {
    if (!this.#socket) return;
    if (event.type === "paste" && new Blob([JSON.stringify(event)]).size > LONGEST_MESSAGE - 100) {
      event.text = "";
      say("That is too much to paste: over 16 MiB. Save it as a file on the server.", () => say(""));
    }
    event.number = ++this.#lastEvent;
    document.body.dataset.state = "waiting";
    this.#socket.send(JSON.stringify(event));
    if (this.#gestures.note(event, this.painter.heatmaps)) this.#drawSoon();
  }

  #take({ header, parts }) {
    const painter = this.painter;
    if (header.lists) {
      painter.takeFrame(header);
      this.#gestures.settle(header.handled);
      document.title = header.title;
      canvas.style.cursor = CURSORS[header.cursor] ?? "default";
    }
    const takers = {
      picture: (part, bytes) => painter.takePicture(part, bytes),
      palette: (part, bytes) => painter.takePalette(part, bytes),
      geometry: (part, bytes) => painter.takeGeometry(part, bytes),
      tile: (part, bytes) => painter.takeTile(part, bytes),
      clipboard: (_, bytes) => copy(new TextDecoder().decode(bytes)),
      download,
    };
    for (const [part, bytes] of parts) takers[part.kind](part, bytes);
    // The other tiles are out of sight. Drawing after each would slow a browser that has no GPU.
    const shows = header.lists || (this.#tilesOwed > 0 && header.owed % TILES_EACH_DRAW === 0);
    this.#tilesOwed = header.owed ?? this.#tilesOwed;
    if (shows) this.#drawSoon();
  }

  #drawSoon() {
    if (this.#isDrawDue) return;
    this.#isDrawDue = true;
    requestAnimationFrame(() => {
      this.#isDrawDue = false;
      const frame = this.painter.frame;
      this.painter.draw((heatmap) => this.#gestures.predict(heatmap));
      const isExact = frame?.isFinal && frame.handled === this.#lastEvent && this.#tilesOwed === 0;
      if (this.#socket) document.body.dataset.state = isExact ? "exact" : "passing";
    });
  }
}

const context = canvas.getContext("webgl2", { alpha: false, antialias: false, depth: false });
if (context) {
  const link = new Link(new Painter(canvas, context));
  const field = document.querySelector("textarea");
  const send = (event) => link.send(event);
  listenToPointer(canvas, field, send);
  listenToKeys(field, send);
  listenToSize(send);
  canvas.addEventListener("webglcontextlost", () => location.reload());
  link.connect();
} else {
  say("This browser has no WebGL 2, or it is turned off.");
}
