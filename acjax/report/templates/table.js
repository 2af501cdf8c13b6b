// A table that sorts, saves as CSV, and tells which row was chosen.
const MOST_ROWS = 500;

class Table {
  // `choose(index)` makes the first cell of each row a button.
  constructor(id, choose = null) {
    this.choose = choose;
    this.table = el("table", { id });
    this.more = caption();
    this.saveButton = button("Save CSV", () => saveTable(this.name, this), { "aria-label": `Save CSV: ${id}` });
    this.element = el("div", {}, el("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": id }, this.table), this.more);
  }

  // `links` may give each row an address. `keys` gives each row a value by which `highlight` finds it, and `signs` a marker before it.
  show({ titles, rows, links = [] }, name, keys = [], signs = []) {
    if (String(titles) !== String(this.titles)) this.order = null;
    Object.assign(this, { titles, rows, links, name, keys, signs });
    this.draw();
  }

  draw() {
    const { titles, rows, order } = this;
    const indices = [...rows.keys()];
    if (order) {
      const compare = (a, b) => parseFloat(a) - parseFloat(b) || a.localeCompare(b, "en", { numeric: true });
      indices.sort((a, b) => order.sign * compare(rows[a][order.column], rows[b][order.column]));
    }
    const heading = (title, column) => {
      const sorted = order?.column === column && (order.sign > 0 ? "ascending" : "descending");
      return el("th", { scope: "col", "aria-sort": sorted }, button(title, () => this.sort(column)));
    };
    const row = (index) => {
      const [first, ...rest] = rows[index];
      const control = this.links[index] ? el("a", { href: this.links[index] }, first) : this.choose && el("button", { type: "button" }, first);
      const head = el("td", { "data-sign": this.signs[index] }, control ?? first);
      const onclick = () => this.choose?.(index);
      return el("tr", { "data-key": this.keys[index], onclick }, head, rest.map((cell) => el("td", {}, cell)));
    };
    const buttons = () => [...this.table.querySelectorAll("button")];
    const focused = buttons().indexOf(document.activeElement);
    this.table.replaceChildren(el("thead", {}, el("tr", {}, titles.map(heading))), el("tbody", {}, indices.slice(0, MOST_ROWS).map(row)));
    buttons()[focused]?.focus();
    this.more.textContent = rows.length > MOST_ROWS ? `The first ${MOST_ROWS} of ${rows.length} rows. The CSV file has all.` : "";
    this.highlight(this.chosen);
  }

  sort(column) {
    this.order = { column, sign: this.order?.column === column ? -this.order.sign : 1 };
    this.draw();
  }

  highlight(key) {
    this.chosen = key;
    for (const row of this.table.tBodies[0]?.rows ?? []) row.setAttribute("aria-current", key != null && row.dataset.key === String(key));
  }
}

// "0.25 ±0.01" becomes two columns of numbers.
function saveTable(name, { titles, rows }) {
  const spread = titles.map((_, column) => column > 0 && rows.some((row) => row[column].includes(" ±")));
  const split = (row) => row.flatMap((cell, column) => (spread[column] ? [...cell.split(" ±"), ""].slice(0, 2) : [cell]));
  saveCsv(name, [titles.flatMap((title, column) => (spread[column] ? [title, `${title} std`] : [title])), ...rows.map(split)]);
}

// A spreadsheet must take no text for a formula, and needs the byte order mark to read UTF-8.
function saveCsv(name, rows) {
  const cell = (value) => {
    const text = /^\s*[=+\-@]/.test(value) && isNaN(value) ? `'${value}` : String(value);
    return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  const lines = rows.map((row) => `${row.map(cell).join(",")}\r\n`);
  download(`${fileName(name)}.csv`, new Blob(["\ufeff", ...lines], { type: "text/csv" }));
}
