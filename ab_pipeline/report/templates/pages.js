// Shows the page that the address names. With scripts off, the pages stand one under another.
(() => {
  const pages = [...document.querySelectorAll("main > article")];
  const experiment = document.getElementById("experiment");
  const links = [...document.querySelectorAll("#experiments tbody a")];
  const reportTitle = document.title;
  const scrolled = new Map();
  let current;

  // With one experiment, its page follows the overview.
  const only = links.length === 1 ? links[0].hash.slice(1) : "";

  async function route() {
    const address = location.hash.slice(1);
    let page = pages.find((each) => each.id === address && each !== experiment) ?? pages[0];
    const wanted = address.startsWith("experiment/") ? address : page === pages[0] && only;
    const content = experiment && wanted ? await experimentPage(wanted.split("/")[1]) : [];
    if (address !== location.hash.slice(1)) return;
    experiment?.replaceChildren(...content);
    if (content.length && wanted === address) page = experiment;
    scrolled.set(current, scrollY);
    for (const each of pages) each.classList.toggle("current", each === page);
    if (content.length) experiment.classList.add("current");
    for (const link of document.querySelectorAll("nav a")) {
      const tab = page === experiment ? "overview" : page.id.split("/")[0];
      link.ariaCurrent = link.hash.startsWith(`#${tab}`) ? "page" : null;
    }
    const heading = page.querySelector("h1").textContent;
    document.title = heading === reportTitle ? heading : `${heading} · ${reportTitle}`;
    scrollTo(0, page === experiment ? 0 : (scrolled.get(page) ?? 0));
    current = page;
  }

  async function printAll() {
    const all = await Promise.all(links.map((link) => experimentPage(link.hash.split("/")[1])));
    experiment.replaceChildren(...all.flat());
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
