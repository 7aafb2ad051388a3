// From a scene, which holds every direction, to the bars in view. All the scripts are one module.

const MOST_BARS = 256;
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+(?: [\u0590-\u08ff]+)*/g;

const absent = (x) => x === null || x === undefined;
const fixed = (x, digits) => x.toFixed(digits).replace(/^-(?=[0.]*$)/, "");
const percent = (x) => (absent(x) ? "n/a" : `${fixed(100 * x, 1)}%`);
const decimal = (x) => (absent(x) ? "n/a" : fixed(x, 3));
const chance = (p) => (absent(p) ? "n/a" : p < 0.001 ? "<0.001" : p.toFixed(p < 0.01 ? 3 : 2));
const counted = (n) => n.toLocaleString("en");
const escaped = (text) => text.replace(/[&<>"]/g, (mark) => `&#${mark.charCodeAt(0)};`);
// A run of right-to-left letters would pull the numbers after it to its other side.
const plain = (text) => escaped(text).replace(RIGHT_TO_LEFT, "<bdi>$&</bdi>");

// What the directions can be sorted and filtered by. A `rising` one has its best values lowest.
function columnsOf(scene) {
  if (scene.columns) return scene.columns;
  const { bars } = scene;
  const format = scene.percent ? percent : decimal;
  const total = { title: bars.total_label, values: bars.total, format };
  const parts = bars.segments.map((segment) => ({
    key: `${segment.kind === "group" ? "group" : "key"}:${segment[segment.kind === "group" ? "label" : "kind"]}`,
    title: segment.label,
    values: segment.value,
    format,
    segment,
    idle: !["group", "noise"].includes(segment.kind),
  }));
  const all = [
    { key: "key:names", title: "Name", values: scene.names?.some(Boolean) && scene.names, rising: true },
    { key: "key:r2_adj", title: "adjusted R²", values: scene.r2_adj, format },
    { key: "key:r2_p", title: "p-value", values: scene.r2_p, format: chance, rising: true },
    { ...total, key: scene.percent ? "key:explained" : "key:score" },
    ...parts,
    { key: "key:variance", title: "variance", values: scene.variance, format },
  ];
  return (scene.columns = all.filter((column) => column.values));
}

// The directions that the state lets through, in its order. Python's `Scene.order` does the same.
function orderOf(scene, { sort, reverse, search, filters }) {
  const column = (key) => columnsOf(scene).find((own) => own.key === key);
  if (scene.sorted?.by !== `${reverse} ${sort}`) {
    let order = scene.bars.labels.map((_, i) => i);
    const { values, rising } = column(sort) ?? {};
    if (values) {
      const sign = Boolean(rising) === reverse ? -1 : 1;
      const known = order.filter((i) => values[i] !== null);
      known.sort((a, b) => (values[a] < values[b] ? -sign : values[a] > values[b] ? sign : 0));
      order = known.concat(order.filter((i) => values[i] === null));
    } else if (reverse) order.reverse();
    scene.sorted = { by: `${reverse} ${sort}`, order };
  }
  let { order } = scene.sorted;
  for (const word of search.toLowerCase().split(/\s+/).filter(Boolean)) {
    scene.texts ??= scene.bars.labels.map((label, i) => `${label} ${scene.names?.[i] ?? ""}`.toLowerCase());
    order = order.filter((i) => scene.texts[i].includes(word));
  }
  for (const [key, bound] of Object.entries(filters)) {
    const { values, rising } = column(key) ?? {};
    if (values) order = order.filter((i) => values[i] !== null && (rising ? values[i] <= bound : values[i] >= bound));
  }
  return order;
}

// One bar: a direction's, or the weighted mean of several.
function barOf(stacks, read, interval = () => null) {
  let [low, high] = [0, 0];
  const parts = stacks.segments.map((segment) => {
    const value = read(segment.value);
    const start = value < 0 ? (low += value) : (high += value) - value;
    return { segment, value, low: start, high: start + Math.abs(value), interval: interval(segment.interval) };
  });
  const total = read(stacks.total);
  const ends = { low: Math.min(low, total), high: Math.max(high, total) };
  return { read, parts, total, interval: interval(stacks.interval), ...ends };
}

const singleBar = (stacks, i) =>
  barOf(stacks, (values) => values[i], (pairs) => (absent(pairs?.[i][0]) ? null : pairs[i]));

function pooledBar(scene, rest) {
  const { total } = scene.bars;
  const live = rest.filter((i) => total[i] !== null);
  const weights = live.map((i) => (scene.variance ? scene.variance[i] : 1));
  const mass = weights.reduce((a, b) => a + b, 0);
  const mean = (values) => {
    let sum = 0;
    for (let k = 0; k < live.length; k++) sum += weights[k] * values[live[k]];
    return mass > 0 ? sum / mass : null;
  };
  const label = `${counted(rest.length)} more`;
  const variance = scene.variance && Math.min(mass, 1);
  return { ...barOf(scene.bars, mean), label, short: label, name: "", variance, pooled: true };
}

// As `Bars.limits`: a wild bar is cut off, so that it does not flatten the others.
function limitsOf({ scale: [wildFrom, stub, leastTop] }, bars) {
  let [start, end] = [0, leastTop];
  for (const { low, high } of bars) {
    const most = Math.max(-low, high) > (wildFrom ?? Infinity) ? stub : Infinity;
    [start, end] = [Math.min(start, Math.max(low, -most)), Math.max(end, Math.min(high, most))];
  }
  return [start, end > start ? end : 1];
}

function windowOf(scene, state) {
  const order = orderOf(scene, state);
  const width = Math.min(state.span[1] - state.span[0], MOST_BARS);
  const start = state.span[0] < order.length ? state.span[0] : Math.max(order.length - width, 0);
  const marked = (scene.markedSet ??= new Set(scene.marked));
  const bars = order.slice(start, start + width).map((i) => ({
    ...singleBar(scene.bars, i),
    index: i,
    label: scene.bars.labels[i],
    short: (scene.short ?? scene.bars.labels)[i] + (marked.has(i) ? "*" : ""),
    name: scene.names?.[i] ?? "",
    variance: scene.variance?.[i],
  }));
  const stop = start + bars.length;
  if (bars.length < order.length) bars.push(pooledBar(scene, order.slice(0, start).concat(order.slice(stop))));
  const whole = scene.overall && { ...singleBar(scene.overall, 0), label: "All directions", name: "" };
  return { scene, bars, whole, start, stop, width, count: order.length };
}
