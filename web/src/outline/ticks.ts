/** Round times from 0 to below `length`, at most `most` of them. */
export function ticks(length: number, most: number): number[] {
  if (!(length > 0) || most < 1) return [];
  const unit = [3_600_000, 60_000].find((each) => length / most > each / 2) ?? 1;
  const least = Math.max(length / most / unit, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = unit * power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  return Array.from({ length: Math.ceil(length / step) }, (_, place) => place * step);
}
