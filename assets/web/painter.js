// Keeps what the server has sent, and draws it as ImGui's OpenGL back end and the desktop's heatmap layer do.

const MISSING_SHADE = 0xffff;
const VERTEX_BYTES = 20;
const QUAD_OF_INDICES = 12;
const SHADER_START = `#version 300 es
precision highp float; precision highp int; precision highp sampler2D; precision highp usampler2D; precision highp isampler2D;`;

const interfaceShaders = {
  vertex: `#version
    layout(location = 0) in vec2 position; layout(location = 1) in vec2 source; layout(location = 2) in vec4 tint;
    uniform vec2 screen; uniform vec4 stretch;
    out vec2 place; out vec4 shade;
    void main() {
      place = source;
      shade = tint;
      gl_Position = vec4((position * stretch.xy + stretch.zw) * (vec2(2.0, -2.0) / screen) + vec2(-1.0, 1.0), 0.0, 1.0);
    }`,
  fragment: `#version
    uniform sampler2D picture;
    in vec2 place; in vec4 shade; out vec4 color;
    void main() { color = shade * texture(picture, place); }`,
};

// Undoes as_planes in frame_stream.cpp.
function fromPlanes(planes, record) {
  const bytes = new Uint8Array(planes.length);
  let next = 0;
  for (let plane = 0; plane < record; plane++) {
    for (let at = plane, value = 0; at < bytes.length; at += record) bytes[at] = value += planes[next++];
  }
  return bytes;
}

function cellOf(bins, element) {
  if (element < bins.first || element >= bins.end) return -1;
  return Math.floor(((element - bins.first) * bins.perCells + bins.skipped) / bins.elements);
}

// As AxisCamera::cell_of_each_pixel.
function cellOfEachPixel(axis, bins) {
  const end = Math.ceil(axis.extent / axis.bin) * axis.bin;
  return Int32Array.from({ length: axis.pixels }, (_, pixel) => {
    const position = axis.origin + (pixel + 0.5) * axis.step;
    return position < 0 || position >= end ? -1 : cellOf(bins, Math.min(Math.floor(position), axis.extent - 1));
  });
}

// Until its own tiles come, each cell has the shade that its first element had.
function inheritedShades(sheet, old) {
  const width = sheet.columns.cells;
  const shades = new Uint16Array(width * sheet.rows.cells).fill(MISSING_SHADE);
  if (!old || !sheet.inherits) return shades;
  const [rows, columns] = ["rows", "columns"].map((side) => {
    const bins = sheet[side];
    const firstOf = (cell) => bins.first + (cell && Math.ceil((cell * bins.elements - bins.skipped) / bins.perCells));
    return Int32Array.from({ length: bins.cells }, (_, cell) => cellOf(old[side], firstOf(cell)));
  });
  const before = old.shades;
  rows.forEach((oldRow, row) => {
    const [from, to] = [oldRow * old.columns.cells, row * width];
    for (let column = 0; oldRow >= 0 && column < width; column++) {
      if (columns[column] >= 0) shades[to + column] = before[from + columns[column]];
    }
  });
  return shades;
}

class Painter {
  frame = null;
  #pictures = new Map();
  #palettes = new Map();
  #geometry = new Map();
  #sheets = new Map();

  constructor(canvas, gl) {
    this.canvas = canvas;
    this.gl = gl;
    this.interfaceProgram = this.#program(interfaceShaders);
    this.heatmapProgram = this.#program(heatmapShaders);
    this.cellTables = [this.#texture(gl.NEAREST), this.#texture(gl.NEAREST)];
    this.interfaceVertices = gl.createVertexArray();
    gl.bindVertexArray(this.interfaceVertices);
    for (const attribute of [0, 1, 2]) gl.enableVertexAttribArray(attribute);
    gl.pixelStorei(gl.UNPACK_ALIGNMENT, 1);
  }

  get heatmaps() {
    return (this.frame?.lists ?? []).flatMap((list) => list.commands.filter((command) => command.sheets));
  }

  // The server thinks that a page which has just joined has nothing.
  forget() {
    this.takeFrame(null);
  }

  takeFrame(frame) {
    const gl = this.gl;
    this.frame = frame;
    const lists = frame?.lists ?? [];
    const sheets = this.heatmaps.flatMap((heatmap) => heatmap.sheets);
    const keepOnly = (things, keys) => {
      const kept = new Set(keys);
      for (const [key, thing] of things) {
        if (kept.has(key)) continue;
        if (thing.texture) gl.deleteTexture(thing.texture);
        for (const buffer of thing.buffers ?? []) gl.deleteBuffer(buffer);
        things.delete(key);
      }
    };
    keepOnly(this.#geometry, lists.map((list) => list.name));
    keepOnly(this.#pictures, lists.flatMap((list) => list.commands.map((command) => command[0])));
    keepOnly(this.#palettes, this.heatmaps.map((heatmap) => heatmap.palette));
    keepOnly(this.#sheets, sheets.map((sheet) => sheet.id));
    for (const sheet of sheets) {
      const old = this.#sheets.get(sheet.id);
      if (old?.version === sheet.version) continue;
      const shades = inheritedShades(sheet, old);
      const texture = old?.texture ?? this.#texture(gl.NEAREST);
      gl.bindTexture(gl.TEXTURE_2D, texture);
      const [width, height] = [sheet.columns.cells, sheet.rows.cells];
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.R16UI, width, height, 0, gl.RED_INTEGER, gl.UNSIGNED_SHORT, shades);
      this.#sheets.set(sheet.id, { ...sheet, shades, texture });
    }
  }

  takePicture({ id, isFont, size: [width, height], rows: [first, count] }, bytes) {
    const gl = this.gl;
    if (!this.#pictures.has(id)) {
      this.#pictures.set(id, { texture: this.#texture(isFont ? gl.LINEAR : gl.NEAREST) });
      gl.texStorage2D(gl.TEXTURE_2D, 1, isFont ? gl.RGBA8 : gl.RGB8, width, height);
    }
    gl.bindTexture(gl.TEXTURE_2D, this.#pictures.get(id).texture);
    gl.texSubImage2D(gl.TEXTURE_2D, 0, 0, first, width, count, isFont ? gl.RGBA : gl.RGB, gl.UNSIGNED_BYTE, bytes);
  }

  takePalette({ id }, bytes) {
    const gl = this.gl;
    this.#palettes.set(id, { texture: this.#texture(gl.NEAREST) });
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGB8, bytes.length / 3, 1, 0, gl.RGB, gl.UNSIGNED_BYTE, bytes);
  }

  takeGeometry({ list, vertexBytes }, bytes) {
    const gl = this.gl;
    if (!this.#geometry.has(list)) this.#geometry.set(list, { buffers: [gl.createBuffer(), gl.createBuffer()] });
    this.#bindGeometry(list);
    gl.bufferData(gl.ARRAY_BUFFER, fromPlanes(bytes.subarray(0, vertexBytes), VERTEX_BYTES), gl.DYNAMIC_DRAW);
    gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, fromPlanes(bytes.subarray(vertexBytes), QUAD_OF_INDICES), gl.DYNAMIC_DRAW);
  }

  takeTile({ sheet: id, box: [x, y, width, height] }, bytes) {
    const gl = this.gl;
    const sheet = this.#sheets.get(id);
    const count = width * height;
    const tile = new Uint16Array(count);
    for (let i = 0; i < count; i++) tile[i] = (bytes[i] << 3) | ((bytes[count + (i >> 1)] >> ((i & 1) * 3)) & 7);
    for (let row = 0; row < height; row++) {
      sheet.shades.set(tile.subarray(row * width, (row + 1) * width), (y + row) * sheet.columns.cells + x);
    }
    gl.bindTexture(gl.TEXTURE_2D, sheet.texture);
    gl.texSubImage2D(gl.TEXTURE_2D, 0, x, y, width, height, gl.RED_INTEGER, gl.UNSIGNED_SHORT, tile);
  }

  // `predict` gives a heatmap's axes after the gestures that the server has not answered yet.
  draw(predict) {
    const { gl, frame, canvas } = this;
    if (!frame) return;
    const [width, height] = frame.size;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    Object.assign(canvas.style, { width: `${width / devicePixelRatio}px`, height: `${height / devicePixelRatio}px` });
    gl.disable(gl.SCISSOR_TEST);
    gl.clearColor(...frame.background, 1);
    gl.clear(gl.COLOR_BUFFER_BIT);
    for (const list of frame.lists) {
      let moved = null;
      this.#prepareInterface(list);
      for (const command of list.commands) {
        if (command.sheets) {
          moved = { from: command, to: predict(command) };
          this.#drawHeatmap(command, moved.to);
          this.#prepareInterface(list);
        } else {
          this.#drawTriangles(command, moved);
        }
      }
    }
  }

  #prepareInterface(list) {
    const gl = this.gl;
    gl.viewport(0, 0, ...this.frame.size);
    gl.enable(gl.SCISSOR_TEST);
    gl.enable(gl.BLEND);
    gl.blendFuncSeparate(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA, gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
    gl.useProgram(this.interfaceProgram.program);
    gl.uniform2f(this.interfaceProgram.screen, ...this.frame.size);
    this.#bindGeometry(list.name);
  }

  #drawTriangles([picture, firstVertex, firstIndex, count, left, top, right, bottom], moved) {
    const gl = this.gl;
    if (right <= left || bottom <= top) return;
    // Digits, borders and marks are clipped to their heatmap, and move with it.
    const isOverlay = moved && Math.abs(left - moved.from.corner[0]) + Math.abs(top - moved.from.corner[1]) <= 8 * devicePixelRatio;
    const [x, y] = ["x", "y"].map((side, place) => {
      if (!isOverlay) return [1, 0];
      const [from, to, corner] = [moved.from[side], moved.to[side], moved.from.corner[place]];
      return [from.step / to.step, corner * (1 - from.step / to.step) + (from.origin - to.origin) / to.step];
    });
    gl.uniform4f(this.interfaceProgram.stretch, x[0], y[0], x[1], y[1]);
    gl.scissor(left, this.frame.size[1] - bottom, right - left, bottom - top);
    gl.bindTexture(gl.TEXTURE_2D, this.#pictures.get(picture).texture);
    const start = firstVertex * VERTEX_BYTES;
    gl.vertexAttribPointer(0, 2, gl.FLOAT, false, VERTEX_BYTES, start);
    gl.vertexAttribPointer(1, 2, gl.FLOAT, false, VERTEX_BYTES, start + 8);
    gl.vertexAttribPointer(2, 4, gl.UNSIGNED_BYTE, true, VERTEX_BYTES, start + 16);
    gl.drawElements(gl.TRIANGLES, count, gl.UNSIGNED_SHORT, firstIndex * 2);
  }

  #drawHeatmap({ corner: [left, top], palette, sheets }, { x, y }) {
    const gl = this.gl;
    gl.viewport(left, this.frame.size[1] - top - y.pixels, x.pixels, y.pixels);
    gl.disable(gl.SCISSOR_TEST);
    gl.disable(gl.BLEND);
    gl.useProgram(this.heatmapProgram.program);
    gl.bindVertexArray(null);
    const bind = (unit, uniform, texture) => {
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(gl.TEXTURE_2D, texture);
      gl.uniform1i(this.heatmapProgram[uniform], unit);
    };
    for (const { id, rows, columns } of sheets) {
      for (const [place, uniform, axis, bins] of [[0, "column_cells", x, columns], [1, "row_cells", y, rows]]) {
        bind(3 - place, uniform, this.cellTables[place]);
        gl.texImage2D(gl.TEXTURE_2D, 0, gl.R32I, axis.pixels, 1, 0, gl.RED_INTEGER, gl.INT, cellOfEachPixel(axis, bins));
      }
      bind(1, "shades", this.#sheets.get(id).texture);
      bind(0, "palette", this.#palettes.get(palette).texture);
      gl.drawArrays(gl.TRIANGLES, 0, 3);
    }
  }

  #bindGeometry(name) {
    const gl = this.gl;
    const [vertices, indices] = this.#geometry.get(name).buffers;
    gl.bindVertexArray(this.interfaceVertices);
    gl.bindBuffer(gl.ARRAY_BUFFER, vertices);
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, indices);
  }

  // It is left bound.
  #texture(filter) {
    const gl = this.gl;
    const texture = gl.createTexture();
    gl.bindTexture(gl.TEXTURE_2D, texture);
    for (const name of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER]) gl.texParameteri(gl.TEXTURE_2D, name, filter);
    for (const name of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, name, gl.CLAMP_TO_EDGE);
    return texture;
  }

  // With the place of each uniform, by its name.
  #program({ vertex, fragment }) {
    const gl = this.gl;
    const program = gl.createProgram();
    for (const [stage, source] of [[gl.VERTEX_SHADER, vertex], [gl.FRAGMENT_SHADER, fragment]]) {
      const shader = gl.createShader(stage);
      gl.shaderSource(shader, source.replace(/#version.*/, SHADER_START));
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    }
    gl.linkProgram(program);
    if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(program));
    const result = { program };
    for (let i = 0; i < gl.getProgramParameter(program, gl.ACTIVE_UNIFORMS); i++) {
      const { name } = gl.getActiveUniform(program, i);
      result[name] = gl.getUniformLocation(program, name);
    }
    return result;
  }
}
