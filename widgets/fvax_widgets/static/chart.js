// Draws a scene on the Bokeh figure. The widget and the exported page both use it.

const NOISE = "rgba(128, 128, 128, 0.22)"; // the same quiet grey on a light or a dark page
const CHARACTER = 6.3; // pixels, on average
const MARGINS = 74;

const percent = (x) => (x === null ? "n/a" : `${(100 * x).toFixed(1)}%`);
const decimal = (x) => (x === null ? "n/a" : x.toFixed(3));

function columns(names, rows) {
  return Object.fromEntries(names.map((name) => [name, rows.map((row) => row[name])]));
}

function shorten(text, width) {
  const letters = [...text.replace(/\s+/g, " ")];
  if (letters.length <= width) return letters.join("");
  return `${letters.slice(0, width / 2).join("")}…${letters.slice(1 - width / 2).join("")}`;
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

// One row for each segment of each bar. `describe` gives a bar's place and its tooltip's head.
function cells(stacks, format, hidden, describe) {
  const range = (pair) => (pair && pair[0] !== null ? pair.map(format).join(" to ") : "");
  const coverage = stacks.interval_label.split(",")[0];
  return stacks.labels.flatMap((_, i) => {
    const whole = range(stacks.interval?.[i]);
    const total =
      `${stacks.total_label} ${format(stacks.total[i])}` + (whole && ` (${coverage}: ${whole})`);
    const shown = stacks.segments.filter((s) => !(s.kind === "group" && hidden.includes(s.label)));
    return shown.map((segment) => {
      const value = segment.value[i];
      const own = range(segment.interval?.[i]);
      return {
        ...describe(i),
        low: segment.bottom[i],
        high: segment.bottom[i] + Math.abs(value ?? 0),
        color: segment.kind === "noise" ? NOISE : segment.color,
        hatch: segment.hatch,
        kind: segment.kind,
        label: segment.label,
        value: value ?? NaN,
        share: format(value),
        interval: own && `(${coverage}: ${own})`,
        total,
      };
    });
  });
}

// The labels that fit inside the segments of the global bar.
function inscriptions(rows, pixelsPerUnit, ink) {
  return rows.flatMap((row) => {
    const room = ((row.high - row.low) * pixelsPerUnit - 4) / CHARACTER;
    const share = `${Math.round(100 * row.value)}%`;
    const text = [`${shorten(row.label, 24)} · ${share}`, share].find((t) => t.length <= room);
    const color = row.kind === "noise" ? ink : inkOn(row.color);
    return text ? [{ x: (row.low + row.high) / 2, y: 0.5, text, color }] : [];
  });
}

// Upright labels with their variance while they fit; else slanted, and thinned when crowded.
function axisLabels(scene, width) {
  const pitch = width / scene.bars.labels.length;
  const labels = scene.bars.labels.map((text, i) => shorten(text, 18) + (scene.marked[i] ? "*" : ""));
  const upright = Math.max(5, ...labels.map((text) => text.length)) * CHARACTER + 4 <= pitch;
  const step = Math.ceil(15 / pitch);
  const last = labels.length - 1;
  const below = (i) => (scene.variance ? `\n${percent(scene.variance[i])}` : "");
  return {
    upright,
    text: labels.map((text, i) => (upright ? text + below(i) : text)),
    ticks: labels.map((_, i) => i).filter((i) => i === last || (i % step === 0 && i + step <= last)),
  };
}

async function mountChart(Bokeh, figure, host, onTap) {
  const views = await Bokeh.embed.embed_item(JSON.parse(figure), host);
  const doc = views.roots[0].model.document;
  const models = new Map([...doc.all_models].map((model) => [model.name, model]));
  const named = (name) => models.get(name);
  const [overall, plot] = [named("overall"), named("directions")];
  const [xAxis, yAxis] = [plot.below[0], plot.left[0]];
  const layers = [...plot.renderers, ...overall.renderers];
  let state = {};
  let ink = "#222222";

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

  function drawOverall(scene, floor, width) {
    overall.visible = Boolean(scene.overall);
    if (!scene.overall) return;
    const place = () => ({ start: 0.1, end: 0.9, heading: "All directions", name: "" });
    const rows = cells(scene.overall, percent, state.hidden ?? [], place);
    const [start, end] = scene.overall.limits;
    overall.x_range.setv({ start, end });
    fillCells("overall_cells", rows);
    fill("overall_text", inscriptions(rows, width / (end - start), ink));
    fill("overall_floor", floor === null ? [] : [{ x0: floor, x1: floor, y0: 0, y1: 1 }]);
  }

  function drawBars(scene, width) {
    const { bars } = scene;
    const n = bars.labels.length;
    const half = n > 100 ? 0.5 : 0.41;
    const pad = Math.max(0, (6 - n) / 2); // a few bars stay bars, and do not fill the frame
    const place = (i) => ({
      start: i - half,
      end: i + half,
      heading:
        bars.labels[i] + (scene.variance ? ` · ${percent(scene.variance[i])} of all variance` : ""),
      name: scene.names[i],
    });
    fillCells("cells", cells(bars, scene.percent ? percent : decimal, state.hidden ?? [], place));

    const [low, high] = bars.limits;
    const slack = 0.012 * (high - low);
    plot.x_range.setv({ start: -0.55 - pad, end: n - 0.45 + pad });
    plot.y_range.setv({ start: low - slack, end: high + slack });
    const { upright, text, ticks } = axisLabels(scene, width);
    named("ticks").data = { text };
    xAxis.ticker.ticks = ticks;
    xAxis.setv({
      major_label_orientation: upright ? "horizontal" : 1,
      axis_label: upright ? bars.x_label : bars.x_label.split(",")[0],
    });
    // The label may hold the name of a user's metric, and Bokeh reads these marks as maths.
    yAxis.axis_label = bars.y_label.replace(/\$\$|\\[[(]/g, (mark) => [...mark].join("\u200b"));
    yAxis.formatter.format = scene.percent ? "0%" : "0.0[00]";

    const at = bars.labels.indexOf(state.direction);
    const edge = Math.min(half + 0.04, 0.5);
    const box = { left: at - edge, right: at + edge, bottom: low - slack / 2, top: high + slack / 2 };
    fill("chosen", at < 0 ? [] : [box]);
  }

  function drawOverlays(scene, floor) {
    const { start, end } = plot.x_range;
    fill("floor", floor === null ? [] : [{ x0: start, x1: end, y0: floor, y1: floor }]);
    const scree = (state.scree && scene.scree) || [];
    const points = (scene.percent ? scree : scene.bars.total)
      .map((y, x) => ({ x, y }))
      .filter(({ y }) => y !== null);
    const joined = scene.percent ? points : [];
    fill("dots", joined.length > 64 ? [] : points);
    fill("scree", joined.slice(1).map((b, i) => ({ x0: joined[i].x, y0: joined[i].y, x1: b.x, y1: b.y })));
    const whisker = ([y0, y1], x) => [
      { x0: x, x1: x, y0, y1 },
      ...[y0, y1].map((y) => ({ x0: x - 0.08, x1: x + 0.08, y0: y, y1: y })),
    ];
    const intervals = scene.bars.interval ?? [];
    fill("whiskers", intervals.flatMap((pair, x) => (pair[0] === null ? [] : whisker(pair, x))));
  }

  function draw(next = state) {
    state = next;
    const { scene } = state;
    host.classList.toggle("fvax-blank", !scene);
    if (!scene) return ["cells", "overall_cells"].forEach((name) => fillCells(name, []));
    const width = Math.max(host.clientWidth - MARGINS, 200);
    const wanted = state.null_line === "on" || (state.null_line === "auto" && scene.auto_floor);
    const floor = wanted ? scene.floor : null;
    drawOverall(scene, floor, width);
    drawBars(scene, width);
    drawOverlays(scene, floor);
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

  const plotView = views.find_one(plot);
  plotView.el.style.cursor = "pointer";
  plotView.el.addEventListener("mousedown", (event) => event.preventDefault()); // no focus ring
  plotView.el.addEventListener("click", (event) => {
    const x = event.clientX - plotView.el.getBoundingClientRect().left;
    const at = Math.round(plotView.frame.x_scale.invert(x));
    const labels = state.scene?.bars.labels ?? [];
    if (at >= 0 && at < labels.length - state.scene?.pooled) onTap(labels[at]);
  });
  const resizing = new ResizeObserver(() => draw());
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
  host.fvax = { draw, remove, named, plotView };
  return host.fvax;
}
