// The page's one tooltip. Plotly's own neither wraps nor stays on a narrow screen.
"use strict";

const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&#36;": "$", "&#37;": "%" };
const TOOLTIP_GAP = 12;
const tooltip = document.getElementById("tooltip");
const outline = document.getElementById("outline");

function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}

// `text` is from charting.hover. `box` is in the window's pixels; the tooltip goes under it, or else over it.
function showTooltip(text, box) {
  tooltip.textContent = text.replaceAll("<br>", "\n").replace(/&[^;]+;/g, (entity) => ENTITIES[entity] ?? entity);
  tooltip.style.left = "0"; // it is measured where the window's edge does not squeeze it
  const { width, height } = tooltip.getBoundingClientRect();
  const { clientWidth, clientHeight } = document.documentElement;
  const under = box.bottom + TOOLTIP_GAP;
  const top = under + height < clientHeight ? under : box.top - TOOLTIP_GAP - height;
  tooltip.style.left = `${scrollX + clamp(box.left, 4, clientWidth - width - 4)}px`;
  tooltip.style.top = `${scrollY + clamp(top, 4, clientHeight - height - 4)}px`;
  outline.hidden = true;
}

function showOutline({ left, right, top, bottom }) {
  const pixels = { left: scrollX + left, top: scrollY + top, width: right - left, height: bottom - top };
  for (const [key, value] of Object.entries(pixels)) outline.style[key] = `${value}px`;
  outline.hidden = false;
}

function hideTooltip() {
  tooltip.textContent = "";
  outline.hidden = true;
}

tooltip.addEventListener("click", hideTooltip);
document.addEventListener("pointerdown", (event) => {
  if (event.target !== tooltip) hideTooltip();
});
