// Sorts, searches and pages the overview's rows, which are in the file as plain HTML.
// The address holds the choices: #overview?search=cart&verdict=ship&sort=-lift&rows=600
function overviewList() {
  const PAGE = 100;
  const byId = (id) => document.getElementById(id);
  const body = byId("experiments").tBodies[0];
  const rows = [...body.rows];
  const filters = [...byId("filters").children];
  const sorters = [...document.querySelectorAll("[data-sort]")];
  const labels = new Map(filters.map((filter) => [filter.value, filter.firstChild.textContent]));
  const stateOf = (row, column) => row.cells[column].firstChild.classList[1];
  const verdictsOf = (row) => row.dataset.verdicts.split(" ");
  const sortKeys = {
    name: (row) => row.querySelector("a").textContent,
    verdict: (row) => filters.findIndex((filter) => filter.value === stateOf(row, 1)),
    lift: (row) => parseFloat(row.dataset.lift),
    users: (row) => parseFloat(row.cells[4].textContent.replaceAll(",", "")),
    health: (row) => ["failed", "warning", "ok"].indexOf(stateOf(row, 5)),
  };
  const collator = new Intl.Collator(undefined, { numeric: true });
  const orders = new Map();
  let choices = new URLSearchParams();

  // The reasons are left out: each of them has words such as "better" and "lift".
  function searchText(row) {
    const parts = [...row.querySelectorAll("a, .chip, td:nth-child(-n + 2) small, q, i, .health")];
    const verdicts = verdictsOf(row).flatMap((verdict) => [verdict, labels.get(verdict)]);
    const words = [...parts.map((part) => part.textContent), ...verdicts, row.title, row.dataset.keywords];
    return words.join(" ").toLowerCase();
  }

  function sorted(key, isDown) {
    const keys = new Map(rows.map((row) => [row, sortKeys[key](row)]));
    const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
    const blanksLast = (a, b) => Number.isNaN(a) - Number.isNaN(b);
    return rows.toSorted((one, other) => {
      const [a, b] = [keys.get(one), keys.get(other)];
      return blanksLast(a, b) || (isDown ? compare(b, a) : compare(a, b));
    });
  }

  function show() {
    const [search, sort] = ["search", "sort"].map((name) => choices.get(name) ?? "");
    const verdict = labels.has(choices.get("verdict")) ? choices.get("verdict") : "";
    const limit = Math.max(PAGE, parseInt(choices.get("rows")) || 0);
    if (byId("search").value !== search) byId("search").value = search;
    for (const filter of filters) filter.ariaPressed = filter.value === verdict;
    for (const { dataset: { sort: key }, parentElement: heading } of sorters) {
      heading.ariaSort = sort === key ? "ascending" : sort === `-${key}` ? "descending" : null;
      if (heading.ariaSort && !orders.has(sort)) orders.set(sort, sorted(key, sort !== key));
    }
    const words = search.toLowerCase().split(/\s+/).filter(Boolean);
    const found = (orders.get(sort) ?? rows).filter(
      (row) =>
        (!verdict || verdictsOf(row).includes(verdict)) &&
        words.every((word) => (row.searchText ??= searchText(row)).includes(word)),
    );
    body.replaceChildren(...found.slice(0, limit));
    byId("more").hidden = found.length <= limit;
    const [shown, all] = [body.rows.length, found.length].map((n) => n.toLocaleString("en"));
    const status = found.length ? `Showing ${shown} of ${all}.` : "No experiment matches.";
    byId("shown").textContent = body.rows.length === rows.length ? "" : status;
  }

  const address = () => (choices.size ? `#overview?${choices}` : "#overview");

  function choose(name, value) {
    choices.delete("rows");
    if (value) choices.set(name, value);
    else choices.delete(name);
    show();
    history.replaceState(null, "", address());
  }

  for (const filter of filters) filter.onclick = () => choose("verdict", filter.value);
  for (const sorter of sorters) {
    const key = sorter.dataset.sort;
    const [first, second] = ["lift", "users"].includes(key) ? [`-${key}`, key] : [key, `-${key}`];
    sorter.onclick = () => choose("sort", choices.get("sort") === first ? second : first);
  }
  byId("search").oninput = ({ target }) => choose("search", target.value);
  byId("more").onclick = () => {
    const before = body.rows.length;
    choose("rows", before + 5 * PAGE);
    body.rows[before].querySelector("a").focus();
  };
  // The pages are unpacked while the reader is still choosing one.
  body.onpointerover = embeddedViews;
  body.onclick = ({ target }) => {
    const isPlainClick = !target.closest("a") && getSelection().isCollapsed;
    if (isPlainClick) target.closest("tr")?.querySelector("a").click();
  };

  return {
    links: rows.map((row) => row.querySelector("a")),
    address,
    restore(query) {
      choices = new URLSearchParams(query);
      show();
    },
  };
}
