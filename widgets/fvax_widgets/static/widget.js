// The anywidget around the view.

// Once for each page, under a `this` of its own so that window.Bokeh is left alone.
function importBokeh(script) {
  const loaded = (window.fvaxBokeh ??= new Map());
  if (!loaded.has(script.length)) {
    const parts = ["const root = {}; (function () {", script, "\n}).call(root); export default root.Bokeh"];
    const url = URL.createObjectURL(new Blob(parts, { type: "text/javascript" }));
    loaded.set(script.length, import(url).finally(() => URL.revokeObjectURL(url)));
  }
  return loaded.get(script.length);
}

// Hides the notebook's picture of the explorer for as long as this one has a kernel.
function coverStill(root, still) {
  const style = document.head.appendChild(document.createElement("style"));
  const update = () => {
    const rule = root.classList.contains("jupyter-widgets-disconnected") ? "" : `.${still} { display: none; }`;
    if (style.textContent !== rule) style.textContent = rule;
  };
  const watcher = new MutationObserver(update);
  watcher.observe(root, { attributeFilter: ["class"] });
  update();
  return () => (watcher.disconnect(), style.remove());
}

// Tells the kernel which dot of the scatter is nearest to the pointer, once that has settled.
function followScatter(root, model) {
  let timer;
  function point({ target, clientX, clientY }) {
    const svg = target.closest?.(".fvax-scatter");
    if (!svg) return;
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
    const dots = [...svg.querySelectorAll("circle")];
    const distances = dots.map((dot) => Math.hypot(dot.cx.baseVal.value - x, dot.cy.baseVal.value - y));
    const at = distances.indexOf(Math.min(...distances));
    svg.querySelector(".fvax-near")?.classList.remove("fvax-near");
    dots[at].classList.add("fvax-near");
    clearTimeout(timer);
    timer = setTimeout(() => model.send({ point: at }), 40);
  }
  root.onpointermove = root.onpointerdown = point;
}

function render({ model, el }) {
  let [scene, state, awaited, uncover] = [null, {}, null, () => {}];
  let [parsed, drawn] = [null, null]; // the texts of the scene and the state on screen
  const report = (change) => {
    drawn = JSON.stringify((state = { ...state, ...change }));
    model.send({ change, token: (awaited = Math.random()) });
  };
  const mounted = importBokeh(model.get("bokeh")).then(async (library) => {
    const view = await mountView(library.default, model.get("figure"), el, report);
    const root = el.closest(".fvax");
    // The notebook's shortcuts match whatever has the focus, and would take the arrow keys.
    root.addEventListener("focusin", ({ target }) => (target.dataset.lmSuppressShortcuts = "true"));
    uncover = coverStill(root, model.get("still"));
    followScatter(root, model);
    return view;
  });

  function draw(view) {
    const { token, ...sent } = JSON.parse(model.get("state"));
    // Until the kernel has heard the reader's last change, its state is the older one.
    if (awaited === null || token === awaited) [state, awaited] = [sent, null];
    const follows = scene !== null && parsed !== model.get("scene");
    if (parsed !== model.get("scene")) [scene, drawn] = [JSON.parse((parsed = model.get("scene"))), null];
    if (drawn !== JSON.stringify(state)) view.show(scene, state, follows);
    drawn = JSON.stringify(state);
  }
  const update = () => mounted.then(draw);
  model.on("change:scene change:state", update);
  // Jupyter marks its widgets as disconnected when the kernel restarts, but not when it is shut down.
  const manager = model.widget_manager;
  manager?.kernel?.disposed?.connect(() => manager.disconnect());
  update().catch((error) => el.replaceChildren(`The chart could not be drawn: ${error}`));
  return () => {
    model.off("change:scene change:state", update);
    mounted.then((view) => (view.remove(), uncover()));
  };
}

export default { render };
