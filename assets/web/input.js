// Turns the browser's events into those that ui/web/page_input.cpp takes.

// ImGui's names, where they are not the browser's.
const KEY_NAMES = {
  ArrowLeft: "LeftArrow", ArrowRight: "RightArrow", ArrowUp: "UpArrow", ArrowDown: "DownArrow",
  ShiftLeft: "LeftShift", ShiftRight: "RightShift", ControlLeft: "LeftCtrl", ControlRight: "RightCtrl",
  AltLeft: "LeftAlt", AltRight: "RightAlt", MetaLeft: "LeftCtrl", MetaRight: "RightCtrl",
  BracketLeft: "LeftBracket", BracketRight: "RightBracket", Quote: "Apostrophe", Backquote: "GraveAccent",
  "[": "LeftBracket", "]": "RightBracket", "-": "Minus", "=": "Equal", ",": "Comma", ".": "Period", "/": "Slash",
};
// No page gets these with Ctrl, so Alt stands in.
const KEPT_BY_BROWSERS = ["N", "Q", "T", "W"];

// Letters and signs follow the keyboard's layout.
function keyName({ key, code }) {
  if (/^[a-z]$/i.test(key)) return key.toUpperCase();
  if (code.startsWith("Numpad")) return code.replace("Numpad", "Keypad");
  return (key.length === 1 && KEY_NAMES[key]) || (KEY_NAMES[code] ?? code.replace(/^(Key|Digit)/, ""));
}

function modifiersOf(event) {
  const isAltGraph = event.getModifierState("AltGraph");
  return { ctrl: (event.ctrlKey || event.metaKey) && !isAltGraph, shift: event.shiftKey, alt: event.altKey && !isAltGraph };
}

function pointerOf(event) {
  const [x, y] = [event.clientX, event.clientY].map((place) => Math.floor(place * devicePixelRatio));
  return { x, y, ...modifiersOf(event) };
}

function sizeEvent() {
  const [width, height] = [innerWidth, innerHeight].map((length) => Math.round(length * devicePixelRatio));
  return { type: "size", width, height, scale: devicePixelRatio, hidden: document.hidden };
}

function listenToPointer(canvas, field, send) {
  const onButton = (down) => (event) => {
    if (event.button > 2) return;
    event.preventDefault();
    field.focus({ preventScroll: true });
    send({ type: "button", button: [0, 2, 1][event.button], down, ...pointerOf(event) });
  };
  canvas.addEventListener("mousedown", onButton(true));
  addEventListener("mouseup", onButton(false));
  addEventListener("mousemove", (event) => send({ type: "move", ...pointerOf(event) }));
  document.documentElement.addEventListener("mouseleave", (event) => event.buttons || send({ type: "leave" }));
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const notch = [120, 3, 1][event.deltaMode];
    const pointer = pointerOf(event);
    let [across, up] = [-event.deltaX / notch, -event.deltaY / notch];
    // Browsers turn the wheel sideways for Shift, and give a pinch as small steps with Ctrl.
    if (event.shiftKey && up === 0) [across, up] = [0, across];
    if (event.ctrlKey && Math.abs(up) < 0.25) [up, pointer.ctrl] = [up * 4, false];
    send({ type: "wheel", across, up, ...pointer });
  }, { passive: false });
}

// Text comes through a hidden field, so that dead keys and input methods work.
function listenToKeys(field, send) {
  const held = new Map();
  const tap = (key, modifiers) => [true, false].forEach((down) => send({ type: "key", key, down, ...modifiers }));
  const asCtrl = { ctrl: true, alt: false };
  field.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    const [key, modifiers] = [keyName(event), modifiersOf(event)];
    const isPaste = modifiers.shift ? key === "Insert" : modifiers.ctrl && key === "V";
    if (isPaste) return;
    const standsIn = modifiers.alt && KEPT_BY_BROWSERS.includes(key);
    const isText = [...event.key].length === 1 || event.key === "Dead" || event.key === "Process";
    if (!isText || modifiers.ctrl || standsIn) event.preventDefault();
    // On a Mac, no key comes up while Command is down.
    if (standsIn || (event.metaKey && event.key !== "Meta")) return tap(key, { ...modifiers, ...asCtrl });
    held.set(event.code, key);
    send({ type: "key", key, down: true, ...modifiers });
  });
  field.addEventListener("keyup", (event) => {
    send({ type: "key", key: held.get(event.code) ?? keyName(event), down: false, ...modifiersOf(event) });
  });
  const takeText = (event) => {
    if (event.isComposing) return;
    if (field.value) send({ type: "text", text: field.value });
    field.value = "";
  };
  field.addEventListener("input", takeText);
  field.addEventListener("compositionend", takeText);
  field.addEventListener("paste", (event) => {
    event.preventDefault();
    send({ type: "paste", text: event.clipboardData.getData("text"), shift: false, ...asCtrl });
    tap("V", { shift: false, ...asCtrl });
  });
  field.addEventListener("blur", () => send({ type: "focus", has: false }));
  field.addEventListener("focus", () => send({ type: "focus", has: true }));
  // In a notebook, the keyboard stays with the cell until the window is clicked.
  if (top === self) field.focus();
}

function listenToSize(send) {
  const tell = () => send(sizeEvent());
  const watchScale = () => matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", () => {
    tell();
    watchScale();
  }, { once: true });
  addEventListener("resize", tell);
  document.addEventListener("visibilitychange", tell);
  watchScale();
}
