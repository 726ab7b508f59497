// From a chart's JSON to the figure that Plotly draws: in today's colours, and laid out for the room there is.
"use strict";

const NARROW_PIXELS = 640;
const LETTER_PIXELS = 6.6;
const SIDE_PIXELS = 12;
const ROW_LABEL_PIXELS = 16;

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

function figureFor(json, width) {
  const { data, layout } = JSON.parse(json);
  const figure = { data, layout: { height: 300, template: { layout: HOUSE_STYLE }, ...layout, width } };
  for (const trace of data) {
    if (trace.hoverinfo === "text" && trace.hovertext) trace.hoverinfo = "none"; // the page's tooltip shows it
  }
  if (layout.meta?.lanes) {
    putLabelsAboveRows(figure);
  } else if (width < NARROW_PIXELS && layout.yaxis?.ticktext && data.some(isHorizontal)) {
    makeRoomAboveRows(figure);
    putLabelsAboveRows(figure);
  }
  if (data.some((trace) => trace.meta?.labels)) {
    data.push({ ...BAR_LABELS, ...labelsInView(data, layout.xaxis.range, width - 2 * SIDE_PIXELS) });
  }
  return themed(figure, new Map());
}

function isHorizontal(trace) {
  return trace.type === "bar" && trace.orientation === "h";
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

// An entity such as &amp; is one letter.
function lettersOf(label) {
  return label.match(/&[^;]+;|./gu) ?? [];
}

// A label's first number stays, as it is often all that tells one layer from the next.
function withoutMiddle(label, room) {
  const letters = lettersOf(label);
  if (letters.length <= room) return label;
  const half = Math.max(Math.floor((room - 4) / 2), 1);
  const middle = letters.slice(half, -half).map((letter) => (letter.length > 1 ? " " : letter)).join("");
  const number = /\d{1,2}/.exec(middle)?.[0];
  return [...letters.slice(0, half), number ? `…${number}…` : "…", ...letters.slice(-half)].join("");
}

function makeRoomAboveRows({ data, layout }) {
  layout.height += layout.yaxis.ticktext.length * ROW_LABEL_PIXELS;
  for (const trace of data.filter(isHorizontal)) trace.width = 0.4;
  if (layout.yaxis.range) layout.yaxis.range[1] -= 0.25;
}

// The bars get the whole width. Each row's label, and any figure in the right margin, go on a line above it.
function putLabelsAboveRows({ data, layout }) {
  const { tickvals, ticktext } = layout.yaxis;
  const notes = layout.annotations ?? [];
  const lift = data.find(isHorizontal).width / 2;
  const above = { xref: "paper", yanchor: "bottom", xshift: 0, showarrow: false, borderpad: 0, bgcolor: "var(--card)" };
  const labels = tickvals.map((y, row) => {
    const beside = notes.find((note) => note.xref === "paper" && note.x >= 1 && note.y === y);
    if (beside) Object.assign(beside, above, { x: 1, xanchor: "right", y: y - lift });
    const room = (layout.width - 2 * SIDE_PIXELS) / LETTER_PIXELS - (beside ? lettersOf(beside.text).length + 2 : 0);
    return { ...above, x: 0, xanchor: "left", y: y - lift, text: withoutMiddle(ticktext[row], room) };
  });
  layout.annotations = [...notes, ...labels];
  layout.yaxis.showticklabels = false;
  layout.margin = { ...layout.margin, l: SIDE_PIXELS, r: SIDE_PIXELS };
}

const BAR_LABELS = {
  uid: "labels",
  mode: "text",
  textposition: "middle right",
  textfont: { color: "var(--on-series)", size: 11 },
  hoverinfo: "skip",
  showlegend: false,
};

// For horizontal bars with `meta.labels`: as much of each label as fits the part of its bar that is in view.
function labelsInView(traces, [low, high], pixels) {
  const unitsPerPixel = (high - low) / pixels;
  const labels = { x: [], y: [], text: [] };
  for (const { meta, base, x, y, visible } of traces) {
    if (!meta?.labels || visible === "legendonly") continue;
    meta.labels.forEach((label, bar) => {
      const [left, right] = [Math.max(base[bar], low), Math.min(base[bar] + x[bar], high)];
      const room = Math.floor((right - left) / unitsPerPixel / LETTER_PIXELS) - 1;
      if (room < Math.min(label.length, 5)) return;
      const letters = lettersOf(label);
      labels.x.push(left + 3 * unitsPerPixel);
      labels.y.push(y[bar]);
      labels.text.push(letters.length <= room ? label : `${letters.slice(0, room - 1).join("")}…`);
    });
  }
  return labels;
}
