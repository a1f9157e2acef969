// DOM construction. Strings only become text nodes, so model output is never parsed as markup.

const UNPRINTABLE = new RegExp(document.documentElement.dataset.unprintable, "gu");
const INITIAL_LENGTH = 2000;

const getById = (id) => document.getElementById(id);
const formatInteger = (number) => Number(number).toLocaleString("en-US", { maximumFractionDigits: 0 });
const truncateText = (text, width) => (text.length > width ? `${text.slice(0, width).replace(/[\ud800-\udbff]$/, "")}…` : text);

/** Escapes control characters and bidirectional overrides, as the terminal output does. */
function escapeUnprintable(text) {
  return text.replaceAll("\r\n", "\n").replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0);
    return code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`;
  });
}

/** `createElement("p.note", "text", node, [moreChildren])`. Children that are null, false or "" are omitted. */
function createElement(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const child of children.flat(Infinity)) {
    if (child) element.append(typeof child === "string" ? escapeUnprintable(child) : child);
  }
  return element;
}

/** Shows long text in chunks, because laying out megabytes at once would freeze the page. */
function renderLongText(selector, text) {
  const container = createElement(selector);
  const moreButton = Object.assign(createElement("button.more"), { type: "button" });
  let visibleLength = 0;
  const appendChunk = () => {
    let end = Math.min(text.length, visibleLength + Math.min(INITIAL_LENGTH + visibleLength * 10, 250_000));
    if (text.codePointAt(end - 1) > 0xffff) end += 1;
    moreButton.before(createElement("div", text.slice(visibleLength, end)));
    visibleLength = end;
    moreButton.textContent = `Show more (${formatInteger(text.length - visibleLength)} characters left)`;
    if (visibleLength === text.length) moreButton.remove();
  };
  container.append(moreButton);
  moreButton.addEventListener("click", appendChunk);
  appendChunk();
  return container;
}

/** Creates a <details> element whose content is built, or awaited, when it is first opened. It then fires `contentloaded`. */
function createLazyDetails(selector, summary, renderContent) {
  const details = createElement(selector, createElement("summary", summary));
  const loadContent = async () => {
    try {
      details.append(createElement("div.content", await renderContent()));
    } catch (error) {
      details.append(createElement("p.notice.error", error.message));
    }
    details.dispatchEvent(new Event("contentloaded"));
  };
  details.addEventListener("toggle", loadContent, { once: true });
  return details;
}

function scrollAndFocus(element, focusTarget = element) {
  element.scrollIntoView();
  focusTarget.focus({ preventScroll: true });
}
