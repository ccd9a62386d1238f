/** A text cut at its marks, which count code points. Every second piece is a match. */
export function pieces(text: string, marks: readonly (readonly number[])[]): string[] {
  const points = Array.from(text);
  const cuts = [0, ...marks.flat()];
  return cuts.map((from, n) => points.slice(from, cuts[n + 1]).join(""));
}
