for (const section of document.querySelectorAll("[data-searchable]")) {
  const [search, kind, count, body] = ["input", "select", "output", "tbody"].map((tag) => section.querySelector(tag));
  const rows = [...body.rows].map((element) => ({ element, text: element.textContent.toLowerCase() }));

  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    for (const { element, text } of rows) {
      const ofKind = !kind.value || element.dataset.kind === kind.value;
      element.hidden = !(ofKind && words.every((word) => text.includes(word)));
    }
    count.value = `${rows.filter(({ element }) => !element.hidden).length} of ${rows.length}`;
  };
  search.addEventListener("input", filter);
  kind.addEventListener("change", filter);
  filter();

  // Numeric, so that 1.10 comes after 1.9.
  const collator = new Intl.Collator("en", { numeric: true });
  const headers = [...section.querySelectorAll("thead th")];
  headers.forEach((header, column) =>
    header.addEventListener("click", () => {
      const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const cell = ({ element }) => element.cells[column].textContent.trim();
      rows.sort((a, b) => sign * collator.compare(cell(a), cell(b)));
      body.replaceChildren();
      rows.forEach(({ element }) => body.append(element));
    }),
  );
}
