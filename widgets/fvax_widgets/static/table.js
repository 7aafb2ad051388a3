// The table of directions, its search and its pager; and the view that joins them to the chart.

const FEW_DIRECTIONS = 12; // need no search

function mountTools(tools, change) {
  tools.innerHTML = `<input type="search" aria-label="Search the directions" placeholder="Search labels and names">
    <span role="status"></span><button>previous</button><button>next</button>`;
  const [search, status, previous, next] = tools.children;
  search.oninput = () => change({ search: search.value });

  return function show(view, state) {
    if (!view) return;
    const { start, stop, width, count } = view;
    const all = view.scene.bars.labels.length;
    const narrowed = state.search || Object.keys(state.filters).length;
    tools.hidden = all <= FEW_DIRECTIONS && stop - start === all && !narrowed;
    if (search.value !== state.search) search.value = state.search;
    const of = narrowed ? `${counted(count)} that match, of ${counted(all)}` : counted(all);
    status.textContent = count ? `${counted(start + 1)} to ${counted(stop)} of ${of}` : `None of ${counted(all)} matches`;
    previous.hidden = next.hidden = stop - start === count;
    [previous.disabled, next.disabled] = [start === 0, stop === count];
    const turn = (first) => () => change({ span: [first, first + width] });
    previous.onclick = turn(Math.max(start - width, 0));
    next.onclick = turn(Math.min(start + width, count - width));
  };
}

function mountTable(host, change) {
  host.innerHTML = `<table><thead></thead><tbody></tbody></table><div class="fvax-notes"></div>`;
  const [{ tHead: head, tBodies: [body] }, note] = host.children;
  let [state, columns, layout] = [{}, [], ""];
  const scale = (column) => (column.format === percent ? 100 : 1);

  head.onclick = ({ target }) => {
    const key = target.closest("button")?.dataset.key;
    if (key !== undefined) change({ sort: key || null, reverse: (key || null) === state.sort && !state.reverse });
  };
  head.oninput = ({ target }) => {
    const { [target.dataset.key]: _, ...filters } = state.filters;
    const column = columns.find((own) => own.key === target.dataset.key);
    if (Number.isFinite(target.valueAsNumber)) filters[column.key] = target.valueAsNumber / scale(column);
    change({ filters });
  };
  body.onclick = ({ target }) => {
    const label = target.closest("tr")?.dataset.label;
    if (label !== undefined) change({ direction: label === state.direction ? null : label });
  };

  function drawHead(noun) {
    const cells = [{ key: "", title: noun }, ...columns].map(({ key, title, format, rising, idle, segment }) => {
      const words = (segment ? `<i class="fvax-swatch" style="background:${fillOf(segment)}"></i>` : "") + plain(title);
      if (idle) return `<th class="fvax-number"><span>${words}</span></th>`;
      const bound = `${rising ? "≤" : "≥"}${format === percent ? " %" : ""}`;
      const label = `${rising ? "Largest" : "Least"} ${escaped(title)}`;
      const filter = `<input type="number" step="any" data-key="${escaped(key)}" placeholder="${bound}" aria-label="${label}">`;
      const button = `<button data-key="${escaped(key)}" aria-label="Sort by ${escaped(title)}">${words}</button>`;
      return format ? `<th class="fvax-number">${button}${filter}</th>` : `<th>${button}</th>`;
    });
    // Drawn again only if its columns change, so that a reader can go on typing in it.
    if (layout !== cells.join("")) head.innerHTML = `<tr>${(layout = cells.join(""))}</tr>`;
    for (const button of head.querySelectorAll("button")) {
      const column = columns.find((own) => own.key === button.dataset.key) ?? { key: null, rising: true };
      const way = Boolean(column.rising) === state.reverse ? "descending" : "ascending";
      button.parentNode.setAttribute("aria-sort", column.key === state.sort ? way : "none");
      const input = button.nextElementSibling;
      const bound = state.filters[column.key];
      if (input && !input.matches(":focus")) input.value = absent(bound) ? "" : +(bound * scale(column)).toPrecision(12);
    }
  }

  function row(bar, scene) {
    const cells = columns.map(({ key, values, format, segment }) => {
      if (!format) return `<td class="fvax-name">${plain(bar.name)}</td>`;
      const value = key === "key:variance" ? bar.variance : bar.pooled && key === "key:r2_p" ? null : bar.read(values);
      const depth = segment?.kind === "group" && value > 0.005 ? Math.round(10 + 130 * Math.min(value, 1)) : 0;
      const tint = depth ? ` style="background:${segment.color}${depth.toString(16).padStart(2, "0")}"` : "";
      return `<td${tint}>${escaped(format(value))}</td>`;
    });
    if (bar.pooled) return `<tr><th>${bar.label}, ${scene.percent ? "pooled" : "averaged"}</th>${cells.join("")}</tr>`;
    const label = `<button tabindex="-1">${plain(bar.label)}${bar.short.endsWith("*") && !bar.label.endsWith("*") ? "*" : ""}</button>`;
    const chosen = bar.label === state.direction ? ' aria-current="true"' : "";
    return `<tr data-label="${escaped(bar.label)}"${chosen}><th>${label}</th>${cells.join("")}</tr>`;
  }

  return function show(view, nextState) {
    state = nextState;
    if ((host.hidden = !view)) return;
    const { scene } = view;
    const twice = (own) => own.key === "key:explained" && scene.r2_adj && own.title === "adjusted R²";
    columns = columnsOf(scene).filter((own) => !twice(own) && !(own.segment && isHidden(own.segment, state)));
    drawHead(scene.percent ? "Direction" : "Target");
    body.innerHTML = view.bars.map((bar) => row(bar, scene)).join("");
    note.textContent = scene.names?.some(Boolean) ? "Percentages in names are corrected for chance fit." : "";
  };
}

// `report` hears what the reader changes, once it has been applied here.
async function mountView(Bokeh, figure, el, report) {
  el.classList.add("fvax-view");
  el.innerHTML = `<div class="fvax-tools" hidden></div><div class="fvax-chart"></div>
    <div class="fvax-table" tabindex="0" role="region" aria-label="Table of the directions" hidden></div>`;
  const [tools, host, table] = el.children;
  await onPage(host);
  const chart = await mountChart(Bokeh, figure, host);
  const choose = (direction) => change({ direction });
  const parts = [mountPointing(host, chart, choose), mountTools(tools, change), mountTable(table, change)];
  let [scene, state, view] = [null, {}, null];
  const showParts = () => parts.forEach((part) => part(view, state));

  // With `barsFirst`, the bars are painted before the table is laid out.
  function show(nextScene, nextState, barsFirst = false) {
    [scene, state] = [nextScene, nextState];
    chart.draw((view = scene && windowOf(scene, state)), state);
    if (barsFirst) setTimeout(showParts, 60);
    else showParts();
  }

  function change(changes) {
    // A new order starts from its best direction.
    if (["sort", "reverse", "search", "filters"].some((name) => name in changes)) changes.span = [0, view.width];
    show(scene, { ...state, ...changes });
    report(changes);
  }
  return { show, change, remove: chart.remove };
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
