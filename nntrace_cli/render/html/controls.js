// Reading a chart without a mouse: the keys, and the buttons that a touch screen gets.
"use strict";

// Every point that has a tooltip, in rows from the top and then from the left.
// A row is one level of horizontal bars, or else one series.
function rowsOfMarks({ plot }) {
  const rows = new Map();
  plot.data.forEach((trace, series) => {
    if (trace.visible === "legendonly" || !Array.isArray(trace.hovertext)) return;
    trace.hovertext.forEach((text, point) => {
      const x = trace.x?.[point] ?? point;
      const isBar = isHorizontal(trace);
      const start = isBar ? (trace.base?.[point] ?? 0) : x;
      const end = isBar ? start + x : x;
      const row = isBar ? trace.y[point] : series;
      const mark = { text, id: trace.ids?.[point], low: Math.min(start, end), high: Math.max(start, end) };
      if (isBar) Object.assign(mark, { level: row, thickness: trace.width ?? 0.8 });
      if (!rows.has(row)) rows.set(row, []);
      rows.get(row).push(mark);
    });
  });
  return [...rows].sort(([a], [b]) => a - b).map(([, marks]) => marks.sort((a, b) => a.low - b.low));
}

function nearest(marks, place) {
  const distances = marks.map(({ low, high }) => Math.max(low - place, place - high, 0));
  return Math.max(distances.indexOf(Math.min(...distances)), 0);
}

// The mark that the keyboard is on.
class Cursor {
  constructor(chart) {
    this.chart = chart;
    this.mark = undefined;
  }

  // The middle of the part of the mark that is in view.
  get place() {
    const { mark, chart } = this;
    if (!mark || !chart.range) return undefined;
    const [low, high] = [Math.max(mark.low, chart.range[0]), Math.min(mark.high, chart.range[1])];
    return low <= high ? (low + high) / 2 : undefined;
  }

  move(across, down) {
    const { chart } = this;
    const rows = rowsOfMarks(chart);
    if (!rows.length) return;
    this.row = clamp(this.mark ? this.row + down : (this.row ?? 0), 0, rows.length - 1);
    const marks = rows[this.row];
    const next = this.mark && across ? this.position + across : nearest(marks, this.place ?? chart.range?.[0] ?? 0);
    this.position = clamp(next, 0, marks.length - 1);
    this.mark = marks[this.position];
    if (chart.range && this.place === undefined) chart.show((this.mark.low + this.mark.high) / 2, chart.span);
  }

  zoomToMark() {
    const { chart, mark } = this;
    if (!mark) return;
    if (!chart.range) chart.showBranch(mark.id);
    else chart.show((mark.low + mark.high) / 2, 1.2 * (mark.high - mark.low) || chart.span / 2);
  }

  // A mark that has left the view is given up.
  show() {
    const { chart } = this;
    if (chart.range && this.place === undefined) this.mark = undefined;
    if (!this.mark) return hideTooltip();
    const box = chart.range ? this.box() : chart.plot.getBoundingClientRect();
    showTooltip(this.mark.text, box);
    if (chart.range) showOutline(box);
  }

  box() {
    const { chart, mark } = this;
    const corner = chart.plot.getBoundingClientRect();
    const [x, y] = [chart.axis("xaxis"), chart.axis("yaxis")];
    const [left, right] = [mark.low, mark.high].map((each) => corner.left + x._offset + clamp(x.l2p(each), 0, x._length));
    const edges = mark.thickness ? [-0.5, 0.5].map((side) => y.l2p(mark.level + side * mark.thickness)) : [0, y._length];
    const [top, bottom] = edges.sort((a, b) => a - b).map((each) => corner.top + y._offset + each);
    return { left, right, top, bottom };
  }
}

function setUpControls(chart) {
  const cursor = new Cursor(chart);
  const actions = {
    ArrowLeft: () => cursor.move(-1, 0),
    ArrowRight: () => cursor.move(1, 0),
    ArrowUp: () => cursor.move(0, -1),
    ArrowDown: () => cursor.move(0, 1),
    Enter: () => cursor.zoomToMark(),
    Escape: () => (cursor.mark = undefined),
    w: () => chart.zoom(2, cursor.place),
    s: () => chart.zoom(1 / 2, cursor.place),
    a: () => chart.pan(-1 / 4),
    d: () => chart.pan(1 / 4),
    0: () => chart.reset(),
  };
  const synonyms = { "+": "w", "=": "w", "-": "s", "Shift ArrowLeft": "a", "Shift ArrowRight": "d" };

  chart.plot.addEventListener("keydown", (event) => {
    const key = event.key.length === 1 ? event.key.toLowerCase() : `${event.shiftKey ? "Shift " : ""}${event.key}`;
    const action = actions[synonyms[key] ?? key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
    cursor.show();
  });
  chart.plot.addEventListener("blur", hideTooltip);
  for (const button of chart.plot.parentNode.querySelectorAll("button[data-key]")) {
    button.addEventListener("click", actions[button.dataset.key]);
  }
}
