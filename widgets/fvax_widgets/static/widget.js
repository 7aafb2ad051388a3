// The anywidget around chart.js, whose text comes first in the same module.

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

// JupyterLab may render a view before it is on the page, where BokehJS cannot lay it out.
function onPage(element) {
  return new Promise((resolve) => {
    const watcher = new ResizeObserver(() => {
      if (!element.clientWidth) return;
      watcher.disconnect();
      resolve();
    });
    watcher.observe(element);
  });
}

function render({ model, el }) {
  const host = el.appendChild(document.createElement("div"));
  host.className = "fvax-chart";
  const mounted = Promise.all([importBokeh(model.get("bokeh")), onPage(host)]).then(([library]) =>
    mountChart(library.default, model.get("figure"), host, (label) => model.send({ tap: label })),
  );
  const draw = () => mounted.then((chart) => chart.draw(JSON.parse(model.get("state"))));
  model.on("change:state", draw);
  draw().catch((error) => host.replaceChildren(`The chart could not be drawn: ${error}`));
  return () => {
    model.off("change:state", draw);
    mounted.then((chart) => chart.remove());
  };
}

export default { render };
