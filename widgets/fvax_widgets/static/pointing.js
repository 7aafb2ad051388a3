// The bars under a mouse, a finger, the keyboard or a screen reader.

const STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, Home: -Infinity, End: Infinity };

// The texts of a bar, and of one of its parts.
function told(view, bar, part) {
  const stacks = bar === view.whole ? view.scene.overall : view.scene.bars;
  const format = view.scene.percent ? percent : decimal;
  const range = (pair) => (pair ? ` (${stacks.coverage}: ${pair.map(format).join(" to ")})` : "");
  const measure = stacks.total_label.match(/^held-out|^adjusted/)?.[0].replace("-", " ");
  return {
    heading: bar.label + (absent(bar.variance) ? "" : ` · ${percent(bar.variance)} of all variance`),
    name: bar.name,
    part: part ? `${part.segment.label}: ${format(part.value)}${measure ? `, ${measure}` : ""}${range(part.interval)}` : "",
    total: `${stacks.total_label} ${format(bar.total)}${range(bar.interval)}`,
  };
}

function mountPointing(host, chart, choose) {
  const id = `fvax-${Math.random().toString(36).slice(2)}`;
  host.insertAdjacentHTML(
    "beforeend",
    `<div class="fvax-bars" role="listbox" tabindex="0" aria-orientation="horizontal"
      aria-label="The bars. Arrow keys move among them, and Enter opens one."></div>
    <div class="fvax-tooltip" role="tooltip" hidden></div>`,
  );
  const [list, tooltip] = [...host.children].slice(-2);
  let [view, state, cursor] = [null, {}, -1];

  function under({ clientX, clientY }) {
    for (const own of view ? [chart.plotView, ...(view.whole ? [chart.overallView] : [])] : []) {
      const { left, top, bottom } = own.el.getBoundingClientRect();
      if (clientY < top || clientY > bottom) continue;
      const [x, y] = [own.frame.x_scale.invert(clientX - left), own.frame.y_scale.invert(clientY - top)];
      const [bar, along] = own === chart.plotView ? [view.bars[Math.round(x) + 0], y] : [view.whole, x];
      const inside = (part) => part.low <= along && along < part.high && !isHidden(part.segment, state);
      return { bar, part: bar?.parts.find(inside) };
    }
    return {};
  }

  // Beside the place where there is room, and never outside the chart.
  function tell(bar, part, clientX, clientY) {
    if ((tooltip.hidden = !bar)) return;
    const { heading, ...lines } = told(view, bar, part);
    const rest = Object.entries(lines).map(([name, text]) => `<div class="fvax-${name}">${plain(text)}</div>`);
    tooltip.innerHTML = `<b>${plain(heading)}</b>${rest.join("")}`;
    const frame = host.getBoundingClientRect();
    const place = (at, size, room) => `${Math.max(at + 14 + size <= room ? at + 14 : at - 14 - size, 0)}px`;
    tooltip.style.left = place(clientX - frame.left, tooltip.offsetWidth, frame.width);
    tooltip.style.top = place(clientY - frame.top, tooltip.offsetHeight, frame.height);
  }

  function point(event) {
    const { bar, part } = under(event);
    list.style.cursor = absent(bar?.index) ? "" : "pointer";
    tell(bar, part, event.clientX, event.clientY);
  }

  function moveTo(at) {
    cursor = Math.min(at, (view?.bars.length ?? 0) - 1);
    chart.outline("cursor", cursor);
    list.setAttribute("aria-activedescendant", cursor < 0 ? "" : `${id}-${cursor}`);
    const { left, top } = chart.plotView.el.getBoundingClientRect();
    tell(view?.bars[cursor], null, left + chart.plotView.frame.x_scale.compute(cursor), top);
  }

  const toggle = (bar) => absent(bar?.index) || choose(bar.label === state.direction ? null : bar.label);
  list.onpointermove = list.onpointerdown = point;
  list.onpointerleave = (event) => event.pointerType === "touch" || (tooltip.hidden = true);
  list.onclick = (event) => toggle(under(event).bar);
  list.onblur = () => moveTo(-1);
  list.onfocus = () => {
    if (list.matches(":focus-visible")) moveTo(Math.max(view?.bars.findIndex((bar) => bar.label === state.direction), 0));
  };
  list.onkeydown = (event) => {
    if (!view) return;
    if (event.key in STEPS) moveTo(Math.max(cursor + STEPS[event.key], 0));
    else if (event.key === "Enter" || event.key === " ") toggle(view.bars[cursor]);
    else if (event.key === "Escape") choose(null);
    else return;
    event.preventDefault();
  };

  return function show(nextView, nextState) {
    [view, state] = [nextView, nextState];
    const option = (bar, i) => {
      const text = escaped(Object.values(told(view, bar)).filter(Boolean).join("; "));
      return `<i id="${id}-${i}" role="option" aria-selected="${bar.label === state.direction}" aria-label="${text}"></i>`;
    };
    list.innerHTML = view?.bars.map(option).join("") ?? "";
    if (cursor >= 0) moveTo(cursor);
  };
}
