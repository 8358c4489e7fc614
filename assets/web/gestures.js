// Guesses what ui/heatmap/mouse.cpp and the camera will make of drags and the wheel, for the round trip until they say.

const ZOOM_PER_NOTCH = 1.3;
const PAN_PER_NOTCH = 40;
const SPARE_PIXELS = 4;

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

function keepInSight(axis) {
  const middle = (axis.pixels * axis.step) / 2;
  const slack = axis.extent - 2 * middle;
  axis.origin = clamp(axis.origin, Math.min(-middle, slack), Math.max(0, slack + middle));
}

function pan(axis, pixels) {
  axis.origin -= pixels * axis.step;
  keepInSight(axis);
}

function zoomTo(axis, wanted, about) {
  const isOutward = wanted > axis.step;
  const step = clamp(wanted, axis.leastStep, axis.mostStep);
  axis.origin += about * (axis.step - step);
  axis.step = step;
  if (!isOutward) return keepInSight(axis);
  const [slack, spare] = [axis.extent - axis.pixels * step, (SPARE_PIXELS * step) / 2];
  axis.origin = slack <= 0 ? slack / 2 : clamp(axis.origin, -spare, slack + spare);
}

class Gestures {
  #pending = [];
  #drag = null;

  // Returns whether the picture moves.
  note(event, heatmaps) {
    const under = heatmaps.find(({ takesGestures, corner: [left, top], x, y }) =>
      takesGestures && event.x >= left && event.x < left + x.pixels && event.y >= top && event.y < top + y.pixels);
    if (event.type === "button") {
      const pans = event.down && under && (event.button === 2 || (event.button === 0 && event.shift !== under.dragPans));
      this.#drag = pans ? { camera: under.camera, x: event.x, y: event.y, hasBegun: false } : null;
    }
    const drag = this.#drag;
    if (event.type === "move" && drag) {
      const [across, down] = [event.x - drag.x, event.y - drag.y];
      if (!drag.hasBegun && Math.hypot(across, down) < 3 * devicePixelRatio) return false;
      Object.assign(drag, { x: event.x, y: event.y, hasBegun: true });
      return this.#add(event, drag.camera, (x, y) => {
        pan(x, across);
        pan(y, down);
      });
    }
    if (event.type !== "wheel" || !under) return false;
    return this.#add(event, under.camera, (x, y) => {
      pan(x, event.across * PAN_PER_NOTCH * devicePixelRatio);
      const factor = ZOOM_PER_NOTCH ** event.up;
      let steps = [x.step / factor, y.step / factor];
      if (event.shift !== event.ctrl) {
        steps = event.shift ? [steps[0], y.step] : [x.step, steps[1]];
      } else if (factor > 1) {
        // Cells first become square.
        steps = [x.step, y.step].map((step) => Math.min(step, Math.max(...steps)));
      }
      zoomTo(x, steps[0], event.x - under.corner[0] + 0.5);
      zoomTo(y, steps[1], event.y - under.corner[1] + 0.5);
    });
  }

  settle(lastHandled) {
    this.#pending = this.#pending.filter(({ number }) => number > lastHandled);
  }

  predict(heatmap) {
    const [x, y] = [{ ...heatmap.x }, { ...heatmap.y }];
    for (const { camera, move } of this.#pending) {
      if (camera === heatmap.camera) move(x, y);
    }
    return { x, y };
  }

  #add({ number }, camera, move) {
    this.#pending.push({ number, camera, move });
    return true;
  }
}
