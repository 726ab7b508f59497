// Sorting and filtering. Both see every row, including those that wait in the table's <template>.
"use strict";

const SCALES = { "µs": 1e3, ms: 1e6, s: 1e9, M: 1e6, G: 1e9, T: 1e12, "×": 100 };
const PHONE_ROWS = 20; // a phone's tables do not scroll, so that a swipe always moves the page
const phone = matchMedia("screen and (max-width: 800px)");
const collator = new Intl.Collator("en", { numeric: true });

// The value of a cell such as "1,024", "+3.10 ms" or "<0.1%". NaN if it has none.
function quantity(text) {
  const found = /([-+]?[\d.]+(?:e[-+]?\d+)?) ?(µs|ms|s\b|M|G|T|×)?/.exec(text.replaceAll(",", ""));
  return found ? found[1] * (SCALES[found[2]] ?? 1) * (text.startsWith("<") ? 0.5 : 1) : NaN;
}

function sortedBy(heading, rows) {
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
    return { row, key: numeric ? quantity(text) : text, isTotal: row.classList.contains("strong") };
  });
  return keyed.sort((a, b) => a.isTotal - b.isTotal || compare(a.key, b.key)).map((each) => each.row);
}

function holdsAll(row, words) {
  const text = [...row.querySelectorAll(".name, .text")].map((cell) => cell.textContent).join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}

function setUpTable(card) {
  const [body, filter, counter, more] = ["tbody", "input", "output", ".more"].map((each) => card.querySelector(each));
  const desktopRows = body.rows.length;
  let rows = [...body.rows, ...card.querySelector("template").content.children];
  let extraRows = 0;

  function show() {
    const words = filter?.value.toLowerCase().match(/\S+/g);
    const matching = words ? rows.filter((row) => holdsAll(row, words)) : rows;
    const shown = matching.slice(0, (phone.matches ? PHONE_ROWS : desktopRows) + extraRows);
    const [all, found, listed] = [rows, matching, shown].map((each) => each.length.toLocaleString("en"));
    body.replaceChildren(...shown);
    if (counter) counter.value = words ? `${found} of ${all}` : "";
    more.hidden = shown.length === matching.length;
    more.firstElementChild.textContent = `Showing ${listed} of ${found} rows.`;
  }

  function showFromTop() {
    extraRows = 0;
    show();
    card.querySelector(".scroll").scrollTop = 0;
  }

  for (const button of card.querySelectorAll("th button")) {
    button.addEventListener("click", () => {
      rows = sortedBy(button.parentNode, rows);
      showFromTop();
    });
  }
  more.querySelector("button").addEventListener("click", () => {
    extraRows += body.rows.length;
    show();
  });
  filter?.addEventListener("input", showFromTop);
  phone.addEventListener("change", () => {
    // The paper's pages are counted by then, and more rows would push the end off the last.
    if (!document.documentElement.classList.contains("printing")) show();
  });
  show();
}

document.querySelectorAll(".table").forEach(setUpTable);
