// The part of an axis that is in view, laid over `length` pixels. Data come as shares of the whole axis.
class Scale {
  constructor(axis, [from, to], length) {
    Object.assign(this, { axis, from, to, length });
    this.ends = axis.log ? axis.ends.map(Math.log) : axis.ends;
  }

  pixel(share) {
    return Math.round((10 * this.length * (share - this.from)) / (this.to - this.from)) / 10;
  }

  holds(pixel) {
    return pixel >= -0.1 && pixel <= this.length + 0.1;
  }

  // Rows of pixel and text. `room(text)` is the pixels that a text needs; those that would touch are left out.
  ticks(room) {
    const { axis, ends: [start, end] } = this;
    const [low, high] = [this.from, this.to].map((share) => (axis.log ? Math.exp : Number)(start + share * (end - start)));
    const most = Math.max(this.length / (1.3 * room(axis.dates ? "0000-00-00" : "00.00")), axis.dates ? 2 : 4);
    const numbers = axis.log && high > 5 * low ? decades : roundNumbers;
    const all = axis.ticks ?? (axis.dates ? dates(low, high, most) : numbers(low, high, most).map(
      (value) => [value, String(+value.toPrecision(10)).replace("-", "\u2212")]));
    let free = -Infinity;
    return all
      .map(([value, text]) => [this.pixel(((axis.log ? Math.log(value) : value) - start) / (end - start)), text])
      .sort((one, other) => one[0] - other[0])
      .filter(([at, text]) => this.holds(at) && at - room(text) / 2 >= free && (free = at + room(text) / 2, true));
  }
}

function multiples(low, high, step) {
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => (first + i) * step);
}

function roundNumbers(low, high, most) {
  const least = (high - low) / most, unit = 10 ** Math.floor(Math.log10(least));
  return multiples(low, high, unit * [1, 2, 5, 10].find((times) => times * unit >= least));
}

function decades(low, high, most) {
  const powers = multiples(Math.log10(low) - 1, Math.log10(high), 1);
  const each = most / Math.log10(high / low), steps = each > 9 ? [1, 2, 3, 4, 5, 6, 8] : each > 1.8 ? [1, 2, 5] : [1];
  return powers.flatMap((power) => steps.map((times) => times * 10 ** power));
}

// From seconds since 1970, read as UTC. Under a day apart, ticks give the time too.
function dates(low, high, most) {
  const DAY = 86400, least = (high - low) / most, text = (seconds) => new Date(1000 * seconds).toISOString();
  const step = [1, 10, 60, 300, 900, 3600, 10800, 21600, DAY / 2, DAY, 2 * DAY, 7 * DAY, 14 * DAY].find((one) => one >= least);
  const [first, last] = step >= DAY ? [0, 10] : step >= 60 ? [5, 16] : [11, 19];
  if (step) return multiples(low, high, step).map((at) => [at, text(at).slice(first, last).replace("T", " ")]);
  const MONTH = 30.437 * DAY, months = [1, 2, 3, 6, 12, 24, 60, 120].find((one) => one * MONTH >= least) ?? 600;
  const starts = multiples(low / MONTH - 1, high / MONTH + 1, months).map((month) => Date.UTC(1970, month) / 1000);
  return starts.map((at) => [at, text(at).slice(0, months < 12 ? 7 : 4)]);
}
