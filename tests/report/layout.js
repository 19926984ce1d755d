// Lists every piece of visible text that leaves its box, or lies on other text or on a bar.
() => {
  for (const details of document.querySelectorAll("details")) details.open = true;
  const faults = [];
  const pieces = [];
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode;
    const text = node.textContent.trim().slice(0, 40);
    if (!text || !node.parentElement.checkVisibility()) continue;
    const range = document.createRange();
    range.selectNodeContents(node);
    const holder = node.parentElement.closest("td, th, .forest > div > *, .figure, .card, body");
    const box = holder.getBoundingClientRect();
    for (const rect of range.getClientRects()) {
      const right = Math.min(box.right, innerWidth);
      if (rect.left < box.left - 1 || rect.right > right + 1) faults.push(`cut off: ${text}`);
      pieces.push({ node, text, rect });
    }
  }
  for (const node of document.querySelectorAll(".bar, .chart svg, .bell i")) {
    if (node.checkVisibility()) pieces.push({ node, text: "a plot", rect: node.getBoundingClientRect() });
  }
  pieces.sort((a, b) => a.rect.top - b.rect.top);
  pieces.forEach((a, at) => {
    for (const b of pieces.slice(at + 1)) {
      if (b.rect.top > a.rect.bottom - 3) break;
      const across = Math.min(a.rect.right, b.rect.right) - Math.max(a.rect.left, b.rect.left);
      if (a.node !== b.node && across > 1) faults.push(`overlap: ${a.text} | ${b.text}`);
    }
  });
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  return faults;
};
