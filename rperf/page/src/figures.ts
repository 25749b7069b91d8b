// Numbers as people read them, and as rperf prints them.

export function percent(part: number, whole: number): string {
  return `${((100 * part) / Math.max(whole, 1)).toFixed(2)}%`;
}

export function amount(weight: number, unit: string): string {
  if (unit === "bytes" && weight >= 1e3) {
    return weight < 0.99995e6
      ? `${(weight / 1e3).toFixed(1)} kB`
      : weight < 0.99995e9
        ? `${(weight / 1e6).toFixed(1)} MB`
        : `${(weight / 1e9).toFixed(2)} GB`;
  }
  if (unit !== "nanoseconds") {
    return `${count(weight)} ${unit}`;
  }
  if (weight > 0 && weight < 0.9995e6) {
    return `${(weight / 1e3).toFixed(0)} µs`;
  }
  return weight < 0.9995e9 ? `${(weight / 1e6).toFixed(0)} ms` : `${(weight / 1e9).toFixed(2)} s`;
}

export function count(number: number): string {
  return Math.round(number).toLocaleString("en-US");
}

export function difference(before: number, after: number, unit: string): string {
  return `${after < before ? "−" : "+"}${amount(Math.abs(after - before), unit)}`;
}

export function growth(before: number, after: number): string {
  if (before === 0) {
    return after === 0 ? "" : "new";
  }
  return `${after < before ? "−" : "+"}${((100 * Math.abs(after - before)) / before).toFixed(1)}%`;
}

/** A time in microseconds, with as many decimals as `precision` calls for. */
export function moment(time: number, precision: number = 1e3): string {
  return `${(time / 1e6).toFixed(Math.max(Math.min(6 - Math.floor(Math.log10(precision)), 6), 0))} s`;
}

/** What an amount in that unit is called. */
export function quantity(unit: string): string {
  return unit === "nanoseconds" ? "time" : unit === "bytes" ? "size" : "count";
}
