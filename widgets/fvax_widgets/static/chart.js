// Draws the bars in view on the Bokeh figure.

const NOISE = "rgba(128, 128, 128, 0.22)"; // the same quiet grey on a light or a dark page
const CHARACTER = 6.3; // pixels, on average
const MARGINS = 62;

const fillOf = (segment) => (segment.kind === "noise" ? NOISE : segment.color);
const isHidden = (segment, state) => segment.kind === "group" && state.hidden?.includes(segment.label);
// The mark keeps what follows a right-to-left name to its right.
const onCanvas = (text) => text.replace(RIGHT_TO_LEFT, "$&\u200e");

function columns(names, rows) {
  return Object.fromEntries(names.map((name) => [name, rows.map((row) => row[name])]));
}

function inkOn(hex) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  return 0.3 * red + 0.59 * green + 0.11 * blue > 140 ? "#111111" : "#ffffff";
}

// BokehJS cannot parse every CSS colour, so this paints one and reads it back.
function plainColor(css) {
  const brush = new OffscreenCanvas(1, 1).getContext("2d");
  brush.fillStyle = css;
  brush.fillRect(0, 0, 1, 1);
  const [red, green, blue, alpha] = brush.getImageData(0, 0, 1, 1).data;
  return `rgba(${red}, ${green}, ${blue}, ${(alpha / 255).toFixed(2)})`;
}

// One row for each segment of a bar that stands between `start` and `end`.
function cells(bar, state, start, end) {
  return bar.parts
    .filter(({ segment }) => !isHidden(segment, state))
    .map(({ segment, value, low, high }) => {
      const { hatch, kind, label } = segment;
      return { start, end, low, high, hatch, kind, label, color: fillOf(segment), value: value ?? NaN };
    });
}

// The labels that fit inside the segments of the global bar.
function inscriptions(rows, pixelsPerUnit, ink) {
  return rows.flatMap((row) => {
    const room = ((row.high - row.low) * pixelsPerUnit - 4) / CHARACTER;
    const share = `${Math.round(100 * row.value)}%`;
    const text = [`${onCanvas(row.label)} · ${share}`, share].find((t) => t.length <= room);
    const color = row.kind === "noise" ? ink : inkOn(row.color);
    return text ? [{ x: (row.low + row.high) / 2, y: 0.5, text, color }] : [];
  });
}

// Upright labels with their variance while they fit; else turned, and thinned when crowded.
function axisLabels(bars, width) {
  const pitch = width / bars.length;
  const longest = Math.max(5, ...bars.map((bar) => bar.short.length));
  const upright = longest * CHARACTER + 4 <= pitch;
  const step = Math.ceil(14 / pitch);
  const last = bars.length - 1;
  const below = (bar) => (upright && !absent(bar.variance) ? `\n${percent(bar.variance)}` : "");
  return {
    upright,
    // A long label at a slant would leave the figure at its left.
    angle: upright ? "horizontal" : longest > 14 || pitch < 18 ? "vertical" : 1,
    text: bars.map((bar) => onCanvas(bar.short) + below(bar)),
    ticks: bars.map((_, i) => i).filter((i) => i === last || (i % step === 0 && i + step <= last)),
  };
}

async function mountChart(Bokeh, figure, host) {
  const canvas = host.appendChild(document.createElement("div"));
  canvas.inert = true; // pointing.js takes the pointer and the keys
  const views = await Bokeh.embed.embed_item(JSON.parse(figure), canvas);
  const doc = views.roots[0].model.document;
  const models = new Map([...doc.all_models].map((model) => [model.name, model]));
  const named = (name) => models.get(name);
  const [overall, plot] = [named("overall"), named("directions")];
  const [xAxis, yAxis] = [plot.below[0], plot.left[0]];
  const layers = [...plot.renderers, ...overall.renderers];
  let [view, state] = [null, {}];
  let box = () => ({});
  let ink = "#222222";
  let width = host.clientWidth - MARGINS;

  function fill(name, rows) {
    const source = named(name);
    if (rows.length || source.get_length()) source.data = columns(Object.keys(source.data), rows);
    // Even an empty layer costs time at each paint.
    for (const layer of layers) if (layer.data_source === source) layer.visible = rows.length > 0;
  }

  function fillCells(name, rows) {
    fill(name, rows);
    for (const layer of models.keys()) {
      if (layer?.startsWith(`${name} `)) fill(layer, rows.filter((row) => row.hatch === layer.at(-1)));
    }
  }

  function drawOverall({ scene, whole }, floored, width) {
    overall.visible = Boolean(whole);
    if (!whole) return;
    const rows = cells(whole, state, 0.05, 0.95);
    const [start, end] = limitsOf(scene.overall, [whole]);
    const floor = floored ? scene.overall_floor?.[0] : null;
    overall.x_range.setv({ start, end });
    fillCells("overall_cells", rows);
    fill("overall_text", inscriptions(rows, width / (end - start), ink));
    fill("overall_floor", absent(floor) ? [] : [{ x0: floor, x1: floor, y0: 0, y1: 1 }]);
  }

  function drawBars({ scene, bars }, width) {
    const n = bars.length;
    const half = n > 100 ? 0.5 : 0.41;
    const pad = Math.max(0, (6 - n) / 2); // a few bars stay bars, and do not fill the frame
    fillCells("cells", bars.flatMap((bar, i) => cells(bar, state, i - half, i + half)));

    const [low, high] = limitsOf(scene.bars, bars);
    const slack = 0.012 * (high - low);
    plot.x_range.setv({ start: -0.55 - pad, end: n - 0.45 + pad });
    plot.y_range.setv({ start: low - slack, end: high + slack });
    const { upright, angle, text, ticks } = axisLabels(bars, width);
    // Setting these lays the figure out again, which costs more than painting it.
    if (String(named("ticks").data.text) !== String(text)) {
      named("ticks").data = { text };
      xAxis.change.emit();
    }
    xAxis.ticker.ticks = ticks;
    const { x_label, y_label } = scene.bars;
    xAxis.setv({ major_label_orientation: angle, axis_label: upright ? x_label : x_label.split(",")[0] });
    // The label may hold the name of a user's metric, and Bokeh reads these marks as maths.
    yAxis.axis_label = y_label.replace(/\$\$|\\[[(]/g, (mark) => [...mark].join("\u200b"));
    yAxis.formatter.format = scene.percent ? "0%" : "0.0[00]";

    const edge = Math.min(half + 0.04, 0.5);
    box = (at) => ({ left: at - edge, right: at + edge, bottom: low - slack / 2, top: high + slack / 2 });
    outline("chosen", bars.findIndex((bar) => !bar.pooled && bar.label === state.direction));
  }

  function outline(name, at) {
    fill(name, at < 0 ? [] : [box(at)]);
  }

  function drawOverlays({ scene, bars }, floored) {
    const { start, end } = plot.x_range;
    const floor = floored ? scene.floor : null;
    fill("floor", floor === null ? [] : [{ x0: start, x1: end, y0: floor, y1: floor }]);
    const height = (bar) => (!scene.percent ? bar.total : state.scree && !bar.pooled ? bar.variance : null);
    const points = bars.map((bar, x) => ({ x, y: height(bar) })).filter(({ y }) => !absent(y));
    const joined = scene.percent ? points : [];
    fill("dots", joined.length > 64 ? [] : points);
    fill("scree", joined.slice(1).map((b, i) => ({ x0: joined[i].x, y0: joined[i].y, x1: b.x, y1: b.y })));
    const whisker = ([y0, y1], x) => [
      { x0: x, x1: x, y0, y1 },
      ...[y0, y1].map((y) => ({ x0: x - 0.08, x1: x + 0.08, y0: y, y1: y })),
    ];
    fill("whiskers", bars.flatMap((bar, x) => (bar.interval ? whisker(bar.interval, x) : [])));
  }

  function draw(nextView = view, nextState = state) {
    [view, state] = [nextView, nextState];
    host.classList.toggle("fvax-blank", !view);
    if (!view) return ["cells", "overall_cells"].forEach((name) => fillCells(name, []));
    const floored = state.null_line === "on" || (state.null_line === "auto" && view.scene.auto_floor);
    drawOverall(view, floored, width);
    drawBars(view, width);
    drawOverlays(view, floored);
  }

  // A canvas does not inherit the page's colours, so they are copied to it.
  function followTheme() {
    const style = getComputedStyle(host);
    const [paper, soft] = [style.outlineColor, style.caretColor].map(plainColor);
    ink = plainColor(style.color);
    for (const axis of [xAxis, yAxis]) {
      axis.setv({ major_label_text_color: ink, axis_label_text_color: soft });
    }
    for (const { name, glyph } of layers) {
      if (name) glyph.line_color = name === "ink" ? ink : paper;
      if (name === "dot") glyph.fill_color = ink;
    }
    draw();
  }

  const resizing = new ResizeObserver(([{ contentRect }]) => {
    const before = width;
    width = Math.max(contentRect.width - MARGINS, 120);
    if (width !== before) draw();
  });
  const theming = new MutationObserver(followTheme);
  const scheme = matchMedia("(prefers-color-scheme: dark)");
  resizing.observe(host);
  for (const root of [document.documentElement, document.body]) {
    theming.observe(root, { attributes: true });
  }
  scheme.addEventListener("change", followTheme);
  followTheme();

  function remove() {
    resizing.disconnect();
    theming.disconnect();
    scheme.removeEventListener("change", followTheme);
    for (const view of views.roots) view.remove();
    Bokeh.documents.splice(Bokeh.documents.indexOf(doc), 1);
  }
  // On the element too, so that a script or a test can read what is drawn.
  const [plotView, overallView] = [plot, overall].map((own) => views.find_one(own));
  host.fvax = { draw, outline, remove, named, plotView, overallView };
  return host.fvax;
}
