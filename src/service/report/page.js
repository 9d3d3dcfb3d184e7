const element = (id) => document.getElementById(id);
const root = document.documentElement.classList;
root.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
element("theme").onclick = () => root.toggle("dark");

function duration(seconds) {
  if (seconds === null) return "";
  const [unit, size] = [["s", 1], ["ms", 1e-3], ["us", 1e-6]].find((each) => seconds >= each[1]) ?? ["ns", 1e-9];
  return `${+(seconds / size).toPrecision(4)} ${unit}`;
}

const columns = [["Trial"], ["Kernel"], ["Outcome"], ["Time", duration], ["Predicted", duration], ["At", duration],
  ["Build", duration], ["Device"], ["Program"], ["Note"]];
const rows = JSON.parse(element("trials").textContent);
// Only a page of rows is ever in the document, so their number hardly matters.
const pageSize = 50;
let first = 0;

function show(start) {
  first = start;
  const body = document.querySelector("#trial-table tbody");
  body.replaceChildren();
  for (const row of rows.slice(first, first + pageSize)) {
    const line = body.insertRow();
    columns.forEach(([, text = String], at) => { line.insertCell().textContent = text(row[at]); });
  }
  element("shown").textContent = `${Math.min(first + 1, rows.length)} to ${first + body.rows.length} of ${rows.length}`;
  element("previous").disabled = first === 0;
  element("next").disabled = first + pageSize >= rows.length;
}

function sortBy(at, heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.children) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  rows.sort((a, b) => (a[at] === null) - (b[at] === null) || sign * ((a[at] > b[at]) - (a[at] < b[at])));
  show(0);
}

columns.forEach(([name], at) => {
  const heading = document.querySelector("thead tr").appendChild(document.createElement("th"));
  heading.appendChild(document.createElement("button")).textContent = name;
  heading.onclick = () => sortBy(at, heading);
});
element("previous").onclick = () => show(first - pageSize);
element("next").onclick = () => show(first + pageSize);
show(0);
