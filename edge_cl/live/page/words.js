// Numbers and names as they read in a sentence.

export function count(number, one, many = `${one}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
}

/** Rounded down, so that 100% is never claimed for less. */
export const percent = (fraction) => `${Math.floor(fraction * 100 + 1e-4)}%`;

export const megabytes = (bytes) => `${Math.round(bytes / 1e6).toLocaleString("en")} MB`;

/** With the date, unless that is today. */
export function clock(time) {
  const then = new Date(time);
  const isToday = then.toDateString() === new Date().toDateString();
  return isToday ? then.toLocaleTimeString() : then.toLocaleString();
}

export const quoted = (name) => `“${name}”`;

export function listed(names, most = 5) {
  const shown = names.slice(0, most).map(quoted);
  if (names.length > most) shown.push(`${names.length - most} more`);
  return new Intl.ListFormat("en").format(shown);
}
