// Decodes the packs that packs.py embeds.

const getBlocks = (name) => [...document.querySelectorAll(`script[data-pack="${name}"]`)];

/** Resolves once the browser has read the whole file, or a block of the pack `name`. */
function waitForPack(name) {
  return new Promise((resolve) => {
    const poll = () => {
      if (document.readyState !== "loading" || (name && getBlocks(name).length)) resolve();
      else setTimeout(poll, 20);
    };
    poll();
  });
}

async function decodeBlock(block) {
  const binary = atob(block.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  const text = await new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).text();
  return text.split("\n").slice(0, -1);
}

/** Returns the text of the document at `index`, or "" if there is none. */
async function readDocument(name, index) {
  await waitForPack();
  const block = getBlocks(name).findLast((element) => Number(element.dataset.first) <= index);
  return (block && (await decodeBlock(block))[index - Number(block.dataset.first)]) ?? "";
}

/** Returns the text of every document, as soon as the pack `nextPackName`, the next in the file, starts to load. */
async function readAllDocuments(name, nextPackName) {
  await waitForPack(nextPackName);
  return (await Promise.all(getBlocks(name).map(decodeBlock))).flat();
}
