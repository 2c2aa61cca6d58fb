// Numbers and times as the tables have them.

const SMALL = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 4 });
const LARGE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });

export function number(value) {
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e15)) return value.toExponential(3);
  return (size < 100 ? SMALL : LARGE).format(value);
}

export function share(value) {
  return `${number(100 * value)}%`;
}

export function counted(count, noun) {
  return `${LARGE.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

// Such as "2026-03-01 14:05 UTC, 3 hours ago". The age is as of now, so an old page shows that it is old.
export function moment(iso) {
  const seconds = (Date.parse(iso) - Date.now()) / 1000;
  const units = { day: 86400, hour: 3600, minute: 60 };
  const unit = Object.keys(units).find((name) => Math.abs(seconds) >= units[name]);
  const age = unit ? new Intl.RelativeTimeFormat("en").format(Math.trunc(seconds / units[unit]), unit) : "just now";
  return `${iso.slice(0, 10)} ${iso.slice(11, 16)} UTC, ${age}`;
}

export function includesText(text, wanted) {
  return text.toLowerCase().includes(wanted.toLowerCase());
}
