// One chart on the page: drawing it, and what part of it is in view.
"use strict";

// The buttons are listed, because Plotly's own choice includes links to its servers.
const CONFIG = {
  displaylogo: false,
  showTips: false,
  doubleClick: "reset",
  modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]],
};

class Chart {
  constructor(plot) {
    this.plot = plot;
    this.json = plot.nextElementSibling.textContent;
    this.ranges = {}; // where the reader has zoomed to
    // Plotly would take a swipe for a zoom. A tap still reaches it, as the mouse events that the browser makes of it.
    plot.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
  }

  // Plotly finishes before it returns, which printing relies on.
  draw(width = this.plot.clientWidth) {
    const { plot } = this;
    const isFirst = !plot.data;
    const figure = figureFor(this.json, width);
    if (plot.data?.[0]?.level !== undefined) figure.data[0].level = plot.data[0].level;
    plot.style.height = `${figure.layout.height}px`;
    Plotly.react(plot, { ...figure, config: CONFIG });
    if (isFirst) this.setUp();
    if (Object.keys(this.ranges).length) Plotly.relayout(plot, structuredClone(this.ranges));
  }

  setUp() {
    const { plot } = this;
    this.home = this.currentRanges();
    this.homeBranch = plot.data[0]?.level ?? "";
    plot.parentNode.classList.toggle("zooms", "xaxis.range" in this.home);
    plot.on("plotly_relayout", () => this.viewChanged());
    plot.on("plotly_restyle", ([changes]) => "visible" in changes && this.fitLabels());
    plot.on("plotly_unhover", hideTooltip);
    plot.on("plotly_hover", ({ points, event }) => {
      const text = points.flatMap((point) => hoverText(point.data, point.pointNumber) ?? []).join("<br>");
      if (text) showTooltip(text, new DOMRect(event.clientX, event.clientY));
    });
  }

  // Plotly has no public way to ask where an axis is on the screen. A chart such as an icicle has none.
  axis(name) {
    return this.plot._fullLayout[name];
  }

  currentRanges() {
    const names = ["xaxis", "yaxis"].filter((name) => this.axis(name) && !this.axis(name).fixedrange);
    return Object.fromEntries(names.map((name) => [`${name}.range`, [...this.axis(name).range]]));
  }

  viewChanged() {
    const ranges = this.currentRanges();
    this.ranges = JSON.stringify(ranges) === JSON.stringify(this.home) ? {} : ranges;
    this.fitLabels();
  }

  fitLabels() {
    const { data } = this.plot;
    if (data.at(-1)?.uid !== BAR_LABELS.uid) return;
    const { x, y, text } = labelsInView(data, this.range, this.axis("xaxis")._length);
    Plotly.restyle(this.plot, { x: [x], y: [y], text: [text] }, data.length - 1);
  }

  get range() {
    return this.home["xaxis.range"] && this.axis("xaxis").range;
  }

  get middle() {
    return (this.range[0] + this.range[1]) / 2;
  }

  get span() {
    return this.range[1] - this.range[0];
  }

  // Shows `span` of the x axis around `middle`, as far as the chart reaches.
  show(middle, span) {
    const [first, last] = this.home["xaxis.range"];
    const width = clamp(span, (last - first) * 1e-9, last - first);
    const low = clamp(middle - width / 2, first, last - width);
    Plotly.relayout(this.plot, { "xaxis.range": [low, low + width] });
  }

  // With `middle`, the view also moves there.
  zoom(factor, middle) {
    if (this.range) this.show(middle ?? this.middle, this.span / factor);
  }

  pan(share) {
    if (this.range) this.show(this.middle + share * this.span, this.span);
  }

  reset() {
    if (this.range) Plotly.relayout(this.plot, structuredClone(this.home));
    else this.showBranch(this.homeBranch);
  }

  showBranch(id) {
    if (this.plot.data[0].ids) Plotly.restyle(this.plot, { level: id }, 0);
  }
}

function hoverText({ hoverinfo, hovertext }, point) {
  if (hoverinfo !== "none") return undefined;
  return Array.isArray(hovertext) ? hovertext[point] : hovertext;
}
