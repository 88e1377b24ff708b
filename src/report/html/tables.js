// Tables that sort by the column whose title is clicked.

function makeTable({ title, rowCount, columns, cells }, isOpen) {
  const rows = chunks(cells, columns.length);
  const body = element("tbody");
  const cellOf = (value, place) => {
    const { format } = columns[place];
    const text = value === null ? "" : formats[format](value);
    return element("td", { className: format, title: typeof value === "string" ? value : "" }, text);
  };
  const fill = () => body.replaceChildren(...rows.map((row) => element("tr", {}, ...row.map(cellOf))));

  function sortBy(place) {
    const startsLow = ["text", "path", "index"].includes(columns[place].format);
    const before = heads[place].getAttribute("aria-sort");
    const sign = (before ? before === "descending" : startsLow) ? 1 : -1;
    for (const head of heads) head.removeAttribute("aria-sort");
    heads[place].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    rows.sort(({ [place]: a }, { [place]: b }) => (a === null) - (b === null) || sign * ((a > b) - (a < b)));
    fill();
  }

  const heads = columns.map((column, place) =>
    element("th", { className: column.format }, element("button", { onclick: () => sortBy(place) }, column.title)),
  );
  const part = rows.length < rowCount ? `the first ${formats.count(rows.length)} of ` : "";
  const size = element("span", { className: "hint" }, ` ${part}${formats.count(rowCount)}`);
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body);
  if (isOpen) fill();
  return element(
    "details",
    { open: isOpen, ontoggle: fill },
    element("summary", {}, element("h2", {}, title), size),
    element("div", { className: "scroll" }, table),
  );
}
