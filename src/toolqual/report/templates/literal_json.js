// JSON that preserves number literals. JSON.parse would turn 3.10 into 3.1 and round a long integer.

class NumberLiteral {
  constructor(text) {
    this.text = text;
  }

  toString() {
    return this.text;
  }
}

/** Throws SyntaxError. Objects have no prototype, so a key such as `__proto__` is safe. */
function parseLiteralJson(text) {
  JSON.parse(text); // validates `text`, so the code below can assume that it is well formed
  const token = /["[\]{}]|[^\s,:"[\]{}]+/g;
  const endOfContainer = Symbol();

  function parseString(start) {
    const terminator = /\\.|"/g;
    terminator.lastIndex = start + 1;
    while (terminator.exec(text)[0] !== '"');
    token.lastIndex = terminator.lastIndex;
    return JSON.parse(text.slice(start, terminator.lastIndex));
  }

  function parseValue() {
    const { 0: lexeme, index } = token.exec(text);
    if (lexeme === '"') return parseString(index);
    if (lexeme === "]" || lexeme === "}") return endOfContainer;
    if (lexeme === "[") {
      const items = [];
      for (let item = parseValue(); item !== endOfContainer; item = parseValue()) items.push(item);
      return items;
    }
    if (lexeme === "{") {
      const fields = Object.create(null);
      for (let key = parseValue(); key !== endOfContainer; key = parseValue()) fields[key] = parseValue();
      return fields;
    }
    return /^[-\d]/.test(lexeme) ? new NumberLiteral(lexeme) : JSON.parse(lexeme);
  }

  return parseValue();
}

/** Formats `value` on one line if it is short, and otherwise with indentation. */
function formatLiteralJson(value, indent = "") {
  if (value instanceof NumberLiteral) return value.text;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const innerIndent = `${indent}  `;
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  const parts = Object.entries(value).map(
    ([key, item]) => (open === "{" ? `${JSON.stringify(key)}: ` : "") + formatLiteralJson(item, innerIndent),
  );
  const line = parts.join(", ");
  if (innerIndent.length + line.length <= 64 && !line.includes("\n")) return open + line + close;
  return `${open}\n${innerIndent}${parts.join(`,\n${innerIndent}`)}\n${indent}${close}`;
}
