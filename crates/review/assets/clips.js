// Loads packs of clips on demand, and keeps the latest few.

const PACKS_KEPT = 8;
const packs = new Map();

function loadPack(file) {
  return new Promise((resolve) => {
    const script = html("script", { src: `clips/${file}` });
    script.onload = script.onerror = () => {
      script.remove();
      if (!script.clips) packs.delete(file);
      resolve(script.clips ?? []);
    };
    document.head.append(script);
  });
}

// Gives undefined if the pack is missing or damaged.
async function loadClip({ clip: { file, slot } }) {
  const pack = packs.get(file) ?? loadPack(file);
  packs.delete(file);
  packs.set(file, pack);
  if (packs.size > PACKS_KEPT) packs.delete(packs.keys().next().value);
  return (await pack)[slot];
}
