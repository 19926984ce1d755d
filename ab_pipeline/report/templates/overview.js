// Sorts, searches and pages the overview's rows, which are in the file as plain HTML.
(() => {
  const PAGE = 100;
  const byId = (id) => document.getElementById(id);
  const body = byId("experiments").tBodies[0];
  const rows = [...body.rows];
  const filters = [...byId("filters").children];
  const sorters = [...document.querySelectorAll("[data-sort]")];
  const stateOf = (row, column) => row.cells[column].firstChild.classList[1];
  const sortKeys = {
    name: (row) => row.querySelector("a").textContent,
    verdict: (row) => filters.findIndex((filter) => filter.value === stateOf(row, 1)),
    lift: (row) => parseFloat(row.dataset.lift),
    users: (row) => parseFloat(row.cells[4].textContent.replaceAll(",", "")),
    health: (row) => ["failed", "warning", "ok"].indexOf(stateOf(row, 5)),
  };
  const collator = new Intl.Collator(undefined, { numeric: true });
  let ordered = rows;
  let verdict = "";
  let limit = PAGE;

  // The reasons are left out: each of them has words such as "better" and "lift".
  function searchText(row) {
    const parts = [...row.querySelectorAll("a, td:first-child small, i, .verdict, .health")];
    const words = parts.map((part) => part.textContent).join(" ");
    return (row.searchText ??= `${words} ${row.title}`.toLowerCase());
  }

  function show(most = PAGE) {
    limit = most;
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = ordered.filter(
      (row) =>
        (!verdict || stateOf(row, 1) === verdict) &&
        words.every((word) => (row.searchText ?? searchText(row)).includes(word)),
    );
    body.replaceChildren(...found.slice(0, limit));
    byId("more").hidden = found.length <= limit;
    const [shown, all] = [body.rows.length, found.length].map((n) => n.toLocaleString("en"));
    const status = found.length ? `Showing ${shown} of ${all}.` : "No experiment matches.";
    byId("shown").textContent = body.rows.length === rows.length ? "" : status;
  }

  function sortBy(sorter) {
    const heading = sorter.parentElement;
    const startsDown = ["lift", "users"].includes(sorter.dataset.sort);
    const isDown = heading.ariaSort ? heading.ariaSort === "ascending" : startsDown;
    for (const other of sorters) other.parentElement.ariaSort = null;
    heading.ariaSort = isDown ? "descending" : "ascending";
    const keys = new Map(rows.map((row) => [row, sortKeys[sorter.dataset.sort](row)]));
    const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
    const blanksLast = (a, b) => Number.isNaN(a) - Number.isNaN(b);
    ordered = [...rows].sort((one, other) => {
      const [a, b] = [keys.get(one), keys.get(other)];
      return blanksLast(a, b) || (isDown ? compare(b, a) : compare(a, b));
    });
    show();
  }

  function filterBy(chosen) {
    for (const filter of filters) filter.ariaPressed = filter === chosen;
    verdict = chosen.value;
    show();
  }

  for (const sorter of sorters) sorter.onclick = () => sortBy(sorter);
  for (const filter of filters) filter.onclick = () => filterBy(filter);
  // The pages are unpacked while the reader is still choosing one.
  body.onpointerover = embeddedViews;
  body.onclick = ({ target }) => {
    const isPlainClick = !target.closest("a") && getSelection().isCollapsed;
    if (isPlainClick) target.closest("tr")?.querySelector("a").click();
  };
  byId("search").oninput = () => show();
  byId("more").onclick = () => show(limit + 5 * PAGE);
  show();
})();
