// Shows the page that the address names. With scripts off, the pages stand one under another.
(() => {
  const pages = [...document.querySelectorAll("main > article")];
  const experiment = document.getElementById("experiment");
  const missing = document.getElementById("missing");
  const list = experiment && overviewList();
  const links = list?.links ?? [];
  const reportTitle = document.title;
  const scrolled = new Map();
  let current, lastLink;

  // People type a name as it is, and browsers encode only some of it.
  function decoded(address) {
    try {
      return decodeURIComponent(address);
    } catch {
      return address;
    }
  }

  const pageOf = (link) => experimentPage(link.hash.split("/")[1]);

  async function route() {
    const { hash } = location;
    const [, query = ""] = hash.match(/^#overview\?(.*)/) ?? [];
    const address = query ? "overview" : decoded(hash.slice(1));
    const link = address.startsWith("experiment/") && links.find((each) => decoded(each.hash) === `#${address}`);
    const named = link ? experiment : pages.find((each) => each !== experiment && decoded(each.id) === address);
    const page = named ?? pages[0];
    // With one experiment, its page follows the overview.
    const shown = link || (page === pages[0] && links.length === 1 && links[0]);
    const content = shown ? await pageOf(shown) : [];
    if (hash !== location.hash) return;

    scrolled.set(current, scrollY);
    experiment?.replaceChildren(...content);
    if (page === pages[0]) list?.restore(query);
    for (const each of pages) each.classList.toggle("current", each === page);
    if (shown) experiment.classList.add("current");
    const [, kind, name] = address.match(/^(experiment|synthesis)\/(.*)/s) ?? [];
    missing.hidden = Boolean(named || !kind);
    missing.textContent = missing.hidden ? "" : `This report has no ${kind} named “${name}”. It may have been renamed or removed.`;
    for (const tab of document.querySelectorAll("nav a")) {
      const section = page === experiment ? "overview" : page.id.split("/")[0];
      tab.ariaCurrent = tab.hash.startsWith(`#${section}`) ? "page" : null;
    }
    for (const back of document.querySelectorAll("nav [href^='#overview'], .back")) {
      back.setAttribute("href", page === pages[0] ? "#overview" : list.address());
    }
    const heading = page.querySelector("h1");
    document.title = [...new Set([heading.textContent, reportTitle])].join(" · ");
    scrollTo(0, page === experiment || !missing.hidden ? 0 : (scrolled.get(page) ?? 0));
    if (current && (page !== current || link)) {
      heading.tabIndex = -1;
      (lastLink?.checkVisibility() ? lastLink : heading).focus({ preventScroll: true });
    }
    [current, lastLink] = [page, link || null];
  }

  async function printAll() {
    experiment.replaceChildren(...(await Promise.all(links.map(pageOf))).flat());
    list.restore("");
    for (const page of pages) page.classList.add("current");
    addEventListener("afterprint", route, { once: true });
    print();
  }

  history.scrollRestoration = "manual";
  addEventListener("hashchange", route);
  addEventListener("beforeprint", () => {
    for (const details of document.querySelectorAll("details")) details.open = true;
  });
  document.getElementById("print").onclick = () => print();
  document.getElementById("print-all")?.addEventListener("click", printAll);
  route();
})();
