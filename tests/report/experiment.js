// Reads what an experiment's page shows of its verdicts.
() => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const text = (selector, within) => all(selector, within).map((each) => each.innerText).join(" ");
  const tone = (within) => within.querySelector(".lift").classList[1];
  const points = (path) => path?.getAttribute("d").match(/-?\d+/g).map(Number) ?? [];
  return {
    cards: all("#experiment .decision").map((card) => ({
      title: text("h2 > :is(b, span:not(.chip))", card), reason: text(".reason", card),
      lift: text(".primary .figure:first-child", card), tone: tone(card.querySelector(".primary")),
      values: text(".primary .figure:last-child", card), chance: text(".chance b", card),
      guardrails: text(".guardrail .figure", card), decided: text(".decided", card),
      latest: text(".latest", card), days_left: text(".days-left", card),
    })),
    metrics: all("#metrics tr:has(td)").map((row) => ({
      name: row.cells[0].innerText, lift: row.cells[3].innerText, tone: tone(row),
      status: text(".verdict", row),
    })),
    bands: all("#days figure").map((figure) => ({
      name: text("figcaption", figure), area: points(figure.querySelector(".area")),
      zero: points(figure.querySelector(".zero"))[1], mark: points(figure.querySelector(".marks")),
      ticks: all(".y", figure).map((tick) => [tick.style.top, tick.innerText].map(parseFloat)),
    })),
    marked_below: all("#other ~ * :is(.better, .worse)").length,
    text: document.getElementById("experiment").innerText,
  };
};
