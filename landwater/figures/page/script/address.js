// The reader's choices, which the address holds after its `#`. Null is always the default.

const USUAL_THRESHOLD = 0.5;

function numbers(text, count) {
  const found = text.split(",").map((part) => (part.trim() ? Number(part) : NaN));
  return found.length === count && found.every(Number.isFinite) ? found : null;
}

const listed = (...values) => values.map((value) => Number(value.toFixed(6))).join(",");
const WORD = { read: String, write: String };
const CHOICES = {
  run: WORD,
  versus: WORD,
  mode: WORD,
  layer: WORD,
  spacing: WORD, // In degrees, so that it means the same for every run.
  depth: { read: (text) => (text >= 1 ? Math.round(text) : null), write: String }, // A model's layer.
  threshold: {
    read: (text) => (text >= 0.01 && text <= 0.99 ? Math.round(100 * text) / 100 : null),
    write: String,
  },
  view: {
    read(text) {
      const [lat, lon, span] = numbers(text, 3) ?? [];
      return span > 0 ? { lat, lon, span } : null;
    },
    write: ({ lat, lon, span }) => listed(lat, lon, span),
  },
  pin: { read: parsePlace, write: ({ lat, lon }) => listed(lat, lon) },
};

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const read = ([key, kind]) => [key, given.get(key) ? kind.read(given.get(key)) : null];
  return Object.fromEntries(Object.entries(CHOICES).map(read));
}

function addressOf(choices) {
  const made = Object.entries(choices).filter(([, value]) => value !== null);
  const pairs = made.map(([key, value]) => [key, CHOICES[key].write(value)]);
  return `#${new URLSearchParams(pairs)}`.replaceAll("%2C", ",");
}

let lastGesture = null;
let lateWrite = null;

/**
 * Each choice is a step for Back, but a `gesture` that goes on, such as a drag, is only one.
 * Its address is written once it rests, since browsers limit how often that may be done.
 */
function writeAddress(before, choices, gesture) {
  clearTimeout(lateWrite);
  const [last, address] = [addressOf(before), addressOf(choices)];
  if (gesture && gesture === lastGesture) {
    lateWrite = setTimeout(() => history.replaceState(null, "", address), 100);
    return;
  }
  if (lastGesture) history.replaceState(null, "", last);
  if (address === last) return;
  history.pushState(null, "", address);
  lastGesture = gesture;
}

function onAddress(listener) {
  addEventListener("popstate", () => {
    clearTimeout(lateWrite);
    lastGesture = null;
    listener(readAddress());
  });
}
