// The exported page: controls that choose among precomputed views.

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const part = (name) => document.getElementById(name);
const page = await unpack(part("content").textContent);
const state = page.state;
const chips = [...document.querySelectorAll(".fvax-chip")];
const nullLines = [...document.querySelectorAll("[data-null-line]")];
const levels = []; // each is unpacked when it is first shown

function press(button, pressed) {
  button?.classList.toggle("mod-active", pressed);
  button?.setAttribute("aria-pressed", pressed);
}

// One direction's details, from the form that holds many.
function filled(details, at) {
  const row = details?.index ? details.index.indexOf(at) : at;
  return details && row >= 0 && details.html.replace(/<(\d+)>/g, (_, slot) => details.columns[slot][row]);
}

// `drawn` says that the view has applied the change itself.
async function show(drawn = false) {
  const { level } = state;
  const views = await (levels[level] ??= unpack(document.querySelector(`[data-view="${level}"]`).textContent));
  if (level !== state.level) return;
  const own = views[state.on.map(Number).join("")];
  const { scene, panels, details } = own ?? views[page.exported];
  state.hidden = own ? [] : page.groups.filter((_, i) => !state.on[i]);
  // A group that is off or pooled cannot order the bars.
  const usable = (key) => columnsOf(scene).some((c) => c.key === key && !(c.segment && isHidden(c.segment, state)));
  if (state.sort && !usable(state.sort)) state.sort = null;
  state.filters = Object.fromEntries(Object.entries(state.filters).filter(([key]) => usable(key)));
  if (!drawn) view.show(scene, { ...state });

  const at = scene.bars.labels.indexOf(state.direction);
  const detail = at < 0 ? panels.detail : filled(details, at) || page.no_details + panels.detail;
  const samples = at < 0 ? "" : Object.hasOwn(page.samples, state.direction) ? page.samples[state.direction] : page.no_samples;
  for (const [name, html] of Object.entries({ ...panels, detail, samples, refusal: "" })) {
    if (part(name).written !== html) part(name).innerHTML = part(name).written = html;
  }
  chips.forEach((chip, i) => press(chip, state.on[i]));
  nullLines.forEach((button) => press(button, button.dataset.nullLine === state.null_line));
  press(part("scree"), state.scree);
  for (const option of part("sort").options) option.disabled = Boolean(option.value) && !usable(option.value);
  part("sort").value = state.sort ?? "";
  part("explorer").className = `fvax fvax-null-${state.null_line}${state.scree ? " fvax-scree" : ""}`;
  part("level-shown")?.replaceChildren(page.levels[state.level]);
}

function change(changes, drawn) {
  Object.assign(state, changes);
  show(drawn);
}

part("explorer").hidden = false;
const view = await mountView(Bokeh, page.figure, part("view"), (changes) => change(changes, true));
part("still").remove();
chips.forEach((chip, i) => {
  chip.onclick = () => {
    const on = state.on.with(i, !state.on[i]);
    if (on.some((own, j) => own && !chips[j].disabled)) change({ on });
    else part("refusal").innerHTML = part("refusal").written = page.last_group;
  };
});
for (const button of nullLines) button.onclick = () => change({ null_line: button.dataset.nullLine });
part("scree")?.addEventListener("click", () => change({ scree: !state.scree }));
part("sort").onchange = ({ target }) => view.change({ sort: target.value || null, reverse: false });
part("level")?.addEventListener("input", (event) => change({ level: Number(event.target.value) }));
show();
