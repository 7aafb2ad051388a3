// The exported page: controls that choose among precomputed views. It follows chart.js.

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const part = (name) => document.getElementById(name);
const page = await unpack(part("views").textContent);
const state = page.state;
const chips = [...document.querySelectorAll(".fvax-chip")];
const nullLines = [...document.querySelectorAll("[data-null-line]")];

function press(button, pressed) {
  button?.classList.toggle("mod-active", pressed);
  button?.setAttribute("aria-pressed", pressed);
}

function show() {
  const view = page.views[`${state.level} ${state.on.map(Number).join("")}`];
  const { scene, panels, details } = view ?? page.views[`${state.level} ${page.exported}`];
  const hidden = view ? [] : page.groups.filter((_, i) => !state.on[i]);
  chart.draw({ ...state, scene, hidden });
  for (const [name, html] of Object.entries(panels)) part(name).innerHTML = html;
  const at = scene.bars.labels.indexOf(state.direction);
  if (at >= 0) part("detail").innerHTML = details?.[at] ?? page.no_details + panels.detail;
  chips.forEach((chip, i) => press(chip, state.on[i]));
  nullLines.forEach((button) => press(button, button.dataset.nullLine === state.null_line));
  press(part("scree"), state.scree);
  part("explorer").className = `fvax fvax-null-${state.null_line}${state.scree ? " fvax-scree" : ""}`;
  part("level-shown")?.replaceChildren(page.levels[state.level]);
}

function change(changes) {
  Object.assign(state, changes);
  show();
}

const chart = await mountChart(Bokeh, page.figure, part("chart"), (label) =>
  change({ direction: label === state.direction ? null : label }),
);
chips.forEach((chip, i) => {
  chip.onclick = () => {
    const on = state.on.with(i, !state.on[i]);
    if (on.includes(true)) change({ on });
  };
});
for (const button of nullLines) button.onclick = () => change({ null_line: button.dataset.nullLine });
part("scree")?.addEventListener("click", () => change({ scree: !state.scree }));
part("level")?.addEventListener("input", (event) => change({ level: Number(event.target.value) }));
show();
