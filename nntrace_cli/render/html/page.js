// When the charts are drawn: at first, and again for another theme, another width or paper.
"use strict";

const PAPER_PIXELS = 650; // fits A4 and Letter
const darkScheme = matchMedia("screen and (prefers-color-scheme: dark)");
const root = document.documentElement;
const charts = [...document.querySelectorAll(".plot")].map((plot) => new Chart(plot));
let drawing = Promise.resolve();
let queued = 0;
let drawnWidth = root.clientWidth;

function drawChart(chart) {
  chart.draw(root.classList.contains("printing") ? PAPER_PIXELS : undefined);
}

function drawCharts() {
  const turn = ++queued;
  document.body.setAttribute("aria-busy", "true");
  hideTooltip();
  drawing = drawing.then(async () => {
    for (const chart of charts) {
      if (turn !== queued) return;
      // One chart that fails must not take the rest with it.
      await Promise.resolve(chart).then(drawChart).catch(reportError);
      await new Promise((resume) => setTimeout(resume)); // lets the reader scroll meanwhile
    }
    if (turn === queued) document.body.setAttribute("aria-busy", "false");
  });
}

charts.forEach(setUpControls);
drawCharts();

// A phone's height changes as its address bar comes and goes, which needs no drawing.
addEventListener("resize", () => {
  if (root.clientWidth !== drawnWidth) drawCharts();
  drawnWidth = root.clientWidth;
});
darkScheme.addEventListener("change", drawCharts);
document.getElementById("theme").addEventListener("click", () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : darkScheme.matches;
  root.dataset.theme = isDark ? "light" : "dark";
  drawCharts();
});
addEventListener("beforeprint", () => {
  root.classList.add("printing");
  charts.forEach(drawChart);
});
addEventListener("afterprint", () => {
  root.classList.remove("printing");
  drawCharts();
});
