import fc from "fast-check";
import { expect, test } from "vitest";
import { parseExact, stringifyExact as wire } from "../api/json";
import { asJson, fromDocument, visible, withFields, type Arguments } from "./values";

test("arguments that nobody edits go back as they came, in fields and as a document", () => {
  const values = fc.oneof(fc.jsonValue({ stringUnit: "binary" }), fc.string({ unit: "binary" }));
  fc.assert(
    fc.property(fc.dictionary(fc.string(), values), (given) => {
      const shown = parseExact(wire(given)) as Arguments;
      expect(wire(withFields(shown, new Map()))).toBe(JSON.stringify(given));
      expect(wire(fromDocument(asJson(shown)))).toBe(JSON.stringify(given));
    }),
    { seed: 8 },
  );
});

test("a long integer keeps its digits, shown and typed", () => {
  const shown = parseExact('{"from":12345678901234567891,"to":[1]}') as Arguments;
  expect(wire(withFields(shown, new Map([["to", "[98765432109876543211]"]])))).toBe(
    '{"from":12345678901234567891,"to":[98765432109876543211]}',
  );
});

test("text stays text, and any other field must be JSON", () => {
  const shown = { zip: "0150", nights: 2 };
  expect(withFields(shown, new Map([["zip", "151"]]))).toEqual({ zip: "151", nights: 2 });
  for (const text of ["two", "", "1e999", "{12345678901234567891: 1}"]) {
    expect(() => withFields(shown, new Map([["nights", text]]))).toThrow(
      "nights is not valid JSON",
    );
  }
  for (const text of ["[]", "null", "12345678901234567891"]) {
    expect(() => fromDocument(text)).toThrow("must be an object");
  }
});

test("characters that hide or reorder text are spelled out", () => {
  expect(visible("a\u202egnp.exe\u200b\r\n\t\u{e0041}é")).toBe(
    "a\\u202egnp.exe\\u200b\\u000d\n\t\\udb40\\udc41é",
  );
});
