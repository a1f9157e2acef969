// The case list: filters, pages and links. Only one page of rows is ever in the document.

const PAGE_SIZE = 50;
const MAX_OPTIONS = 500;

const getFragment = (row) => `#${new URLSearchParams({ case: row.id, trial: row.trial })}`;
const renderTagsCell = ({ tag }) => createElement("span.tags", tag.slice(0, 20).map((name) => [renderBadge(truncateText(name, 40)), " "]));
const renderCauseCell = ({ cause: [cause], blame: [blame] }) =>
  createElement("span.cause", cause && [cause, cause !== blame && createElement("span.note", ` · ${blame}`)]);

/**
 * Populates the `case_list` macro of parts.html.
 *
 * A row has `id`, `trial`, `reason` and `facets`, which maps each filter to the values that match the row. Rows may
 * share one `facets` object. `orders` maps a name to a comparator. `renderSummary(row)` returns a row's cells, and
 * `renderDetails(row)` returns its expanded content, or a promise of it.
 */
class CaseList {
  constructor(rows, { orders, renderSummary, renderDetails }) {
    Object.assign(this, { rows, orders, renderSummary, renderDetails });
    this.selects = [...document.querySelectorAll("select[data-facet]")];
    this.facetCounts = new Map();
    for (const { facets } of rows) this.facetCounts.set(facets, (this.facetCounts.get(facets) ?? 0) + 1);
    this.selects.forEach((select) => this.addOptions(select));
    this.addListeners();
    this.sortRows();
    this.navigateToFragment(location.hash);
  }

  addOptions(select) {
    const totals = new Map();
    for (const [facets, count] of this.facetCounts) {
      for (const value of facets[select.dataset.facet]) totals.set(value, (totals.get(value) ?? 0) + count);
    }
    const mostFrequent = [...totals].sort((a, b) => b[1] - a[1]).slice(0, MAX_OPTIONS);
    for (const [value, total] of mostFrequent.sort((a, b) => a[0].localeCompare(b[0]))) {
      select.add(new Option(escapeUnprintable(`${truncateText(value, 80)} (${formatInteger(total)})`), value));
    }
    select.parentElement.hidden = !totals.size;
  }

  addListeners() {
    for (const control of [getById("text"), ...this.selects]) control.addEventListener("input", () => this.filterRows());
    getById("order").addEventListener("input", () => this.sortRows());
    getById("clear").addEventListener("click", () => this.setFilters({}));
    getById("previous").addEventListener("click", () => this.goToPage(this.page - 1));
    getById("next").addEventListener("click", () => this.goToPage(this.page + 1));
    getById("page").addEventListener("change", ({ target }) => this.goToPage(Math.trunc(target.value) - 1));
    addEventListener("hashchange", () => this.navigateToFragment(location.hash));
    document.addEventListener("click", (event) => {
      const control = event.target.closest("[data-filter], a[href^='#']");
      if (control?.dataset.filter) {
        this.setFilters(JSON.parse(control.dataset.filter));
        scrollAndFocus(getById("cases"));
      } else if (control && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
        event.preventDefault(); // in a srcdoc frame, the link would load the parent page
        this.navigateToFragment(control.hash);
        replaceFragment(control.hash);
      }
    });
  }

  /** Sets the filters in `values`, and clears the others. */
  setFilters(values) {
    getById("text").value = values.text ?? "";
    for (const select of this.selects) {
      const value = values[select.dataset.facet] ?? "";
      select.value = value;
      if (select.selectedIndex < 0) select.add(new Option(escapeUnprintable(truncateText(value, 80)), value, false, true));
    }
    this.filterRows();
  }

  sortRows() {
    this.sortedRows = [...this.rows].sort(this.orders[getById("order").value]);
    this.filterRows();
  }

  filterRows() {
    const activeFilters = this.selects.filter(({ value }) => value).map(({ dataset, value }) => [dataset.facet, value]);
    const text = getById("text").value.trim().toLowerCase();
    const containsText = (value) => value.toLowerCase().includes(text);
    const matchingFacets = new Map(); // facets that pass the filters -> whether they also contain the search text
    for (const facets of this.facetCounts.keys()) {
      if (activeFilters.every(([name, value]) => facets[name].includes(value))) {
        matchingFacets.set(facets, !text || Object.values(facets).some((values) => values.some(containsText)));
      }
    }
    this.matchingRows = this.sortedRows.filter(
      (row) => matchingFacets.has(row.facets) && (matchingFacets.get(row.facets) || containsText(row.id) || containsText(row.reason)),
    );
    for (const select of this.selects) select.classList.toggle("active", select.value !== "");
    getById("count").textContent = `${formatInteger(this.matchingRows.length)} of ${formatInteger(this.rows.length)} shown`;
    this.renderPage(0);
  }

  renderPage(page) {
    const pageCount = Math.max(1, Math.ceil(this.matchingRows.length / PAGE_SIZE));
    this.page = Math.min(Math.max(page, 0), pageCount - 1);
    const rows = this.matchingRows.slice(this.page * PAGE_SIZE, (this.page + 1) * PAGE_SIZE).map((row) => this.renderRow(row));
    getById("rows").replaceChildren(...(rows.length ? rows : [createElement("p.note.empty", "No case matches.")]));
    getById("problem").hidden = true;
    getById("pager").hidden = pageCount === 1;
    Object.assign(getById("page"), { value: this.page + 1, max: pageCount });
    getById("pages").textContent = `of ${formatInteger(pageCount)}`;
    getById("previous").disabled = this.page === 0;
    getById("next").disabled = this.page === pageCount - 1;
  }

  goToPage(page) {
    this.renderPage(page);
    scrollAndFocus(getById("cases"));
  }

  renderRow(row) {
    const renderLink = () => Object.assign(createElement("a.permalink", "Link to this case"), { href: getFragment(row) });
    const details = createLazyDetails("details.row", this.renderSummary(row), async () => [await this.renderDetails(row), renderLink()]);
    details.addEventListener("toggle", () => {
      if (details.open) replaceFragment(getFragment(row));
      else if (location.hash === getFragment(row)) replaceFragment("");
    });
    details.addEventListener("keydown", ({ key }) => {
      if (key !== "Escape") return;
      details.open = false;
      details.firstChild.focus();
    });
    return details;
  }

  /** Scrolls to the section or opens the case that `fragment` names. The default trial is the first in the list. */
  navigateToFragment(fragment) {
    const parameters = new URLSearchParams(fragment.slice(1));
    const [id, trial] = [parameters.get("case"), parameters.get("trial")];
    if (id === null) {
      const section = getById(fragment.slice(1));
      if (section) scrollAndFocus(section);
      return;
    }
    const row = this.sortedRows.find((item) => item.id === id && (trial === null || String(item.trial) === trial));
    if (!row) {
      const textContent = escapeUnprintable(`The link names a trial that is not here: ${truncateText(id, 200)}`);
      Object.assign(getById("problem"), { hidden: false, textContent });
      scrollAndFocus(getById("cases"));
      return;
    }
    if (!this.matchingRows.includes(row)) this.setFilters({});
    const index = this.matchingRows.indexOf(row);
    const page = Math.floor(index / PAGE_SIZE);
    if (page !== this.page) this.renderPage(page);
    const details = getById("rows").children[index % PAGE_SIZE];
    details.open = true;
    scrollAndFocus(details, details.firstChild);
    details.addEventListener("contentloaded", () => details.scrollIntoView()); // the page is tall enough only then
  }
}

function showLoadError(error) {
  Object.assign(getById("problem"), { hidden: false, textContent: `The cases cannot be shown: ${error.message}` });
}

/** Sets the URL fragment without adding a history entry. */
function replaceFragment(fragment) {
  try {
    history.replaceState(null, "", location.href.split("#")[0] + fragment);
  } catch {
    // A sandboxed frame may be unable to change its URL, and the page does not depend on it.
  }
}
