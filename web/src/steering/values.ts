/** A call's arguments, from the wire to the screen and back, with nothing changed on the way. */
import { parseExact, stringifyExact } from "../api/json";

export type Arguments = Record<string, unknown>;

export const isObject = (value: unknown): value is Arguments =>
  typeof value === "object" && value !== null && !Array.isArray(value);

// These draw nothing or reorder the text around them, so a call could pass for another.
const UNSEEN = /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

export const visible = (text: string) =>
  text.replace(UNSEEN, (character) =>
    character
      .split("")
      .map((half) => `\\u${half.charCodeAt(0).toString(16).padStart(4, "0")}`)
      .join(""),
  );

export const asJson = (value: unknown) => visible(stringifyExact(value, 2));

/** Text that a field can hold as it is. Any other value is edited as JSON. */
export const isPlain = (value: unknown): value is string =>
  typeof value === "string" && visible(value) === value;

export const asField = (value: unknown) => (isPlain(value) ? value : asJson(value));

export function fromJson(text: string, name: string): unknown {
  try {
    return parseExact(text);
  } catch {
    throw new Error(`${name} is not valid JSON. Text needs double quotes around it.`);
  }
}

/** `shown` with the fields that were typed in. */
export function withFields(shown: Arguments, typed: ReadonlyMap<string, string>): Arguments {
  return Object.fromEntries(
    Object.entries(shown).map(([name, value]) => {
      const text = typed.get(name) ?? asField(value);
      return [name, isPlain(value) ? text : fromJson(text, name)];
    }),
  );
}

export function fromDocument(text: string): Arguments {
  const value = fromJson(text, "This");
  if (!isObject(value)) throw new Error('The arguments must be an object: { "name": value }.');
  return value;
}
