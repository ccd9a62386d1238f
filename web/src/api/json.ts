/** JSON in which an integer too large for a double, such as an account's number, keeps its digits. */

// Such an integer passes through the browser's JSON as a string that no real one begins like.
const TAG = `integer-${crypto.getRandomValues(new Uint32Array(4)).join("-")}:`;
const TAGGED = new RegExp(`"${TAG}(-?\\d+)"`, "g");
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

export function parseExact(text: string): unknown {
  // First as it is: the pattern above holds only for valid JSON.
  JSON.parse(text);
  const tagged = text.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d{16,}$/.test(token) ? `"${TAG}${token}"` : token,
  );
  return JSON.parse(tagged, (_, value: unknown) => {
    // It would be sent as null.
    if (value === Infinity || value === -Infinity) throw new RangeError("A number is too large");
    return typeof value === "string" && value.startsWith(TAG)
      ? BigInt(value.slice(TAG.length))
      : value;
  });
}

export function stringifyExact(value: unknown, indent?: number): string {
  const tag = (_: string, each: unknown) =>
    typeof each === "bigint" ? TAG + each.toString() : each;
  return JSON.stringify(value, tag, indent).replace(TAGGED, "$1");
}
