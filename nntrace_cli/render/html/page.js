"use strict";

const SCALES = { "µs": 1e3, ms: 1e6, s: 1e9, M: 1e6, G: 1e9, T: 1e12, "×": 100 };
const LETTER_PIXELS = 6.4;
const collator = new Intl.Collator("en", { numeric: true });
const darkScheme = matchMedia("(prefers-color-scheme: dark)");

// The value of a cell such as "1,024", "+3.10 ms" or "<0.1%". NaN if it has none.
function quantity(text) {
  const found = /([-+]?[\d.]+(?:e[-+]?\d+)?) ?(µs|ms|s|M|G|T|×)?/.exec(text.replaceAll(",", ""));
  return found ? found[1] * (SCALES[found[2]] ?? 1) * (text.startsWith("<") ? 0.5 : 1) : NaN;
}

function sortBy(heading, rows) {
  const numeric = heading.classList.contains("number");
  const before = heading.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : numeric;
  for (const each of heading.parentNode.children) each.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const sign = descending ? -1 : 1;
  const compare = numeric
    ? (a, b) => isNaN(a) - isNaN(b) || sign * (a - b)
    : (a, b) => sign * collator.compare(a, b);
  const keyed = rows.map((row) => {
    const text = row.cells[heading.cellIndex].textContent;
    return { row, key: numeric ? quantity(text) : text };
  });
  const isTotal = ({ row }) => row.classList.contains("strong");
  keyed.sort((a, b) => isTotal(a) - isTotal(b) || compare(a.key, b.key));
  rows[0].parentNode.replaceChildren(...keyed.map((each) => each.row));
}

function filterBy(query, rows, counter) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  for (const row of rows) {
    const text = [...row.querySelectorAll(".name, .text")].map((cell) => cell.textContent).join(" ").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  counter.value = words.length ? `${rows.filter((row) => !row.hidden).length} of ${rows.length}` : "";
}

for (const card of document.querySelectorAll(".table")) {
  const rows = [...card.querySelector("tbody").rows];
  for (const button of card.querySelectorAll("th button")) {
    button.addEventListener("click", () => sortBy(button.parentNode, rows));
  }
  card.querySelector("input")?.addEventListener("input", (event) => {
    filterBy(event.target.value, rows, card.querySelector("output"));
  });
}

// Plotly knows no CSS variables, so each is resolved to today's colour. Labels are left alone.
function themed(value, colours, isColour = false) {
  if (Array.isArray(value)) return value.map((each) => themed(each, colours, isColour));
  if (value && typeof value === "object") {
    const entries = Object.entries(value).map(([key, each]) => [key, themed(each, colours, /color/.test(key))]);
    return Object.fromEntries(entries);
  }
  if (!isColour || !String(value).startsWith("var(")) return value;
  if (!colours.has(value)) {
    const probe = document.head;
    probe.style.color = value;
    colours.set(value, getComputedStyle(probe).color);
  }
  return colours.get(value);
}

const AXIS = {
  automargin: true,
  gridcolor: "var(--grid)",
  linecolor: "var(--grid)",
  zerolinecolor: "var(--grid)",
  title: { standoff: 8, font: { size: 12 } },
};
const HOUSE_STYLE = {
  font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "var(--faint)" },
  paper_bgcolor: "var(--card)",
  plot_bgcolor: "var(--card)",
  colorway: [0, 1, 2, 3, 4, 5].map((each) => `var(--series-${each})`),
  margin: { l: 8, r: 8, t: 28, b: 8, pad: 4 },
  legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
  hoverlabel: { align: "left", bgcolor: "var(--card)", bordercolor: "var(--faint)", font: { color: "var(--ink)" } },
  modebar: { bgcolor: "var(--card)", color: "var(--faint)", activecolor: "var(--accent)" },
  xaxis: AXIS,
  yaxis: AXIS,
};
// The buttons are listed, because Plotly's own choice includes links to its servers.
const CONFIG = {
  responsive: true,
  displaylogo: false,
  showTips: false,
  modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]],
};

// Horizontal bars with `meta.labels` show as much of each label as fits at this zoom.
function fitLabels(plot) {
  const traces = [...plot.data.keys()].filter((index) => plot.data[index].meta?.labels);
  if (!traces.length) return;
  const [low, high] = plot.layout.xaxis.range;
  const lettersPerUnit = plot.querySelector(".nsewdrag").getAttribute("width") / (high - low) / LETTER_PIXELS;
  const text = traces.map((index) => {
    const { meta, x } = plot.data[index];
    return meta.labels.map((label, bar) => {
      const room = Math.floor(x[bar] * lettersPerUnit) - 1;
      const letters = label.match(/&[^;]+;|./gu) ?? [];
      return letters.length <= room ? label : room < 5 ? "" : `${letters.slice(0, room - 1).join("")}…`;
    });
  });
  return Plotly.restyle(plot, { text }, traces);
}

async function drawCharts() {
  const colours = new Map();
  document.body.setAttribute("aria-busy", "true");
  for (const plot of document.querySelectorAll(".plot")) {
    const figure = JSON.parse(plot.nextElementSibling.textContent);
    figure.layout = { height: 300, uirevision: "kept", template: { layout: HOUSE_STYLE }, ...figure.layout };
    plot.style.height = `${figure.layout.height}px`;
    await Plotly.react(plot, { ...themed(figure, colours), config: CONFIG });
    await fitLabels(plot);
    plot.removeAllListeners("plotly_relayout");
    plot.on("plotly_relayout", () => fitLabels(plot));
    await new Promise((resume) => setTimeout(resume)); // lets the reader scroll meanwhile
  }
  document.body.setAttribute("aria-busy", "false");
}

let drawing = drawCharts();
function redraw() {
  drawing = drawing.then(drawCharts);
}

darkScheme.addEventListener("change", redraw);
document.getElementById("theme").addEventListener("click", () => {
  const settings = document.documentElement.dataset;
  const isDark = settings.theme ? settings.theme === "dark" : darkScheme.matches;
  settings.theme = isDark ? "light" : "dark";
  redraw();
});
