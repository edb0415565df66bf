// Words and numbers. Text from a run enters the page only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);
const all = (selector) => document.querySelectorAll(selector);

/** Children that are false, null or empty are left out. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const counted = (count) => count.toLocaleString("en");

function angle(degrees, letters, decimals = 6) {
  const value = Number(wrap(degrees).toFixed(decimals));
  return `${Math.abs(value)}°${value % 180 ? letters[Number(value < 0)] : ""}`;
}

const placeText = ({ lat, lon }) => `${angle(lat, "NS")}, ${angle(lon, "EW")}`;

/** Reads `48.9, 2.3` or `33.9°S 18.4°E`. Null if it is neither. */
function parsePlace(text) {
  const number = String.raw`([-+]?\d*\.?\d+)\s*°?\s*`;
  const pattern = new RegExp(String.raw`^\s*${number}([NS]?)[\s,;]+${number}([EW]?)\s*$`, "i");
  const [found, y, ns, x, ew] = text.replaceAll("−", "-").match(pattern) ?? [];
  if (!found || Math.abs(y) > 90 || Math.abs(x) > 360 || (ns && y < 0) || (ew && x < 0))
    return null;
  return { lat: /s/i.test(ns) ? -y : +y, lon: wrap(/w/i.test(ew) ? -x : +x) };
}

/** With the scale's own decimals, or more if `steps` values along it would not be told apart. */
function numberText({ low, high, factor, decimals, unit }, value, steps = 1000) {
  const digits = clamp(Math.ceil(Math.log10(steps / (factor * (high - low))) - 1e-9), decimals, 8);
  const rounded = Number((factor * value).toFixed(digits)) + 0;
  return (
    rounded.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }) +
    unit
  );
}

function valueText(scale, value) {
  if (Number.isNaN(value)) return "none";
  if (!Number.isFinite(value)) return scale.infinite[Number(value > 0)];
  return scale.kinds[value] ?? numberText(scale, value);
}
